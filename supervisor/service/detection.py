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
PYTHON_LOCKS = {
    "uv.lock": ("uv run", "uv sync --frozen"),
    "poetry.lock": ("poetry run", "poetry install"),
    "pdm.lock": ("pdm run", "pdm sync"),
}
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
    for name, runner in TASK_RUNNERS.items():
        for target in ("test", "check"):
            if re.search(rf"^{target}[ \t]*:(?!=)", _text(root / name), re.MULTILINE):
                return [f"{runner} {target}"]
    by_file = [next((check[n] for n in check if (root / n).is_file()), None) for check in CHECKS_BY_FILE]
    return [check for check in (_node_check(root), _python_check(root), *by_file) if check]


def detect_setup(root: Path) -> list[str]:
    setup = [lock[1] for lock in (_lock(root, NODE_LOCKS), _lock(root, PYTHON_LOCKS)) if lock]
    if not _lock(root, NODE_LOCKS) and any(map(_package(root).get, ("dependencies", "devDependencies"))):
        setup.append("npm install --no-package-lock")
    return setup + [command for name, command in SETUP_BY_FILE.items() if (root / name).is_file()]


def _node_check(root: Path) -> str | None:
    scripts = _package(root).get("scripts")
    script = scripts.get("test") if isinstance(scripts, dict) else None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    manager = (_lock(root, NODE_LOCKS) or ("npm",))[0]
    return "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` ignores the script.


def _python_check(root: Path) -> str | None:
    lock = _lock(root, PYTHON_LOCKS)
    python = f"{lock[0]} python" if lock else "python3" if shutil.which("python3") else "python"
    folders = [root, root / "tests", root / "test"]
    tests = sorted(
        test for folder in folders for name in ("test_*.py", "*_test.py") for test in folder.glob(name)
    )
    configured = (root / "pytest.ini").is_file() or any((f / "conftest.py").is_file() for f in folders)
    if configured or any("pytest" in _text(root / name) for name in PYTEST_MENTIONS):
        return f"{python} -m pytest"
    if not tests:
        return None
    # unittest would pass while it skips plain functions, so it is chosen only when there are none.
    if any(
        re.search(r"^def test|\bpytest\b", _text(t), re.MULTILINE) or t.name[:5] != "test_" for t in tests
    ):
        return f"{python} -m pytest"
    folder = tests[0].parent
    if folder == root or (folder / "__init__.py").is_file():
        return f"{python} -m unittest"
    return f"{python} -m unittest discover -s {shlex.quote(folder.name)}"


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
