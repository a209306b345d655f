from wavedeck.supervisor.service.project.config import Config
from wavedeck.supervisor.service.project.paths import Project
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
    own = ["wavedeck:venv", ". .venv/bin/activate && pytest"]
    assert gates(repo, 'check = "pytest"', VIRTUAL_ENV="/mine") == own


def test_a_detected_check_gets_its_environment_beside_a_written_setup(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.home))
    assert gates(repo, 'setup = "make data"')[:2] == ["wavedeck:venv", ". .venv/bin/activate && make data"]
