import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest

from tests.support.repo import BIN, Repo

from .acp_programs import ACP_AGENTS, install_acp_agents, set_agent_up
from .gateway import Dialler, Gateway
from .model import Model
from .ordinary_user import ordinary_user
from .other_programs import install_others
from .programs import FOLDER, install, leave_the_network, settle_in

DIALLER = pytest.StashKey[Dialler]()


def pytest_sessionstart(session):
    install()
    install_acp_agents()
    if os.environ.get("AGENTS_CAPTURES"):
        install_others()
    session.stash[DIALLER] = Dialler()
    if not leave_the_network():
        warnings.warn(
            "No network namespace can be made here, so the agents can reach the network.", stacklevel=1
        )


@pytest.fixture
def model(repo, request):
    """The scripted model, with every agent program of `repo` pointed at it."""
    model = Model()
    repo.env = settle_in(repo.home, model.url, trusted=[repo.root])
    agent = request.node.callspec.params.get("agent") if hasattr(request.node, "callspec") else None
    repo.agent_settings = set_agent_up(agent, repo, model.url) if agent in ACP_AGENTS else []
    yield model
    if (repo.root / ".git/wavedeck").exists():  # pytest shows this only when a test has failed.
        print(repo.wavedeck("events").stdout, repo.wavedeck("screen", "T-1", expect=None).stdout)
    model.close()


@pytest.fixture
def gateway(request):
    gateway = Gateway(request.session.stash[DIALLER])
    yield gateway
    gateway.close()


@pytest.fixture
def users_repo(scratch, gateway, request):
    """That of an ordinary user, who has wavedeck as pipx installs it, with Python and npm beside it."""
    npm = Path(shutil.which("npm")).parent
    needed = [Path(sys.prefix), Path(sys.base_prefix), request.config.rootpath, FOLDER, npm.parent]
    with ordinary_user(scratch, needed) as home:
        repo = Repo(home)
        (own := home / ".local/bin").mkdir(parents=True)
        (own / "wavedeck").symlink_to(BIN / "wavedeck")
        folders = [own, FOLDER / "npm/node_modules/.bin", Path(sys.base_prefix, "bin"), npm, "/usr/local/bin"]
        repo.users_env = gateway.env | {"PATH": os.pathsep.join(map(str, [*folders, os.defpath]))}
        yield repo
        repo.close()
