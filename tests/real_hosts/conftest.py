import pytest

from .kubernetes_rig import KubernetesRig
from .lab import LAB
from .podman_rig import PodmanRig
from .scene import Scene
from .ssh_rig import SshRig


def pytest_collection_finish():
    if not LAB.exists():
        pytest.exit("Use `make test-hosts`, or `python -m tests.real_hosts.up -- pytest ...`.", 4)


@pytest.fixture(scope="session")
def ssh():
    return SshRig()


@pytest.fixture(scope="session")
def podman():
    return PodmanRig()


@pytest.fixture(scope="session")
def kubernetes():
    return KubernetesRig()


@pytest.fixture
def rig(request):
    """The rig that the test's parameter names."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def scene(repo, rig):
    scene = Scene(repo, rig)
    yield scene
    scene.close()
