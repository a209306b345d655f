"""Installs the package as a user would, outside the checkout, and runs the demo from there."""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ("supervisor", "tui", "themes")
DEPENDENCIES = sysconfig.get_path("purelib")  # Borrowed, so that nothing large is downloaded.
NOBODY = 65534


class User:
    """An ordinary user with an empty home, and a Python of this version that they may run."""

    def __init__(self, home):
        self.home = home
        self.ids = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
        name = f"python{sys.version_info.major}.{sys.version_info.minor}"
        pythons = [sys.executable, *(Path(folder, name) for folder in os.get_exec_path())]
        self.python = next(filter(self.can_run, pythons), None)

    def can_run(self, python):
        try:
            self.run(
                python, "-c", f"import sys; sys.path.append({DEPENDENCIES!r}); import pydantic_core, pip"
            )
        except (OSError, AssertionError):
            return False
        return True

    def run(self, *command):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.home),
            "LANG": "C.UTF-8",
        }
        env["PIP_CONFIG_FILE"] = os.devnull
        done = subprocess.run(
            command, cwd=self.home, env=env, input="", capture_output=True, text=True, **self.ids
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, name, source):
        """Into a new environment. Returns the folder of its programs."""
        venv = self.home / name
        self.run(self.python, "-m", "venv", "--without-pip", venv)
        next(venv.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(DEPENDENCIES)
        self.pip(venv / "bin", "install", "--ignore-installed", source)
        return venv / "bin"

    def pip(self, bin, verb, *args):
        self.run(bin / "python", "-m", "pip", verb, "--no-deps", "--no-index", "--find-links=tools", *args)


def download(home, *wanted):
    command = [sys.executable, "-m", "pip", "download", "--dest", home / "tools", *wanted]
    return subprocess.run([*command, "--retries=1", "--timeout=30"], capture_output=True, text=True)


@pytest.fixture(scope="module")
def user():
    with tempfile.TemporaryDirectory(prefix="wd") as folder:
        home = Path(folder).resolve()
        clone = home / "clone"
        for name in PACKAGES:
            shutil.copytree(ROOT / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", ".gitignore"):
            shutil.copy(ROOT / name, clone)
        if download(home, "setuptools>=77").returncode:
            pytest.skip("setuptools, which builds the package, could not be downloaded")
        if os.getuid() == 0:
            for path in (home, *home.rglob("*")):
                os.chown(path, NOBODY, NOBODY)
        user = User(home)
        if user.python is None:
            pytest.skip("an ordinary user cannot reach this Python or its packages")
        yield user


@pytest.fixture(scope="module")
def from_git(user):
    git = ("git", "-C", "clone", "-c", "user.name=Tester", "-c", "user.email=tester@example.com")
    for arguments in (["init"], ["add", "--all"], ["commit", "--message=Release"]):
        user.run(*git, *arguments)
    return user.install("from-git", f"git+{(user.home / 'clone').as_uri()}")


@pytest.mark.slow
def test_from_a_git_url(user, from_git):
    assert "10 merged" in user.run(from_git / "wavedeck", "demo", "--headless", "--pace", "0")
    where = user.run(from_git / "python", "-c", "import wavedeck.tui.console.app as app; print(app.__file__)")
    assert where.startswith(str(from_git.parent))


@pytest.mark.slow
def test_from_a_wheel(user, from_git):
    user.pip(from_git, "wheel", "--wheel-dir=dist", "./clone")
    [wheel] = user.home.glob("dist/*.whl")
    sources = {f"wavedeck/{name}" for name in user.run("git", "-C", "clone", "ls-files", *PACKAGES).split()}
    assert sources <= set(zipfile.ZipFile(wheel).namelist())
    wavedeck = user.install("from-wheel", wheel) / "wavedeck"
    assert "10 merged" in user.run(wavedeck, "demo", "--headless", "--pace", "0")


@pytest.mark.slow
def test_with_the_newest_dependencies_that_it_allows(user):
    """pipx and uv read no lock file, so these are what a user gets."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    fetched = download(user.home, *wanted)
    assert fetched.returncode == 0, fetched.stderr
    programs = user.install("newest", "./clone")
    user.pip(programs, "install", "--ignore-installed", *user.home.glob("tools/*.whl"))
    assert "10 merged" in user.run(programs / "wavedeck", "demo", "--headless", "--pace", "0")
