"""Tells from a repository's files how it is tested, and what a fresh worktree needs first."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from ...venv_step import USUAL_FOLDER, activated, venv_command
from .python.declared import PythonProject, text_of
from .python.operators_env import virtualenv_name

# Each lock file, with its package manager and the install that leaves the lock file as it is.
NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("yarn", "yarn install --frozen-lockfile"),
    "bun.lock": ("bun", "bun install --frozen-lockfile"),
    "bun.lockb": ("bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "npm ci"),
    "npm-shrinkwrap.json": ("npm", "npm ci"),
}
UNLOCKED_INSTALL = "npm install --no-package-lock"
NODE_INSTALLS = {UNLOCKED_INSTALL, *(install for _, install in NODE_LOCKS.values())}
NODE_NEEDS = ("dependencies", "devDependencies", "workspaces")
# Cargo takes a build in a shared target folder for fresh, though it is of another folder's files.
OWN_TARGET = "CARGO_TARGET_DIR=target"
# Of the commands that one file implies, the first is taken.
CHECKS_BY_FILE = (
    {"Cargo.toml": f"{OWN_TARGET} cargo test"},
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
TASK_RUNNERS = {
    **dict.fromkeys(("GNUmakefile", "makefile", "Makefile"), "make"),
    **dict.fromkeys(("justfile", "Justfile", ".justfile"), "just"),
}
VENV_IN_RECIPE = re.compile(r"(?<![\w./-])(?:\./)?(\.?venv)/bin/|^\w+ *[:?]?= *(\.?venv)/?$", re.MULTILINE)
# A rule whose target is the environment. Make would skip it if the folder were already there.
VENV_RULE = re.compile(r"^(?:\.?venv|\$[({]\w*(?:VENV|VIRTUAL)\w*[)}])\S* *:(?!=)", re.MULTILINE)


def detect_checks(root: Path) -> list[str]:
    """A task runner's own test target speaks for the whole project; else each language has its command."""
    venv = _own_venv(root)
    if task := _task(root):
        command = f"{OWN_TARGET} {task.command}" if (root / "Cargo.toml").is_file() else task.command
        return [activated(venv, command) if venv else command]
    python = venv and activated(venv, f"python -m {PythonProject(root).test_module}")
    by_file = [next((check[n] for n in check if (root / n).is_file()), None) for check in CHECKS_BY_FILE]
    return [check for check in (_node_check(root), python, *by_file) if check]


def detect_setup(root: Path) -> list[str]:
    setup = [lock[1]] if (lock := _node_lock(root)) else []
    if not lock and any(map(package_in(root).get, NODE_NEEDS)):
        setup.append(UNLOCKED_INSTALL)
    if venv := _own_venv(root):
        setup.append(venv_command(venv))
    return setup + [command for name, command in SETUP_BY_FILE.items() if (root / name).is_file()]


class _Task(NamedTuple):
    command: str
    prerequisites: str
    recipes: str


def _task(root: Path) -> _Task | None:
    for name, runner in TASK_RUNNERS.items():
        recipes = text_of(root / name)
        for target in ("test", "check"):
            if rule := re.search(rf"^{target}[ \t]*:(?!=)([^#\n]*)", recipes, re.MULTILINE):
                return _Task(f"{runner} {target}", rule[1].strip(), recipes)
    return None


def _own_venv(root: Path) -> str | None:
    """The folder for a Python environment, if the tests need one made."""
    project, name = PythonProject(root), virtualenv_name(root) or USUAL_FOLDER
    if not (task := _task(root)):
        return name if project.test_module else None
    if task.prerequisites and VENV_RULE.search(task.recipes):
        return None
    if named := VENV_IN_RECIPE.search(task.recipes):
        return named[1] or named[2]
    # A C project may keep Python for its docs or bindings, and need none for its tests.
    runs_python = re.search(r"pytest|unittest|python|\btox\b|\bnox\b", task.recipes, re.IGNORECASE)
    is_python = project.test_module or (runs_python and project.declares_anything)
    return name if is_python else None


def _node_check(root: Path) -> str | None:
    scripts = package_in(root).get("scripts")
    script = scripts.get("test") if isinstance(scripts, dict) else None
    if not isinstance(script, str) or not script.strip() or "no test specified" in script:
        return None
    manager = (_node_lock(root) or ("npm",))[0]
    return "bun run test" if manager == "bun" else f"{manager} test"  # `bun test` ignores the script.


def _node_lock(root: Path) -> tuple[str, str] | None:
    return next((lock for name, lock in NODE_LOCKS.items() if (root / name).is_file()), None)


def package_in(root: Path) -> dict[str, object]:
    try:
        package = json.loads(text_of(root / "package.json"))
    except (ValueError, RecursionError):
        return {}
    return package if isinstance(package, dict) else {}
