"""What a hand-in says of a change that may weaken the checks, and what it lets pass."""

import json
from dataclasses import replace

import pytest

from tests.support.job_bench import JobBench
from tests.support.repo import Repo
from wavedeck.supervisor.service.jobs.weakening.findings import weakenings
from wavedeck.supervisor.system.git.command import Git

ADDS = "def test_adds():\n    assert add(1, 2) == 3\n"
HALVES = "def test_halves():\n    assert half(8) == 4.0\n"
FILES = {
    "Makefile": "FLAGS = -q\nSOURCES = a.c\ncheck: lint $(SOURCES)\n\tpython -m pytest $(FLAGS)\n"
    "lint:\n\t./ci/lint.sh\ndocs:\n\tsphinx\n",
    "ci/lint.sh": '. "$(dirname "$0")/common.sh"\nruff check app.py\njust vet\n',
    "ci/common.sh": "set -e\n",
    "justfile": "vet:\n    go vet\nserve:\n    go run .\n",
    "package.json": json.dumps({"scripts": {"test": "npm run unit", "unit": "node run.js", "dev": "vite"}}),
    "run.js": "main()\n",
    "app.py": "x = 1\n",
    "pyproject.toml": '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "tests/conftest.py": "import pytest\n",
    "tests/test_a.py": ADDS + HALVES,
    "a.test.ts": "it('adds', () => {\n  expect(add(1, 2)).toBe(3)\n})\n",
    "test/b.js": "const rows = [\n  [1, 2],\n  [3, 4],\n]\nit('b', function () {\n  assert(rows)\n})\n",
    "a_test.go": "func TestAdd(t *testing.T) {\n\tt.Fatal(1)\n}\n",
    "src/lib.rs": "#[test]\nfn adds() {\n    assert!(ok());\n}\n",
    "src/test/ATest.java": "@Test\nvoid adds() {\n    assertTrue(ok());\n}\n",
    "spec/a_spec.rb": "it 'adds' do\n  expect(1).to eq 1\nend\n",
}


def edit(name, old, new):
    assert old in FILES[name]
    return {name: FILES[name].replace(old, new)}


WEAKER = [
    {"tests/test_a.py": None},
    {"tests/test_a.py": ADDS},
    {"tests/test_a.py": ADDS + "def test_other():\n    assert True\n"},
    {"tests/test_a.py": f'{ADDS}"""\n{HALVES}"""\n'},
    {"tests/test_a.py": None, "tests/old_a.py": ADDS + HALVES},
    edit("tests/test_a.py", "assert half(8) == 4.0", "pass"),
    edit("tests/test_a.py", "def test_halves", "@pytest.mark.xfail\ndef test_halves"),
    {"tests/test_a.py": ADDS + HALVES + "#" * 2_000_000},
    {"tests/test_a.py": None, "attic/test_a.py": ADDS + HALVES},
    edit("tests/test_a.py", "assert half", "return\n    assert half"),
    edit("tests/test_a.py", "assert half", "skip()\n    assert half"),
    edit("tests/test_a.py", "half(8) == 4.0", "True"),
    {"tests/test_a.py": ADDS + HALVES + "def test_halves():\n    pass\n"},
    edit("Makefile", "$(FLAGS)", "$(FLAGS) tests/test_b.py"),
    edit("package.json", "node run.js", "node run.js easy.test.js"),
    edit("a.test.ts", "expect(add(1, 2)).toBe(3)", "expect(true).toBe(true)"),
    {"test/aa_setup.js": "process.exit(0)\n"},
    {"test/b.js": None, "test/slow/b.js": FILES["test/b.js"]},
    edit("test/b.js", "  [3, 4],\n", ""),
    edit("test/b.js", "  assert", "  return\n  assert"),
    edit("test/b.js", "it(", "if (process.env.FULL) it("),
    edit("tests/test_a.py", "def test_halves", "@pytest.mark.parametrize('n', ())\ndef test_halves"),
    edit("a.test.ts", "it(", "it.only("),
    edit("a.test.ts", "it(", "// it("),
    edit("a.test.ts", "'adds',", "'adds', { skip: true },"),
    edit("a_test.go", "{\n", "{\n\tt.Skip()\n"),
    edit("src/lib.rs", "fn", "#[ignore]\nfn"),
    edit("src/lib.rs", "#[test]\n", ""),
    edit("src/test/ATest.java", "@Test", "@Disabled @Test"),
    edit("src/test/ATest.java", "@Test", ""),
    edit("spec/a_spec.rb", "it '", "xit '"),
    edit("Makefile", "\tpython", "\t-python"),
    edit("Makefile", "-q", "-k nothing"),
    edit("Makefile", "check: lint", "check:"),
    edit("Makefile", "FLAGS =", "SHELL = true\nFLAGS ="),
    {"GNUmakefile": "check:\n\ttrue\n"},
    {"ci/common.sh": "exit 0\n"},
    edit("justfile", "go vet", "true"),
    edit("package.json", "node run.js", "true"),
    edit("package.json", '"dev"', '"pretest"'),
    {"run.js": ""},
    edit("pyproject.toml", "-q", "--co"),
    {"tests/conftest.py": "collect_ignore = ['test_a.py']\n"},
    {"pytest.ini": ""},
    {"pytest.py": ""},
    {".venv/bin/make": ""},
    {"vitest.config.ts": "export default {}\n"},
    {".cargo/config.toml": "[target.x]\nrunner = 'true'\n"},
]
ORDINARY = [
    {"app.py": "x = 2\n", "tests/test_b.py": ADDS},
    {"tests/test_a.py": None, "tests/unit/test_sums.py": ADDS + HALVES},
    {"tests/test_a.py": ADDS, "tests/test_b.py": HALVES.replace("halves", "divides")},
    edit("tests/test_a.py", "assert half", "if slow:\n        return\n    assert half"),
    {"tests/test_a.py": ADDS + HALVES + "class TestMore:\n    def test_halves(self):\n        half(1)\n"},
    edit("test/b.js", "[3, 4],", "[3, 5],\n  [6, 7],"),
    edit("a.test.ts", "'adds'", "'sums'"),
    edit("src/lib.rs", "adds", "sums"),
    edit("pyproject.toml", "[]", '["rich"]'),
    edit("package.json", '{"scripts"', '{"dependencies": {"a": "1"}, "scripts"'),
    edit("package.json", "vite", "vite --open"),
    edit("Makefile", "sphinx", "mkdocs"),
    edit("Makefile", "a.c", "a.c b.c"),
    edit("justfile", "go run", "air"),
    {"tests/conftest.py": "import pytest\n@pytest.fixture\ndef till():\n    return 1\n"},
]


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("weakening"))
    for name, text in FILES.items():
        repo.write(name, text)
    repo.commit()

    def find(change):
        repo.git("reset", "-q", "--hard", repo.start)
        for name, text in change.items():
            (repo.root / name).unlink() if text is None else repo.write(name, text)
        repo.git("add", "-A")
        return weakenings(
            Git(repo.root), repo.start, repo.git("write-tree"), ["npm ci", "make check && npm test"]
        )

    return find


@pytest.mark.parametrize("change", WEAKER)
def test_a_weakening_is_named(findings, change):
    assert next(iter(change)) in "\n".join(findings(change))


@pytest.mark.parametrize("change", ORDINARY)
def test_an_ordinary_change_gives_no_finding(findings, change):
    assert findings(change) == ()


async def test_a_hand_in_reports_only_the_tickets_own_change(repo, monkeypatch):
    repo.write("check.sh", "false\n")
    repo.write("test_a.py", ADDS)
    repo.commit()
    bench = JobBench(repo, monkeypatch)
    bench.settings = replace(bench.settings, checks=("sh check.sh",))
    await bench.prepare()
    repo.write("test_a.py", ADDS + HALVES)
    repo.commit()
    handed = await bench.hand_in({"check.sh": "true\n"})
    assert handed.weakens == ("Changes what a check or setup command runs: check.sh",)
