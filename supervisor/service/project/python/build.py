"""The program behind `wavedeck:venv`. It runs in a worktree, and installs what that folder's files ask."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ....errors import Refusal
from ....venv_step import AGAIN
from ..paths import Project
from .declared import PythonProject, text_of
from .operators_env import OperatorsEnv

# Each would send an install, or an import, to somewhere other than the new environment.
REDIRECTS = (
    *("CONDA_PREFIX", "PYTHONHOME", "PYTHONPATH", "PIP_PREFIX", "PIP_PYTHON", "PIP_ROOT", "PIP_TARGET"),
    *("UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_PROJECT", "UV_WORKING_DIR", "PDM_PROJECT", "PDM_IN_VENV"),
)


class VenvBuilder:
    def __init__(self, folder: Path, checkout: Path) -> None:
        self._folder, self._checkout, self._python = folder, checkout, str(folder / "bin/python")
        self._project, self._theirs = PythonProject(folder.parent), OperatorsEnv(checkout, os.environ)
        self._uv = shutil.which("uv")
        self._env = {name: value for name, value in os.environ.items() if name not in REDIRECTS}
        self._env |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(folder))
        self._env |= {"PDM_PYTHON": self._python, "PIP_USER": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def build(self) -> None:
        project = self._project
        if project.manager and not shutil.which(project.manager):
            raise Refusal(f"{project.manager} is not on PATH, and this project is installed with it.")
        self._create()
        self._fill()

    def build_project_again(self) -> None:
        """If it now needs other packages, one that it has dropped must not stay."""
        if needs := self._needs():
            self._fill()
        if not needs or needs != self._needs():
            self.build()

    def _needs(self) -> list[str]:
        """Of what was installed from a folder, as its metadata has them."""
        origins = self._folder.glob("lib/*/site-packages/*.dist-info/direct_url.json")
        lines = (line for origin in origins for line in text_of(origin.with_name("METADATA")).splitlines())
        return sorted(line for line in lines if line.startswith(("Name:", "Requires-Dist:")))

    def _fill(self) -> None:
        project, installed = self._project, self._theirs.installed
        if project.manager:
            self._sync(project.manager, project.extras(installed))
        elif project.declares_anything:
            self._install_declared(project.extras(installed))
        else:  # The operator's environment is then the only record of what the project needs.
            self._install(*(f"{name}=={version}" for name, version in installed.items()))
        if project.test_module == "pytest" and not any(self._folder.glob("lib/*/site-packages/pytest")):
            self._install("pytest", *(name for name in installed if name.startswith("pytest-")))

    def _create(self) -> None:
        project, theirs, folder = self._project, self._theirs, self._folder
        if folder.is_symlink():
            folder.unlink()
        elif any((folder / mark).exists() for mark in ("pyvenv.cfg", "bin/python")):
            shutil.rmtree(folder)
        python = self._poetrys_python() or theirs.python
        # With no environment and nothing declared, the tests have only ever had the system's packages.
        shared = theirs.sees_system or not (theirs.folder or project.manager or project.declares_anything)
        options = ["--system-site-packages"] if shared else []
        if self._uv:
            pinned = project.manager == "uv" or (project.root / ".python-version").exists()
            wanted = None if pinned and not theirs.folder else python or theirs.version
            options += ["--python", wanted] if wanted else []
            # Without a pip of its own, `pip install` in a recipe would reach the operator's.
            self._run(self._uv, "venv", "--quiet", "--seed", *options, str(folder))
        elif python:
            self._run(python, "-I", "-m", "venv", *options, str(folder))
        else:
            raise Refusal(f"python{theirs.version or 3} is not on PATH. Install it, or uv.")
        (folder / ".gitignore").write_text("*\n")

    def _poetrys_python(self) -> str | None:
        """Poetry keeps its environments in a folder of its own."""
        if self._project.manager != "poetry" or self._theirs.folder:
            return None
        asking = ["poetry", "env", "info", "--executable"]
        said = subprocess.run(asking, cwd=self._checkout, capture_output=True, text=True, check=False)
        program = Path(said.stdout.strip())
        return str(program.resolve()) if program.is_file() else None

    def _sync(self, manager: str, extras: list[str]) -> None:
        project = self._project
        if manager == "uv":
            frozen = ["--frozen"] if (project.root / "uv.lock").exists() else []
            chosen = [*_each("--extra", extras), *_each("--group", project.groups)]
            command = ["uv", "sync", "--quiet", "--python", self._python, *frozen]
            # uv would take its last build for good, as long as pyproject.toml is the same.
            command += ["--reinstall-package", project.name] if project.name and project.is_built else []
        elif manager == "poetry":
            chosen = [*_each("--extras", extras), *_each("--with", project.poetry_groups)]
            command = ["poetry", "install", "--no-interaction"]
        else:
            chosen, command = _each("--group", extras), ["pdm", "sync"]
        # A lock need not hold every extra, and some exclude each other.
        if not chosen or subprocess.call([*command, *chosen], env=self._env):
            self._run(*command)

    def _install_declared(self, extras: list[str]) -> None:
        project = self._project
        for name in project.requirement_files:  # One by one, since hashes in one file bind all others.
            self._install("--requirement", name)
        if project.is_installable and not project.is_guessed_flat:
            itself = f".[{','.join(extras)}]" if extras else "."
            self._install("--editable", itself, *project.test_dependencies)
            return
        if project.is_installable:
            self._install("--no-deps", "--editable", ".", DIST_EXTRA_CONFIG=self._name_the_packages())
        self._install(*project.dependencies(extras), *project.test_dependencies)
        if not project.is_installable:
            for packages in self._folder.glob("lib/*/site-packages"):
                sources = (f"{project.root / name}\n" for name in project.source_folders)
                (packages / "work-folder.pth").write_text("".join(sources))

    def _name_the_packages(self) -> str:
        """A file that spares setuptools its guess, which fails beside a folder of tickets."""
        tops = [path for path in self._project.root.iterdir() if path != self._folder]
        packages = [p.name for p in tops if p.name.isidentifier() and p.is_dir() and any(p.rglob("*.py"))]
        modules = [p.stem for p in tops if p.suffix == ".py" and p.stem.isidentifier()]
        config = self._folder / "packages.cfg"
        config.write_text(f"[options]\npackages = {', '.join(packages)}\npy_modules = {', '.join(modules)}\n")
        return str(config)

    def _install(self, *arguments: str, **env: str) -> None:
        if self._uv:
            pip = [self._uv, "pip", "install", "--quiet", "--python", self._python]
        else:
            pip = [self._python, "-I", "-m", "pip", "install", "--quiet", "--no-compile"]
        if arguments:
            self._run(*pip, *arguments, **env)

    def _run(self, *command: str, **env: str) -> None:
        if subprocess.call(command, env=self._env | env):
            raise Refusal(f"`{shlex.join(command)}` failed, so {self._folder.name} is not complete.")


def _each(option: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


if __name__ == "__main__":
    try:
        if not Path(".git").is_file():
            raise Refusal("This replaces a virtual environment, so it runs only at the top of a worktree.")
        builder = VenvBuilder(Path.cwd() / sys.argv[1], Project.find().root)
        (builder.build_project_again if AGAIN in os.environ else builder.build)()
    except (Refusal, OSError) as fault:
        sys.exit(str(fault))
