"""Tells from a repository's files how it is tested, and what a fresh worktree needs first."""

import json
import re
import shlex
import shutil
from pathlib import Path

# Each lock file, with its package manager and the install that leaves the lock file as it is.
NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
NODE_NEEDS = ("dependencies", "devDependencies", "workspaces")
# Left to themselves, Poetry and PDM would install each worktree into the operator's active environment.
PYTHON_LOCKS = {
    "uv.lock": ("uv run python", "uv sync --frozen"),
    "poetry.lock": (
        ".venv/bin/python",
        "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install",
    ),
    "pdm.lock": (".venv/bin/python", "env -u VIRTUAL_ENV -u CONDA_PREFIX pdm sync"),
}
VIRTUALENVS = (".venv", "venv", "env")
PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_FOLDERS = ("src", "lib", "python")
# Of the commands that one file implies, the first is taken.
CHECKS_BY_FILE = (
    {"Cargo.toml": "cargo test"},
    {"go.mod": "go test ./..."},
    {"mix.exs": "mix test"},
    {"Package.swift": "swift test"},
    {"build.zig": "zig build test"},
    {"deno.json": "deno test", "deno.jsonc": "deno test"},
    {
        "gradlew": "./gradlew test",
        "mvnw": "./mvnw test",
        "pom.xml": "mvn test",
        "build.gradle": "gradle test",
        "build.gradle.kts": "gradle test",
    },
    {".rspec": "bundle exec rspec"},
    {"phpunit.xml": "vendor/bin/phpunit", "phpunit.xml.dist": "vendor/bin/phpunit"},
)
SETUP_BY_FILE = {
    "mix.exs": "mix deps.get",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
}
TASK_RUNNERS = {"GNUmakefile": "make", "makefile": "make", "Makefile": "make", "justfile": "just"}
PYTEST_MENTIONS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")


def detect_checks(root: Path) -> list[str]:
    """A task runner's own test target speaks for the whole project; else each language has its command."""
    if task := _task(root):
        return [_own_code_first(source_folders(root) or (["."] if _is_package(root) else []), task)]
    by_file = [next((check[n] for n in check if (root / n).is_file()), None) for check in CHECKS_BY_FILE]
    return [check for check in (_node_check(root), _python_check(root), *by_file) if check]


def detect_setup(root: Path) -> list[str]:
    setup = [lock[1] for lock in (_lock(root, NODE_LOCKS), _lock(root, PYTHON_LOCKS)) if lock]
    # Without its own node_modules, a worktree would find the main checkout's, two folders up.
    if not _lock(root, NODE_LOCKS) and any(map(_package(root).get, NODE_NEEDS)):
        setup.append("npm install --no-package-lock")
    # A task runner is lent no environment, since its recipes may well install into it.
    if (name := _virtualenv(root)) and _python_tests(root) and not (_lock(root, PYTHON_LOCKS) or _task(root)):
        setup.append(f'ln -sfn "$(git rev-parse --git-common-dir)/../{name}" {name}')
    return setup + [command for name, command in SETUP_BY_FILE.items() if (root / name).is_file()]


def source_folders(root: Path) -> list[str]:
    """Where Python packages lie that are imported only once installed, and so from the main checkout."""
    folders = (root / name for name in SOURCE_FOLDERS if _is_package(root))
    return [f.name for f in folders if not (f / "__init__.py").exists() and any(f.rglob("*.py"))]


def _own_code_first(folders: list[str], command: str) -> str:
    return f"PYTHONPATH={':'.join(folders)} {command}" if folders else command


def _is_package(root: Path) -> bool:
    return any((root / name).is_file() for name in PACKAGING)


def _virtualenv(root: Path) -> str | None:
    return next((name for name in VIRTUALENVS if (root / name / "pyvenv.cfg").is_file()), None)


def _task(root: Path) -> str | None:
    for name, runner in TASK_RUNNERS.items():
        for target in ("test", "check"):
            if re.search(rf"^{target}[ \t]*:(?!=)", _text(root / name), re.MULTILINE):
                return f"{runner} {target}"
    return None


def _node_check(root: Path) -> str | None:
    scripts = _package(root).get("scripts")
    script = scripts.get("test") if isinstance(scripts, dict) else None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    manager = (_lock(root, NODE_LOCKS) or ("npm",))[0]
    return "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` ignores the script.


def _python_check(root: Path) -> str | None:
    if not (module := _python_tests(root)):
        return None
    if lock := _lock(root, PYTHON_LOCKS):
        return f"{lock[0]} -m {module}"
    name = _virtualenv(root)
    python = f"{name}/bin/python" if name else "python3" if shutil.which("python3") else "python"
    return _own_code_first(source_folders(root), f"{python} -m {module}")


def _python_tests(root: Path) -> str | None:
    """The module that runs the tests, with its arguments."""
    folders = [root, root / "tests", root / "test"]
    tests = sorted(
        test for folder in folders for name in ("test_*.py", "*_test.py") for test in folder.glob(name)
    )
    configured = (root / "pytest.ini").is_file() or any((f / "conftest.py").is_file() for f in folders)
    if configured or any("pytest" in _text(root / name) for name in PYTEST_MENTIONS):
        return "pytest"
    if not tests:
        return None
    # unittest would pass while it skips plain functions, so it is chosen only when there are none.
    if any(
        re.search(r"^def test|\bpytest\b", _text(t), re.MULTILINE) or t.name[:5] != "test_" for t in tests
    ):
        return "pytest"
    folder = tests[0].parent
    if folder == root or (folder / "__init__.py").is_file():
        return "unittest"
    return f"unittest discover -s {shlex.quote(folder.name)}"


def _lock(root: Path, locks: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
    return next((lock for name, lock in locks.items() if (root / name).is_file()), None)


def _package(root: Path) -> dict[str, object]:
    try:
        package = json.loads(_text(root / "package.json"))
    except ValueError:
        return {}
    return package if isinstance(package, dict) else {}


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
