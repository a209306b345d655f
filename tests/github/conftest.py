import pytest

from tests.support.github_mock import GitHub
from wavedeck.supervisor.system.github.quotas import LIMITS


@pytest.fixture
def github(repo):
    LIMITS.clear()
    github = GitHub(repo)
    yield github
    github.close()
