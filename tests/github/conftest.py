import pytest

from tests.support.github_mock import GitHub
from wavedeck.supervisor.system.github import gh


@pytest.fixture
def github(repo, monkeypatch):
    monkeypatch.setattr(gh, "_limited_until", {})
    github = GitHub(repo)
    yield github
    github.close()
