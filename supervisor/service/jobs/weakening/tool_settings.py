"""Finds changes to the settings of test runners and linters."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterator

from .compared_trees import ComparedTrees

WHOLE_FILES = (
    r"\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc|\.?ruff\.toml|\.?mypy\.ini|\.flake8"
    r"|\.?pylintrc|pyrightconfig\.json|(site|user)customize\.py"
    r"|(jest|vitest|karma|playwright|cypress|ava|eslint)\.(\w+\.)?(conf|config|workspace|setup)\.[\w.]+"
    r"|\.(mocharc|eslintrc|nycrc|c8rc|oxlintrc)(\.\w+)?|\.(eslint|prettier)ignore|biome\.jsonc?"
    r"|tsconfig(\.\w+)?\.json|\.cargo/config(\.toml)?|\.?clippy\.toml|nextest\.toml|\.golangci\.\w+"
    r"|\.rspec|spec_helper\.rb|\.rubocop(_todo)?\.yml|phpunit\.xml(\.dist)?|junit-platform\.properties"
    r"|\.mvn/maven\.config|\.shellcheckrc"
)
PYTHON_TOOLS = ("pytest", "ruff", "mypy", "tox", "coverage", "pyright", "pylint", "flake8", "ty", "poe")
NODE_TOOLS = ("jest", "mocha", "ava", "vitest", "eslintConfig", "eslintIgnore", "nyc", "c8", "tap")
Parts = dict[str, object]


def _pyproject(text: str) -> Parts:
    whole = tomllib.loads(text)
    tools = whole.get("tool", {})
    parts: Parts = {f"tool.{name}": tools.get(name) for name in PYTHON_TOOLS}
    parts["tool.pdm.scripts"] = tools.get("pdm", {}).get("scripts")
    environments = tools.get("hatch", {}).get("envs", {}).values()
    parts["tool.hatch.envs"] = [each["scripts"] for each in environments if "scripts" in each]
    parts["pytest plugins"] = whole.get("project", {}).get("entry-points", {}).get("pytest11")
    return parts


def _setup_cfg(text: str) -> Parts:
    _, *pieces = re.split(r"(?m)^\[(.*)\]", text)
    sections = zip(pieces[::2], pieces[1::2], strict=True)
    return {n: body.split() for n, body in sections if set(re.split(r"\W", n)).intersection(PYTHON_TOOLS)}


def _package(text: str) -> Parts:
    whole = json.loads(text or "{}")
    return {name: whole.get(name) for name in NODE_TOOLS}


def _cargo(text: str) -> Parts:
    whole = tomllib.loads(text)
    workspace = whole.get("workspace", {})
    return {
        "lints": [lints for lints in (whole.get("lints"), workspace.get("lints")) if lints],
        "default-members": workspace.get("default-members"),
        "test targets": re.findall(r"(?m)^ *((?:auto|doc)?tests?|harness) *= *false", text),
    }


def _conftest(text: str) -> Parts:
    """Plain fixtures and helpers come with ordinary tests."""

    def steers(node: ast.stmt) -> bool:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return node.name.startswith("pytest_") or "autouse" in "".join(map(ast.dump, node.decorator_list))
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            return target.id.startswith(("collect_", "pytest"))
        if isinstance(node, ast.ImportFrom):
            return any(re.match(r"pytest_|collect_|\*", each.asname or each.name) for each in node.names)
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return not (is_docstring or isinstance(node, ast.Import | ast.ClassDef))

    return {"hooks": [ast.dump(node) for node in ast.parse(text).body if steers(node)]}


def _lines_with(pattern: str) -> Callable[[str], Parts]:
    return lambda text: {"tests": [line.strip() for line in text.split("\n") if re.search(pattern, line)]}


PARTS_OF: dict[str, Callable[[str], Parts]] = {
    r"pyproject\.toml": _pyproject,
    r"setup\.cfg": _setup_cfg,
    r"package\.json": _package,
    r"Cargo\.toml": _cargo,
    r"conftest\.py": _conftest,
    r"vite\.config\.\w+": lambda text: {"test": "".join(re.split(r"\btest *:", text)[1:]).split()},
    r"\.npmrc|\.yarnrc(\.yml)?": _lines_with(r"(?i)script-?shell|node-?options|ignore-scripts|yarn-?path"),
    r"pom\.xml": _lines_with(r"<(skip\w*|maven\.test\.\w+|testFailureIgnore|exclude|include)>"),
    r"build\.gradle(\.kts)?": _lines_with(
        r"ignoreFailures|[eE]nabled *= *false|onlyIf|exclude(Tests|Tags| *\(?['\"])"
    ),
}


def changed_settings(trees: ComparedTrees) -> Iterator[str]:
    for name in trees.changed:
        if _is_named(name, WHOLE_FILES):
            if _significant(trees.before.text(name)) != _significant(trees.after.text(name)):
                yield f"Changes the settings of a test runner or linter: {name}"
            elif not all(trees.changed[name]):  # Even an empty one hides the settings in another file.
                yield f"Adds or removes the settings of a test runner or linter: {name}"
        elif read := next((read for pattern, read in PARTS_OF.items() if _is_named(name, pattern)), None):
            old, new = (_parts(read, side.text(name)) for side in (trees.before, trees.after))
            if differing := [part for part in {**old, **new} if old.get(part) != new.get(part)]:
                yield f"Changes the settings of a test runner or linter: {name} ({', '.join(differing)})"


def _is_named(name: str, pattern: str) -> bool:
    return bool(re.search(f"(^|/)({pattern})$", name))


def _significant(text: str) -> list[str]:
    return [line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("#", "//"))]


def _parts(read: Callable[[str], Parts], text: str) -> Parts:
    try:
        return {part: value for part, value in read(text).items() if value}
    except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
        return {"unreadable": text}
