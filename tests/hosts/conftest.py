import sys

import pytest

from .far_hosts import Fleet


@pytest.fixture
def fleet(repo):
    if sys.platform != "linux":
        pytest.skip("A worker on another system needs psutil.")
    yield (fleet := Fleet(repo))
    fleet.close()
