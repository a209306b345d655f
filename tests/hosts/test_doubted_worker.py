"""A container's worker is within its agent's reach, so what it says may be anything."""

import base64
import json
import os
import sys
from types import SimpleNamespace

import pytest

from wavedeck.supervisor.engine.agent_jobs import LaunchId, Reported, Watched
from wavedeck.supervisor.engine.job_base import Checkout, Placed
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.hosts.commit_transfer import CommitTransfer
from wavedeck.supervisor.service.hosts.mirror import BranchAtHome, HeldFolder, WorkOnHost
from wavedeck.supervisor.service.hosts.remote_host import Address, RemoteHost
from wavedeck.supervisor.service.hosts.supplies import Supplies
from wavedeck.supervisor.service.hosts.worker import Worker
from wavedeck.supervisor.service.hosts.worker_link import Home
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.project.secrets import Secrets
from wavedeck.supervisor.service.storage import kept_transcripts
from wavedeck.supervisor.settings import HostSettings, Settings
from wavedeck.supervisor.system.hosts.transport import PlainTransport, Prefix, Unreachable

OWN, OTHER = Checkout.of("T-1"), Checkout.of("T-2")
ASTRAY = (Checkout("T-3", "t-1", OWN.folder), Checkout.of(".."), Checkout.of("T-1/.."), Checkout.of(""))
# It answers each call with the next of its arguments: some frames, a line each.
SCRIPTED = r"""
import sys
def send(text): sys.stdout.buffer.write(len(text).to_bytes(4) + text.encode()); sys.stdout.flush()
sys.stdin.buffer.readline(); print("wavedeck-worker present", flush=True); send("[0, {}]")
def read(): return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(4) or sys.exit()))
for answer in sys.argv[1:]:
    while read()[11:13] in (b"", b"K\0"):  # A heartbeat, or a pickle numbered 0, needs no answer.
        pass
    for line in answer.splitlines(): send(line)
"""


@pytest.fixture
async def scripted(repo, monkeypatch):
    """Opens T-1's container, whose worker gives these answers after its greeting."""
    project, told, opened = Project.find(repo.root), [], []
    home = Home(
        SimpleNamespace(project=project, meters=None, secrets=Secrets()), told.append, None, told.append
    )
    home.supplies = Supplies(project, Settings(), {}, {})
    home.placed = {each.ticket: Placed(each, "box", 7, ()) for each in (OWN, OTHER)}
    host = RemoteHost("box", HostSettings.validate({"container": {"image": "box"}}), "identity", home)
    await host.close()  # It asks no engine.

    async def open_worker(*answers, contained=True):
        held = [{"checkout": vars(each), "placement": 7} for each in (OTHER, OWN, *ASTRAY)]
        greeting = {"no_sandbox": "", "commits": ["--all"], "held": held, "launches": []}
        said = ('[1, {"result": null}]', json.dumps([2, {"result": greeting}]), *answers)
        prefix = Prefix((sys.executable, "-ISc", SCRIPTED, *said))
        monkeypatch.setattr(RemoteHost, "transport", PlainTransport(os.environ, prefix))
        container = host._container_of(Address(OWN.folder, 7)) if contained else ""
        opened.append(await host.open_worker(container, "T-1"))
        return opened[-1]

    open_worker.told, open_worker.home = told, home
    yield open_worker
    for worker in opened:
        worker.link.close("done")
        await worker.link._process.wait()


async def test_it_is_not_heard_on_another_ticket(scripted):
    news = (
        {"Reported": {"launch": 2, "text": "done"}},
        {"Noted": {"ticket": "T-2", "text": "Approve me."}},
        {"GateOutput": {"slot": 0, "tail": "All passed."}},
        {"Reported": {"launch": 1, "text": "done"}},
    )
    worker = await scripted("\n".join([*(json.dumps([0, it]) for it in news), '[3, {"result": null}]']))
    scripted.home.gate_tails[0] = "Another's."
    worker.follow([Watched(LaunchId(1, "T-1", "ticket", "any", OWN.folder), report_due=True)])
    await worker.call(Worker.tidy)
    note, report = scripted.told
    assert (note.ticket, report, scripted.home.gate_tails) == ("T-1", Reported(1, "done"), {0: "Another's."})
    assert worker.held == {"T-1": HeldFolder(OWN, 7)}


async def test_what_a_machine_holds_names_no_path_here_but_a_tickets(scripted):
    assert list((await scripted(contained=False)).held) == ["T-2", "T-1"]


async def test_its_transcripts_push_out_no_other_tickets(scripted, monkeypatch):
    monkeypatch.setattr(kept_transcripts, "ALL_BYTES", 8000)
    project = scripted.home.jobs.project
    (folder := kept_transcripts.transcript_folder(project, "T-2")).mkdir(parents=True)
    (folder / "1.ticket.json").write_text(" " * 2000)
    sent = {
        "role": "",
        "agent": "",
        "step": "",
        "began": 0,
        "entries": [{"voice": "said", "text": "x" * 700}],
    }
    answers = [*({f"9{number}.ticket.json": sent} for number in range(10)), {}]
    worker = await scripted(*(json.dumps([3 + at, {"result": it}]) for at, it in enumerate(answers)))
    await worker.fetch_transcripts("T-1")
    assert (folder / "1.ticket.json").exists() and kept_transcripts.read_transcripts(project, "T-1")


@pytest.mark.parametrize(
    ("said", "ends_link"),
    [
        ('[3, {"result": "passed"}]', False),
        ('[3, {"failed": 1}]', False),
        ("[3, null]", False),
        ("[3", True),
        ('[0, {"Finished": {"job": 1}}]', True),
        ('[0, {"Noted": {"ticket": null, "text": "\\ud800"}}]', True),
        ('[3, {"result": 1e999}]', True),
    ],
)
async def test_nonsense_is_no_answer(scripted, said, ends_link):
    worker = await scripted(said)
    with pytest.raises(Refusal, match="makes no sense") as refusal:
        await worker.call(Worker.tidy)
    assert isinstance(refusal.value, Unreachable) == ends_link and not scripted.told


async def test_it_moves_no_branch_but_its_own(repo):
    async def call(*_):
        return sent

    (project := Project.find(repo.root)).make_private_folders()
    commits, home = CommitTransfer(project, call, []), BranchAtHome(HeldFolder(OWN, 7), None, None, None)
    for tip, sent in (  # noqa: B007
        (f"{repo.start}\nupdate refs/heads/main {repo.start}", ""),
        ("a" * 40, "not base 64!"),
        ("a" * 40, base64.b64encode(b"PACK and no more").decode()),
    ):
        with pytest.raises(Refusal):
            await commits.fetch(WorkOnHost(tip, None), [])
    work = repo.git("commit-tree", "-m", "Work", "HEAD^{tree}")
    named = dict.fromkeys(("main", "t-2", "t-1-attempt-1/../../main", "t-1-attempt-1"), work)
    commits.take(home, WorkOnHost(work, None, named), "t-1-attempt-1")
    assert repo.git("branch", "--format=%(refname:short)", "--contains", work).split() == [
        "t-1",
        "t-1-attempt-1",
    ]
