import pytest

from wavedeck.supervisor.service.project.detect_gates import detect_checks, detect_setup

NODE = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'
PYTEST = {"pyproject.toml": "[tool.pytest]"}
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
        ({"Makefile": "test := 1\n", "go.mod": "", "Cargo.toml": ""}, ["cargo test", "go test ./..."], []),
        ({"gradlew": "", "build.gradle": ""}, ["./gradlew test"], []),
        (
            {"pyproject.toml": "[tool.pytest]", "uv.lock": ""},
            ["uv run python -m pytest"],
            ["uv sync --frozen"],
        ),
        ({"tests/test_a.py": "def test_a(): pass"}, ["python3 -m pytest"], []),
        ({"tests/test_a.py": UNITTEST}, ["python3 -m unittest discover -s tests"], []),
        ({"tests/test_a.py": UNITTEST, "tests/__init__.py": ""}, ["python3 -m unittest"], []),
        ({"pyproject.toml": "[project]"}, [], []),
        ({**PYTEST, "src/shop/__init__.py": ""}, ["PYTHONPATH=src python3 -m pytest"], []),
        ({**PYTEST, "src/__init__.py": "", "lib/a.c": ""}, ["python3 -m pytest"], []),
        ({**PYTEST, "Makefile": "test:", ".venv/pyvenv.cfg": ""}, ["PYTHONPATH=. make test"], []),
        (
            {**PYTEST, "pdm.lock": "", ".venv/pyvenv.cfg": ""},
            [".venv/bin/python -m pytest"],
            ["env -u VIRTUAL_ENV -u CONDA_PREFIX pdm sync"],
        ),
        ({"package.json": '{"workspaces": ["a"]}'}, [], ["npm install --no-package-lock"]),
    ],
)
def test_commands_follow_from_the_files(tmp_path, files, checks, setup):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (detect_checks(tmp_path), detect_setup(tmp_path)) == (checks, setup)
