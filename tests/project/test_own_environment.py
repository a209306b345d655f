import os

from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.venv_step import as_written


def gates(repo, written, **env):
    repo.write("pyproject.toml", '[project]\nname = "shop"\nversion = "1"\ndependencies = ["pytest"]\n')
    repo.write(".wavedeck/config.toml", f"[gates]\n{written}\n")
    found = Config(Project.find(repo.root), env).settings.gates
    return [*map(as_written, found.setup), *found.check]


def test_checks_that_counted_on_the_active_environment_get_their_own(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    assert gates(repo, 'check = "pytest"') == ["pytest"]
    assert gates(repo, 'check = "tox"', VIRTUAL_ENV="/mine") == ["tox"]
    assert gates(repo, 'check = "pytest"', VIRTUAL_ENV="/mine") == ["wavedeck:venv", "pytest"]
    assert gates(repo, 'check = "pytest"\nsetup = []', VIRTUAL_ENV="/mine") == ["pytest"]


def test_a_detected_check_gets_its_environment_beside_a_written_setup(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    assert gates(repo, 'setup = "make data"')[:2] == ["wavedeck:venv", "make data"]


async def test_each_command_finds_the_environment_that_an_earlier_one_made(scratch):
    make = "mkdir -p .venv/bin && touch .venv/pyvenv.cfg && ln -s $(which env) .venv/bin/own-tool"
    async with LocalExecutor(str(scratch)).shell(scratch, {"PATH": os.defpath}, 60) as shell:
        assert await shell.first_failure([make, "own-tool"]) is None
        assert f"VIRTUAL_ENV={scratch}/.venv" in shell.tail
