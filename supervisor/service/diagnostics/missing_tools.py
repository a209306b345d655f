"""Finds the programs and Python modules that setup and the checks call, and that nothing provides."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from ...settings import GateSettings
from ...system.git.worktree_environment import isolated_from
from ...system.programs import run_program
from ...system.trees import names_in
from ...venv_step import STEP, as_written, venv_folder
from ..project.python.declared import SOURCE_FOLDERS
from ..project.python.operators_env import OperatorsEnv, is_virtualenv
from .remarks import Remark
from .shell_parts import SimpleCommand, parts_of

SHELL_WORDS = re.compile(
    r"alias|break|case|cd|command|continue|done|echo|elif|else|esac|eval|exit|export|false|fi|for|hash|if"
    r"|kill|local|printf|pwd|read|return|set|shift|source|test|then|trap|true|type|ulimit|umask|unset|until"
    r"|wait|while"
)
PROGRAM = re.compile(r"[\w./][\w./+-]*\w|\w")
PYTHON = re.compile(r"python[\d.]*")
INSTALLS = {"install", "i", "add", "enable"}
OPAQUE = re.compile(r"make|just|task|sh|bash|zsh|mise|asdf|corepack|rustup|.*/(?!python|pip)[^/]*")
HAS_MODULE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"
PROBE_TIMEOUT = 30
NO_VENV = (
    "{python} cannot make a virtual environment, and `{command}` needs one. Install python3-venv, or uv."
)


def missing_tools(
    gates: GateSettings, root: Path, env: Mapping[str, str], modules: Collection[str] | None = None
) -> Iterator[Remark]:
    """Another host has none of the project's files, and is told its `modules`."""
    search = _Search(root, env, gates.copy, modules)
    for command in (*gates.setup, *(gates.check or ())):
        yield from dict.fromkeys(search.in_venv_step() if venv_folder(command) else search.in_shell(command))


def own_modules(root: Path) -> set[str]:
    return {name.removesuffix(".py") for top in (".", *SOURCE_FOLDERS) for name in names_in(root / top)}


class _Search:
    """Goes through the commands in their order, as an earlier one may install what a later one calls."""

    def __init__(
        self, root: Path, env: Mapping[str, str], copied: Collection[str], modules: Collection[str] | None
    ) -> None:
        self._root, self._env, self._copied, self._has_files = root, env, copied, modules is None
        self._modules = own_modules(root) if modules is None else modules
        self._path = isolated_from(root, env).get("PATH", os.defpath)
        self._earlier: list[SimpleCommand] = []
        self._has_venv = False

    def in_venv_step(self) -> Iterator[Remark]:
        self._has_venv = True
        theirs = OperatorsEnv(self._root, {**self._env, "PATH": self._path})
        if self._which("uv"):
            return
        if not (python := theirs.python):
            yield "fault", f"python{theirs.version or 3} is not on PATH, and `{STEP}` needs it, or uv."
        elif not _has_module(python, "ensurepip"):
            yield "fault", NO_VENV.format(python=python, command=STEP)

    def in_shell(self, command: str) -> Iterator[Remark]:
        own_path = moved = False
        for part in parts_of(command):
            sources = part.program in (".", "source")
            own_path |= "PATH" in part.assigned or any(word.startswith("PATH=") for word in part.words)
            moved |= part.program in ("cd", "pushd")
            program = part.words[1] if sources and part.words[1:] else part.program
            guarded = any(
                p.program in ("command", "which", "type") and program in p.words for p in self._earlier
            ) or f"{program}()" in command.replace(" ", "")
            if not (part.optional or guarded or SHELL_WORDS.fullmatch(program)) and PROGRAM.fullmatch(
                program
            ):
                if "/" in program and not moved and (self._has_files or program[0] == "/"):
                    yield from self._file(program, command)
                elif "/" not in program and not (own_path or sources):
                    yield from self._program(part, command)
            own_path |= sources or part.program == "eval"
            self._earlier.append(part)

    def _file(self, name: str, command: str) -> Iterator[Remark]:
        path = Path(name)
        made = self._has_venv or self._copied or any(self._makes(part, path) for part in self._earlier)
        installed = is_virtualenv(self._root / path.parts[0]) or "node_modules" in path.parts
        if (installed or not (self._root / path).exists()) and not (made and not path.is_absolute()):
            text = f"A worktree has no {name}, no setup makes it, and `{as_written(command)}` needs it."
            yield "warning" if made else "fault", text

    @staticmethod
    def _makes(part: SimpleCommand, path: Path) -> bool:
        harmless = SHELL_WORDS.fullmatch(part.program) or part.program == "."
        return not harmless or path.name in " ".join(part.words)

    def _program(self, part: SimpleCommand, command: str) -> Iterator[Remark]:
        if not (found := self._which(part.program)):
            yield from self._lack(part.program, f"{part.program} is not on PATH, and `{command}` needs it.")
        elif PYTHON.fullmatch(part.program) and part.words[1:2] == ["-m"] and part.words[2:]:
            module = part.words[2].partition(".")[0]
            if module == "venv" and "--without-pip" not in part.words:
                if not _has_module(found, "ensurepip"):
                    yield "fault", NO_VENV.format(python=part.program, command=command)
            elif module.isidentifier() and module not in self._modules and not _has_module(found, module):
                yield from self._lack(module, f"{found} has no module {module}, and `{command}` needs it.")

    def _lack(self, name: str, text: str) -> Iterator[Remark]:
        """Nothing if setup installs it, and only a warning if setup might."""
        installs = [part.words for part in self._earlier if INSTALLS.intersection(part.words[1:])]
        wanted = [word for words in installs for word in words[1:] if word not in INSTALLS]
        listed = any(re.match(r"-r|--requirement|-e$|--editable|--group|\.(?:$|\[)", word) for word in wanted)
        if listed or any(name.replace("_", "-") in word for word in wanted):
            return
        unknown = any(word[:1] != "-" for word in wanted) or any(
            OPAQUE.fullmatch(part.program) for part in self._earlier
        )
        yield ("warning", f"{text} Check that setup installs it.") if unknown else ("fault", text)

    def _which(self, program: str) -> str | None:
        return shutil.which(program, path=self._path)


def _has_module(python: str, module: str) -> bool:
    try:
        return not run_program([python, "-Bc", HAS_MODULE, module], timeout=PROBE_TIMEOUT).status
    except OSError:
        return False
