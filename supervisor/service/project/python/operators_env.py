"""The operator's own Python environment. It is only read, to make others like it."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ....folders import OPERATORS_VENV
from ....venv_step import VIRTUALENVS
from .declared import distribution_of, text_of

INSTALLERS = ("pip", "setuptools", "wheel", "uv", "wavedeck")
NAMING_VARIABLES = (OPERATORS_VENV, "UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV")


def is_virtualenv(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def virtualenv_name(root: Path) -> str | None:
    return next((name for name in VIRTUALENVS if is_virtualenv(root / name)), None)


class OperatorsEnv:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._path = env.get("PATH")
        inside = [root / name for name in VIRTUALENVS] + [cfg.parent for cfg in root.glob("*/pyvenv.cfg")]
        active = [root / env[name] for name in NAMING_VARIABLES if env.get(name)]
        self.folder = next(filter(is_virtualenv, [*inside, *active]), None)
        self._config = text_of(self.folder / "pyvenv.cfg") if self.folder else ""

    @property
    def version(self) -> str | None:
        found = re.search(r"^version(?:_info)? *= *(\d+\.\d+)", self._config, re.MULTILINE)
        return found[1] if found else None

    @property
    def python(self) -> str | None:
        """What the environment was made from, or that version on PATH. With no environment, any."""
        if self.folder and (program := self.folder / "bin/python").exists():
            return str(program.resolve())
        names = [f"python{self.version}"] if self.version else ["python3", "python"]
        return next(filter(None, (shutil.which(name, path=self._path) for name in names)), None)

    @property
    def sees_system(self) -> bool:
        return bool(re.search(r"^include-system-site-packages *= *true", self._config, re.MULTILINE))

    @property
    def installed(self) -> dict[str, str]:
        """The version of each package that came from an index, and so can be had again."""
        found = self.folder.glob("lib/*/site-packages/*.dist-info") if self.folder else ()
        named = (info.stem.rpartition("-") for info in found if not (info / "direct_url.json").exists())
        return {distribution_of(name): version for name, _, version in named if name not in INSTALLERS}
