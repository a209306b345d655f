import warnings

import pytest

from .model import Model
from .programs import install, leave_the_network, settle_in


def pytest_sessionstart():
    install()
    if not leave_the_network():
        warnings.warn(
            "No network namespace can be made here, so the agents can reach the network.", stacklevel=1
        )


@pytest.fixture
def model(repo):
    """The scripted model, with every agent program of `repo` pointed at it."""
    model = Model()
    repo.env = settle_in(repo.home, model.url, trusted=[repo.root])
    yield model
    if (repo.root / ".git/wavedeck").exists():  # pytest shows this only when a test has failed.
        print(repo.wavedeck("events").stdout, repo.wavedeck("screen", "T-1", expect=None).stdout)
    model.close()
