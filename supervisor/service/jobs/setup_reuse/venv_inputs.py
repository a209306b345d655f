"""What the result of `wavedeck:venv` depends on."""

import os
import re
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from ...project.python.declared import LOCKS, PACKAGING, SOURCE_FOLDERS, PythonProject, text_of
from ...project.python.operators_env import OperatorsEnv
from .setup_inputs import MOST_FOLLOWED, TOOL_VERSIONS, SetupInputs

FILES = (
    *(*LOCKS, *TOOL_VERSIONS, *(f"**/{name}" for name in PACKAGING), "MANIFEST.in"),
    *(".python-version", "uv.toml", "poetry.toml", "pdm.toml", "hatch.toml"),
)
# An editable install may list the packages that it found, and needs the files that its metadata names.
LAYOUT = (
    *("**/__init__.py", "*.py", *(f"{folder}/*.py" for folder in SOURCE_FOLDERS)),
    *("**/README*", "**/readme*", "**/LICEN[CS]E*", "COPYING*", "NOTICE*", "AUTHORS*"),
)
INCLUDED = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)", re.MULTILINE)
ITSELF = re.compile(r"(-e|--editable)[\s=]*\./?(\[.*\])?")
LOCAL = re.compile(
    r"^(-e|--editable|-f|--find-links|\.)|file:|^[^\s:@;]*(/|\.whl|\.tar\.gz|\.zip)(?!/)"
    r"|^[^:@;]*@(?!\s*[\w+]+://)"  # As `name @ ./folder`, or with Hatch's `{root:uri}`.
)
# How the lock files of uv, Poetry and PDM name a package of this repository, other than its top.
LOCKED_LOCAL = re.compile(r'\b(editable|directory|path|virtual) = "(?!\.")|^type = "(directory|file)"', re.M)


def venv_inputs(top: Path, checkout: Path, env: Mapping[str, str]) -> SetupInputs:
    """`reads_source` is for its dependencies. Whether the project itself is built is another question."""
    project, theirs = PythonProject(top), OperatorsEnv(checkout, env)
    files = list(project.requirement_files)
    needs = [*project.dependencies(project.extras(theirs.installed)), *project.test_dependencies]
    for name in islice(files, MOST_FOLLOWED):
        text = text_of(top / name)
        included = (os.path.normpath(Path(name).parent / other) for other in INCLUDED.findall(text))
        files += {other for other in included if other not in files and not other.startswith(("/", ".."))}
        needs += [line.partition("#")[0].strip() for line in INCLUDED.sub("", text).splitlines()]
    is_local = any(LOCAL.search(need) and not ITSELF.fullmatch(need) for need in needs)
    is_local |= project.has_local_sources or any(LOCKED_LOCAL.search(text_of(top / name)) for name in LOCKS)
    facts = (project.test_module, project.source_folders, theirs.python, theirs.sees_system)
    return SetupInputs(
        (*FILES, *sorted(files), *filter(None, [project.version_file])),
        (*LAYOUT, *project.described_in) if project.is_installable else (),
        project.is_installable,
        (*facts, sorted(theirs.installed.items())),
        is_local or len(files) > MOST_FOLLOWED,
    )
