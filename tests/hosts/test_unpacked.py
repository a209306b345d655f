"""The code that is sent to a host runs there from a plain folder, with no compiled library."""

import io
import json
import pickle
import shutil
import subprocess
import sys
import tarfile
import tomllib
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from tests.sandbox.box import need_sandbox
from tests.support import fake_acp_agent
from wavedeck.supervisor.agents.profile import load_profiles
from wavedeck.supervisor.board.ticket import Board
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.agent_jobs import Launch, LaunchId, Message
from wavedeck.supervisor.engine.job_base import Checkout, JobSettings
from wavedeck.supervisor.service.jobs.job_context import Tickets
from wavedeck.supervisor.settings import Settings
from wavedeck.supervisor.system.hosts.bundle import bundle_archive
from wavedeck.supervisor.trackers.markdown import MarkdownTracker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Other systems need psutil.")

TICKET = Checkout.of("T-1")
UV = '#!/bin/sh\nfor last; do :; done\nif [ "$1" = venv ]; then mkdir "$last"; touch "$last/pyvenv.cfg"; fi\n'
AGENT = """#!/bin/sh
echo work > made
wavedeck report done "$(ls -A .venv; wavedeck report ask 2>&1; wavedeck status 2>&1)"
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(fileobj=io.BytesIO(bundle_archive())) as archive:
        archive.extractall(folder, filter="data")
    assert not [*folder.glob("pydantic*"), *folder.glob("psutil*"), *folder.rglob("*.so")]
    return folder


def do_there(python, unpacked, repo, *given, confined):
    repo.write("../bin/uv", UV).chmod(0o755)
    (agent := repo.write("../bin/agent", AGENT)).chmod(0o755)
    settings = Settings.validate(
        {
            "base": "main",
            "gates": {"setup": "wavedeck:venv"},
            "agents": {
                "plain": {"command": [str(agent)], "interactive": False},
                "speaker": tomllib.loads(fake_acp_agent.SETTINGS),
            },
        }
    )
    tickets = Tickets(MarkdownTracker(repo.root, settings.tracker), Board(), [], False)
    given = [replace(job, settings=JobSettings.of(settings, confined=confined)) for job in given]
    done = subprocess.run(
        [python, "-IS", Path(__file__).with_name("unpacked_jobs.py"), unpacked],
        input=pickle.dumps((settings, load_profiles(settings.agents, repo.home), tickets, given)),
        cwd=repo.root,
        env=repo.env | {"PATH": f"{agent.parent}:{Path(shutil.which('tmux')).parent}:/usr/bin:/bin"},
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def launch(number, agent):
    started = LaunchId(number, "T-1", "ticket", agent, TICKET.folder)
    return Launch(started, TICKET, "work", Message("Do the work.", opens_step=True))


def test_a_confined_ticket_is_set_up_worked_on_and_handed_in_by_a_bare_python(unpacked, repo):
    need_sandbox()
    venv.create(repo.home / "bare", symlinks=True)
    steps = (
        jobs.Prepare(TICKET, None),
        launch(1, "speaker"),
        launch(2, "plain"),
        jobs.HandIn(TICKET, "Do", None),
    )
    _, refused, reported, handed_in = do_there(
        repo.home / "bare/bin/python", unpacked, repo, *steps, confined=True
    )
    assert "bare/bin/python -m pip install 'agent-client-protocol" in refused.reason
    summary = json.loads(reported.text)["summary"]
    assert "pyvenv.cfg" in summary and 'needs a "question"' in summary and "Only `wavedeck report`" in summary
    assert handed_in.files == ("made",)


def test_an_acp_agents_client_finds_its_library_in_the_hosts_python(unpacked, repo):
    steps = jobs.Prepare(TICKET, None), launch(1, "speaker")
    _, reported = do_there(sys.executable, unpacked, repo, *steps, confined=False)
    assert json.loads(reported.text)["summary"] == "Did it."
