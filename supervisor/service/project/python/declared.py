"""What a Python project's files say of its packages, its dependencies and its tests."""

import os
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm"}
PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
SOURCE_FOLDERS = ("src", "lib", "python")
FOR_TESTS = ("test", "tests", "testing", "dev", "devel", "develop", "development")
REQUIREMENT_FILES = ("*requirements*.txt", "requirements/*.txt", "test*/requirements*.txt")
# Other words in a file's name, such as docs or prod, mark it as not for tests.
REQUIREMENT_WORDS = {"requirements", "base", "common", "main", "txt", *FOR_TESTS}
MOST_TEXT = 16 << 20
# Left to themselves, these only point an editable install at the source.
PLAIN_BACKENDS = {"setuptools", "wheel", "hatchling", "flit-core", "poetry-core", "pdm-backend", "uv-build"}
BUILD_SCRIPTS = ("setup.py", "pdm_build.py", "hatch.toml")
BUILD_OPTIONS = re.compile(
    r"\b(hooks|backend-path|cmdclass|ext-modules|force-include|(data|script)[-_]files|(shared|external)-\w+)\b"
    r"|\b(attr|file):"
)
DOTTED_NAME = re.compile(r"\w+(\.\w+)+")
NEEDS_PYTEST = re.compile(r"^def test|\bpytest\b", re.MULTILINE)


def text_of(path: Path) -> str:
    """Bounded, since a ticket's file may be a link to anything."""
    if not os.path.isfile(path):
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(min(path.stat().st_size, MOST_TEXT))


def distribution_of(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]).lower()


class PythonProject:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        try:
            return tomllib.loads(text_of(self.root / "pyproject.toml"))
        except (ValueError, RecursionError):
            return {}

    def _at(self, *keys: str) -> Any:
        value: Any = self._pyproject
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def _lists(self, *keys: str) -> dict[str, list[Any]]:
        table = self._at(*keys)
        return {k: v for k, v in table.items() if isinstance(v, list)} if isinstance(table, dict) else {}

    def _strings(self, *keys: str) -> list[str]:
        return [item for item in self._lists(*keys[:-1]).get(keys[-1], ()) if isinstance(item, str)]

    @property
    def manager(self) -> str | None:
        """The tool that alone can install it as it is meant."""
        locked = next((tool for name, tool in LOCKS.items() if (self.root / name).is_file()), None)
        own_format = self._at("tool", "poetry", "group") or self._at("tool", "poetry", "dev-dependencies")
        return locked or ("poetry" if own_format else "uv" if self._at("tool", "uv", "sources") else None)

    @property
    def has_packaging(self) -> bool:
        return any((self.root / name).is_file() for name in PACKAGING)

    @property
    def is_installable(self) -> bool:
        if False in (self._at("tool", "uv", "package"), self._at("tool", "poetry", "package-mode")):
            return False
        named = self._at("project", "name") or self._at("tool", "poetry", "name") or self._at("tool", "flit")
        configured = self._at("build-system") and "[metadata]" in text_of(self.root / "setup.cfg")
        return bool(named or configured or re.search(r"\bsetup\s*\(", text_of(self.root / "setup.py")))

    @property
    def name(self) -> str | None:
        return name if isinstance(name := self._at("project", "name"), str) else None

    @property
    def version_file(self) -> str | None:
        """Where Hatch, Flit or setuptools finds the version as text, and so runs no code for it."""
        if isinstance(path := self._at("tool", "hatch", "version", "path"), str):
            return path if self._at("tool", "hatch", "version", "source") in (None, "regex") else None
        attribute = self._at("tool", "setuptools", "dynamic", "version", "attr")
        if self._uses_flit:
            module = self._at("tool", "flit", "module", "name") or (self.name or "").replace("-", "_")
            attribute = f"{module}.__version__"
        if not (isinstance(attribute, str) and DOTTED_NAME.fullmatch(attribute)):
            return None
        stem, _, variable = attribute.replace(".", "/").rpartition("/")
        names = (f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        found = [name for name in names if os.path.isfile(self.root / name)]
        literal = rf"""^{variable} *(: *str *)?= *("[^"\n]*"|'[^'\n]*') *(#.*)?$"""
        is_text = len(found) == 1 and re.search(literal, text_of(self.root / found[0]), re.MULTILINE)
        return found[0] if is_text else None

    @property
    def described_in(self) -> list[str]:
        """The files, or patterns, that its metadata takes text from."""
        readmes = (("project", "readme"), ("project", "readme", "file"), ("tool", "poetry", "readme"))
        fields = (*readmes, ("project", "license", "file"), ("project", "license-files"))
        names = (name for keys in fields for name in self._strings(*keys) or [self._at(*keys)])
        return [name for name in names if isinstance(name, str) and name]

    @property
    def _uses_flit(self) -> bool:
        return str(self._at("build-system", "build-backend")) == "flit_core.buildapi"

    @property
    def is_built(self) -> bool:
        """Whether installing it may run its code, compile or copy its files, or ask git for its version."""
        requires = set(map(distribution_of, self._strings("build-system", "requires")))
        dynamic = set(self._strings("project", "dynamic"))
        if self.version_file:  # Flit takes the description from the same file.
            dynamic -= {"version", "description"} if self._uses_flit else {"version"}
        tools = [self._at("tool", name) for name in ("setuptools", "hatch", "flit", "pdm")]
        options = f"{tools} {self._at('build-system')} {text_of(self.root / 'setup.cfg')}"
        return self.is_installable and bool(
            requires - PLAIN_BACKENDS
            or dynamic
            or BUILD_OPTIONS.search(options)
            or any((self.root / name).exists() for name in BUILD_SCRIPTS)
            or self._at("tool", "poetry", "build")
            or self._at("tool", "uv", "build-backend", "data")
            or (self._at("tool", "flit") and not self.name)
        )

    @property
    def has_local_sources(self) -> bool:
        tables = (self._at("tool", "uv", "sources"), self._at("tool", "poetry"))
        return bool(self._at("tool", "uv", "workspace") or re.search(r"'(path|workspace)':", str(tables)))

    @property
    def is_guessed_flat(self) -> bool:
        """Whether setuptools must guess its packages at the top, and would take `tickets/` for one."""
        layout = {"packages", "py-modules", "package-dir"}.intersection(self._at("tool", "setuptools") or ())
        return (
            str(self._at("build-system", "build-backend") or "setuptools").startswith("setuptools")
            and not (layout or any((self.root / name).exists() for name in ("src", "setup.py")))
            and "[options" not in text_of(self.root / "setup.cfg")
            and not any("dependencies" in field for field in self._strings("project", "dynamic"))
        )

    @property
    def source_folders(self) -> list[str]:
        """Where packages lie that are imported only once installed."""
        folders = (self.root / name for name in SOURCE_FOLDERS if self.has_packaging)
        return [f.name for f in folders if not (f / "__init__.py").exists() and any(f.rglob("*.py"))]

    @property
    def requirement_files(self) -> list[str]:
        found = {path.relative_to(self.root) for each in REQUIREMENT_FILES for path in self.root.glob(each)}
        return sorted(str(p) for p in found if REQUIREMENT_WORDS.issuperset(re.split(r"[\W_]+", str(p))))

    @property
    def declares_anything(self) -> bool:
        return bool(self.is_installable or self.requirement_files or self.dependencies(()) or self.groups)

    def extras(self, installed: Collection[str]) -> list[str]:
        """Those that are for tests, and those that the operator has installed."""
        legacy = text_of(self.root / "setup.py") + text_of(self.root / "setup.cfg")
        named = [name for name in FOR_TESTS if re.search(rf"""["']{name}["']\s*:|\s{name}\s*=""", legacy)]
        dynamic = self._at("tool", "setuptools", "dynamic", "optional-dependencies") or ()
        extras = named if "extras_require" in legacy else []
        extras += (name for name in FOR_TESTS if name in dynamic)
        for name, needs in self._lists("project", "optional-dependencies").items():
            is_installed = needs and all(distribution_of(str(need)) in installed for need in needs)
            if is_installed or _is_for_tests(name, needs):
                extras.append(name)
        return extras

    def dependencies(self, extras: Collection[str]) -> list[str]:
        optional = (self._strings("project", "optional-dependencies", name) for name in extras)
        return [*self._strings("project", "dependencies"), *(need for each in optional for need in each)]

    @property
    def groups(self) -> list[str]:
        """The standard dependency groups that are for tests."""
        return [
            name for name, needs in self._lists("dependency-groups").items() if _is_for_tests(name, needs)
        ]

    @property
    def poetry_groups(self) -> list[str]:
        return [name for name in FOR_TESTS if self._at("tool", "poetry", "group", name)]

    @property
    def test_dependencies(self) -> list[str]:
        """The groups spelled out, as pip before 25.1 knows none, and what other tools keep instead."""
        tools = [
            ("uv", "dev-dependencies"),
            *(("pdm", "dev-dependencies", name) for name in FOR_TESTS),
            *(("hatch", "envs", name, "dependencies") for name in ("default", "hatch-test", *FOR_TESTS)),
        ]
        others = (need for keys in tools for need in self._strings("tool", *keys) if need[:1].isalnum())
        return [*self._in_groups(self.groups, set()), *others]

    def _in_groups(self, names: list[str], seen: set[str]) -> Iterator[str]:
        groups = {distribution_of(name): needs for name, needs in self._lists("dependency-groups").items()}
        for name in map(distribution_of, names):
            if name not in seen:
                seen.add(name)
                for need in groups.get(name, ()):
                    if isinstance(need, dict):
                        yield from self._in_groups([str(need.get("include-group"))], seen)
                    else:
                        yield str(need)

    @property
    def test_module(self) -> str | None:
        """The module that runs the tests, with its arguments."""
        root = self.root
        folders = [root, root / "tests", root / "test"]
        patterns = ("test_*.py", "*_test.py")
        tests = sorted(test for folder in folders for name in patterns for test in folder.glob(name))
        configured = (root / "pytest.ini").is_file() or any((f / "conftest.py").is_file() for f in folders)
        mentions = ("pyproject.toml", "setup.cfg", "tox.ini", *self.requirement_files)
        if configured or any("pytest" in text_of(root / name) for name in mentions):
            return "pytest"
        if not tests:
            return None
        # unittest would pass while it skips plain functions, so it is chosen only when there are none.
        if any(NEEDS_PYTEST.search(text_of(test)) or not test.name.startswith("test_") for test in tests):
            return "pytest"
        folder = tests[0].parent
        if folder == root or (folder / "__init__.py").is_file():
            return "unittest"
        return f"unittest discover -s {shlex.quote(folder.name)}"


def _is_for_tests(name: str, needs: list[Any]) -> bool:
    return name in FOR_TESTS or "pytest" in (distribution_of(str(need)) for need in needs)
