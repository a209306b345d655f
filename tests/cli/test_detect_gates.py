import pytest

from wavedeck.supervisor.service.project.detect_gates import detect_checks, detect_setup
from wavedeck.supervisor.venv_step import as_written

NODE = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'
PYTEST = {"pyproject.toml": "[tool.pytest]"}
OWN, VENV = ". .venv/bin/activate && ", ["wavedeck:venv"]
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): pass\n"


@pytest.mark.parametrize(
    ("files", "checks", "setup"),
    [
        ({}, [], []),
        ({"package.json": NODE}, ["npm test"], ["npm install --no-package-lock"]),
        ({"package.json": "\ufeff" + NODE, "package-lock.json": ""}, ["npm test"], ["npm ci"]),
        ({"package.json": NODE, "bun.lock": ""}, ["bun run test"], ["bun install --frozen-lockfile"]),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, [], []),
        ({"package.json": "[1"}, [], []),
        ({"Makefile": "all:\r\ntest: all\r\n\tgo test\r\n", "go.mod": ""}, ["make test"], []),
        (
            {"Makefile": "test := 1\n", "go.mod": "", "Cargo.toml": ""},
            ["CARGO_TARGET_DIR=target cargo test", "go test ./..."],
            [],
        ),
        ({"Justfile": "test:\n    go test"}, ["just test"], []),
        ({"gradlew": "", "build.gradle": ""}, ["./gradlew test"], []),
        ({**PYTEST, "uv.lock": ""}, [OWN + "python -m pytest"], VENV),
        ({"tests/test_a.py": "def test_a(): pass"}, [OWN + "python -m pytest"], VENV),
        ({"tests/test_a.py": UNITTEST}, [OWN + "python -m unittest discover -s tests"], VENV),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, [OWN + "python -m unittest"], VENV),
        ({"pyproject.toml": "[project]"}, [], []),
        ({"requirements/test.txt": "pytest"}, [OWN + "python -m pytest"], VENV),
        ({**PYTEST, "env/pyvenv.cfg": ""}, [". env/bin/activate && python -m pytest"], ["wavedeck:venv env"]),
        ({**PYTEST, "Makefile": "test:", ".venv/pyvenv.cfg": ""}, [OWN + "make test"], VENV),
        (
            {"Makefile": "test:\n\tvenv/bin/pytest"},
            [". venv/bin/activate && make test"],
            ["wavedeck:venv venv"],
        ),
        ({**PYTEST, "Makefile": ".venv:\n\tpython3 -m venv .venv\ntest: .venv"}, ["make test"], []),
        ({"Makefile": "test:\n\t./run", "requirements.txt": "sphinx"}, ["make test"], []),
        ({"package.json": '{"workspaces": ["a"]}'}, [], ["npm install --no-package-lock"]),
    ],
)
def test_commands_follow_from_the_files(tmp_path, files, checks, setup):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (detect_checks(tmp_path), list(map(as_written, detect_setup(tmp_path)))) == (checks, setup)
