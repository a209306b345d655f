"""Epics land on real hosts, whatever befalls the links, the workers, the supervisor and the containers."""

import pytest

from tests.support.waiting import until

from .scene import (
    DRAFT_FIRST,
    EVERY_RIG,
    NO_NUDGE,
    PATIENCE,
    SLOW_GATE,
    TOKEN,
    WAIT,
    WITH_CONTAINERS,
    WORK,
    on,
    processes,
)

pytestmark = pytest.mark.timeout(900)

CHAIN = {"T-1": [], "T-2": ["T-1"]}
AWAIT_KEYS = """
Path("waiting.sign").touch()
key = ""
while key != "q":
    agent.draw_box(f"✻ Thinking… {key} in {os.get_terminal_size().columns}", footer="esc to interrupt")
    key = agent.key()
"""
ASK = 'assert agent.permission("make clean")\n'  # In a sandbox, wavedeck says yes.


def attach_and_type(scene, ticket):
    with scene.terminal("attach", ticket) as person:
        person.shows("ctrl+q returns to wavedeck", "✻ Thinking…")
        person.press("a")
        person.shows("a in 140")
        person.resize(100, 30)
        until(lambda: person.press("b") or "b in 100" in person.screen(), what=person.screen)
        person.press("C-q")
        person.shows("[exit 0]")


def look_around_in_a_shell(scene, ticket):
    with scene.terminal("shell", ticket) as person:
        person.shows(f"/{ticket}")  # Its prompt.
        person.type('echo "$(cat /home/far/private.txt || echo unseen)-${#SHOP_TOKEN}-${#UNNAMED_TOKEN}"\r')
        person.shows(f"unseen-{len(TOKEN)}-0")
        person.type("hostname > by-hand; exit 7\r")
        person.shows("[exit 7]")
    assert "by-hand" in scene.repo.wavedeck("diff", ticket).stdout


@EVERY_RIG
def test_an_epic_lands_with_reviews_and_a_person_reaches_its_tickets(scene, repo, rig):
    def turn(first):
        work = f'if os.environ["WAVEDECK_ROLE"] != "reviewer":\n    exec({first!r})\n{WORK}'
        plan = 'if agent.message.startswith("Plan"):\n    agent.report(outputs={"plan": "Do it."})'
        return f"{plan}\nelse:\n    exec({work!r})"

    for host in getattr(rig, "hosts", {}).values():
        host.shell("echo seen > private.txt")
    turns = {"T-1": turn(AWAIT_KEYS), "T-2": turn(WAIT + ASK), "T-3": turn("")}
    hosts = rig.settings.replace("ssh =", "max_agents = 1\nssh =")  # Or the first to answer takes both.
    scene.epic({"T-1": [], "T-2": [], "T-3": ["T-1", "T-2"]}, turns, template="feature", hosts=hosts)
    repo.detach("--auto")
    for ticket in ("T-1", "T-2"):
        scene.sign("waiting", ticket)
    scene.look_for_secrets(rig.specs())
    until(lambda: "Thinking" in repo.wavedeck("screen", "T-1").stdout)
    assert repo.row("T-1")["confined"] and repo.row("T-1")["host"] in scene.host_names
    attach_and_type(scene, "T-1")
    look_around_in_a_shell(scene, "T-2")
    repo.wavedeck("shell", "T-2", "--", "touch", "go.sign")
    scene.await_event("agent", ticket="T-2", state="prompt")
    with scene.terminal("attach", "T-1") as person:
        person.shows("Thinking")
        person.press("q")
        scene.await_event("merged", ticket="T-1")
    scene.finish()

    first, second, last = map(scene.seen, scene.tickets)
    assert first["host"] != second["host"] == repo.git("show", "main:by-hand")
    assert {"T-1.out", "T-2.out"} < set(last["files"])
    assert last["token"][::-1] == TOKEN and not {"UNNAMED_TOKEN", "KUBECONFIG"} & set(last["variables"])
    assert not repo.events("restart")


@EVERY_RIG
def test_a_waiting_agent_is_suspended_and_a_message_resumes_it(scene, repo):
    greet = f'agent.say(f"Resumed: {{agent.resumed}}"){WAIT}'
    turn = f'exec({greet!r} if "Hello." in agent.message else {WORK!r})'
    scene.epic({"T-1": []}, {"T-1": turn}, more='[watch]\nsuspend_after = "2s"\n')
    repo.detach()
    scene.await_event("note", text="Suspended fake while the ticket waits")
    until(lambda: not processes("fake_agent.py"))
    repo.wavedeck("send", "T-1", "Hello.")
    until(lambda: "Resumed: True" in repo.wavedeck("screen", "T-1", expect=None).stdout, PATIENCE)
    scene.release("T-1")
    scene.finish()


@on("ssh", "kubernetes")
def test_an_agent_works_on_through_a_cut_link_and_is_adopted(scene, repo, rig):
    scene.epic(CHAIN, {"T-1": WAIT + WORK})
    repo.detach("--auto")
    scene.sign("waiting", "T-1")
    rig.cut()
    scene.await_event("held", code="unreachable")
    scene.release("T-1")
    scene.sign("finished", "T-1")
    rig.mend()
    scene.finish()
    assert len(repo.events("launch")) == 2 and not repo.events("moved")


@EVERY_RIG
def test_an_agent_outlives_its_worker_and_the_supervisor(scene, repo):
    scene.epic(CHAIN, {"T-1": WAIT + WORK})
    repo.detach("--auto")
    scene.sign("waiting", "T-1")
    scene.kill_workers()
    until(lambda: "Thinking" in repo.wavedeck("screen", "T-1").stdout, PATIENCE)
    scene.kill_supervisor()
    scene.release("T-1")
    scene.sign("finished", "T-1")
    scene.finish()
    assert len(repo.events("launch")) == 2 and not repo.events("moved")


@EVERY_RIG
@pytest.mark.parametrize("victim", ["workers", "supervisor"])
def test_a_gate_that_is_cut_short_runs_again_and_is_no_verdict(scene, repo, victim):
    repo.write("slow_gate.py", SLOW_GATE)
    scene.epic({"T-1": []}, gate="test ! -e T-1.out || python3 slow_gate.py")
    repo.detach("--auto")
    scene.sign("gating")
    (first,) = processes("slow_gate.py")
    getattr(scene, f"kill_{victim}")()
    repo.detach("--auto")
    until(lambda: processes("slow_gate.py") not in ([], [first]) and not first.is_running(), PATIENCE)
    assert not repo.events("merged")
    scene.release(sign="gating")
    scene.finish()
    assert all(event["passed"] for event in repo.events("gate"))


@WITH_CONTAINERS
def test_a_deleted_container_keeps_the_work_of_its_last_turn(scene, repo, rig):
    scene.epic(CHAIN, {"T-1": DRAFT_FIRST}, more=NO_NUDGE)
    repo.detach("--auto")
    draft = scene.fetched_draft()
    (container,) = (name for name in rig.containers() if "t-1" in name)
    rig.delete(container)
    scene.finish()
    assert repo.git("show", "main:draft.txt") == draft


@on("ssh")
def test_a_ticket_leaves_a_lost_host_with_its_work_and_the_old_agent_is_ended(scene, repo, rig):
    scene.epic(CHAIN, {"T-1": DRAFT_FIRST, "T-2": WAIT + WORK}, more=NO_NUDGE + 'lost_after = "5s"')
    repo.detach("--auto")
    draft, lost = scene.fetched_draft(), repo.row("T-1")["host"]
    (old,) = processes("fake_agent.py")
    rig.hosts[lost].cut()
    scene.await_event("merged", ticket="T-1")
    rig.mend()
    until(lambda: not old.is_running(), PATIENCE)
    scene.release("T-2")
    scene.finish()
    assert repo.git("show", "main:draft.txt") == draft and scene.seen("T-1")["host"] != lost
