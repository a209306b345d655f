"""Tickets that are worked on, reviewed and gated on other hosts, with real tmux and git."""

import json
from contextlib import closing

import psutil
import pytest

from tests.e2e.test_workflows import AS_RUN, BATCH, IMPLEMENT, REJECT, SELECT
from tests.support import fake_agent

from .far_hosts import WAIT

KEY = "sk-ant-dummy-0123456789abcdef"
SPEND = """echo '{"hook_event_name":"Usage","id":"a","model":"m","cost_usd":2}' >> "$WAVEDECK_HOOKS"\n"""
ASK = """report '{"status":"ask","question":"More?"}'"""
SOME_WORK = "echo 1 > committed; git add .; git commit -qm One; echo 1 > loose"
WITH_A_DIALOG = """
agent.hook("Usage", id="a", model="m", cost_usd=2)
if os.environ["WAVEDECK_ROLE"] == "ticket" and agent.turns == 1:
    agent.say("Said on " + agent.home.name)
    agent.permission("make toast")
    agent.report(outputs={"plan": "Write one file."})
else:
    agent.finish()
"""


def test_an_epic_is_built_reviewed_and_gated_on_a_host_that_is_given_only_what_is_named(fleet):
    repo, far = fleet.repo, fleet.host("far")
    repo.env |= {"NAMED": "named", "PRIVATE": "private", "ANTHROPIC_API_KEY": KEY}
    other = f'[agents.other]\ncommand = ["{repo.home}/agent"]\ninteractive = false'
    fleet.epic(
        {"T-1": []},
        template="feature",
        agent=fake_agent.SETTINGS,
        gate='env > "$HOME/gate-env"',
        tail=f'{other}\n[sandbox]\nuse = false\nenv = ["NAMED"]',
    )
    repo.ticket("T-2", ["T-1"], extra="agent: other\ntemplate: chore")
    repo.commit()
    far.write("turn-T-1", WITH_A_DIALOG)
    far.write("do-T-2", f'{SPEND}env > "$HOME/agent-env"; cp T-1.out seen')
    repo.detach("--auto")
    with closing(fleet.client.watch(operator=True)) as console:
        next(updates := iter(console))
        fleet.await_need("T-1", "dialog")
        assert fleet.row("T-1")["host"] == "far" and "make toast" in fleet.client.screens(["T-1"])["T-1"]
        fleet.client.act("approve", "T-1")
        next(update for update in updates if update.status["complete"])

    assert repo.landed() == {"T-1", "T-2"} and repo.git("show", "main:seen") == "work"
    assert [fleet.row(ticket)["usage"]["cost_usd"] for ticket in ("T-1", "T-2")] == [6, 2]
    first = fake_agent.logged(far.home, "T-1", "start")[0]["env"]
    assert first.items() >= {"NAMED": "named", "ANTHROPIC_API_KEY": KEY}.items() and "PRIVATE" not in first
    for name in ("agent-env", "gate-env"):
        text = (far.home / name).read_text()
        assert "NAMED=named" in text and "PRIVATE" not in text and KEY not in text, name
    assert "Said on far" in json.dumps(fleet.client.transcript("T-1"))
    fleet.until(lambda: fleet.branches() == ["main"] and not far.processes())
    assert not far.folder("T-1") and not (repo.root / ".worktrees/T-1").exists()


def test_work_goes_on_through_a_killed_worker_a_killed_supervisor_and_cut_links(fleet):
    repo, far = fleet.repo, fleet.host("far")
    fleet.epic({"T-1": []}, gate=f'echo $$ >> "$HOME/gates"; {WAIT("pass")}')
    far.write("do-T-1", f'{SPEND}echo At work; touch "$HOME/began"; {WAIT("go")}; touch "$HOME/done"')
    repo.detach("--auto")
    fleet.until(lambda: fleet.row("T-1")["usage"]["cost_usd"] == 2)
    far.kill_worker()
    fleet.until(lambda: "At work" in fleet.client.screens(["T-1"])["T-1"])
    fleet.kill_supervisor()
    repo.detach()
    fleet.until(lambda: "At work" in fleet.client.screens(["T-1"])["T-1"])

    far.cut()
    fleet.until(lambda: "far, which cannot be reached: No route" in (fleet.row("T-1")["reason"] or ""))
    far.write("go")
    far.await_file("done")
    far.mend()

    gate = int(fleet.until(lambda: repo.read("../far/gates")))
    far.cut()
    fleet.until(lambda: len(fleet.events("host")) == 3 and not psutil.pid_exists(gate))
    assert not fleet.events("gate")
    far.write("pass")
    far.mend()
    fleet.await_phase("T-1", "merged")
    assert repo.landed() == {"T-1"} and len(repo.steps()) == 1 and fleet.row("T-1")["usage"]["cost_usd"] == 2


@pytest.mark.slow
def test_a_lost_hosts_ticket_moves_with_its_last_turns_work_and_later_work_is_kept_apart(fleet):
    repo, old, new = fleet.repo, fleet.host("old"), fleet.host("new")
    fleet.epic({"T-1": []}, tail='[watch]\nlost_after = "1s"')
    new.write("cut")
    late = f'touch "$HOME/second"; {WAIT("go")}; echo 1 > late; touch "$HOME/done"'
    old.write("do-T-1", f"if [ $turn = 1 ]; then {SOME_WORK}; {ASK}; fi; {late}")
    new.write("do-T-1", f'git status -s > "$HOME/found"; {WAIT("go")}')
    repo.detach("--auto")
    fleet.await_need("T-1", "question")
    fleet.client.act("answer", "T-1", "Yes.")
    old.await_file("second")
    old.cut()
    new.mend()
    old.write("go")
    old.await_file("done")
    new.await_file("found")
    old.mend()
    fleet.until(lambda: not old.folder("T-1") and any("-kept-" in name for name in fleet.branches()))
    new.write("go")
    fleet.await_phase("T-1", "merged")
    assert repo.read("../new/found") == "?? loose\n" and len(fleet.events("report")) == 1
    assert fleet.files() & {"committed", "loose", "late"} == {"committed", "loose"}
    (kept,) = (name for name in fleet.branches() if "-kept-" in name)
    assert fleet.files(kept) >= {"committed", "loose", "late"}


@pytest.mark.slow
def test_a_person_steps_in_on_tickets_that_are_on_a_host(fleet):
    repo, far = fleet.repo, fleet.host("far")
    fleet.epic({"T-1": [], "T-2": [], "T-3": []})
    working = f'touch "$HOME/began-$WAVEDECK_TICKET"; {WAIT("never")}'
    far.write("do-T-1", f"if [ $turn = 1 ]; then {SOME_WORK}; {working}; fi; echo one > notes.txt")
    far.write("do-T-2", f"echo two > notes.txt; [ $turn != 1 ] || {working}")
    far.write("do-T-3", f"{SOME_WORK}; {working}")
    repo.detach()
    for ticket in ("T-1", "T-2", "T-3"):
        far.await_file(f"began-{ticket}")
    for ticket in ("T-1", "T-2"):
        fleet.client.act("stop", ticket)
    repo.wavedeck("down")
    fleet.until(lambda: not far.processes())
    (far.home / "began-T-3").unlink()
    repo.detach()
    far.await_file("began-T-3")

    fleet.client.drop("T-3")
    fleet.client.retry("T-1", fresh=True)
    fleet.client.hand_in("T-2", {})
    for ticket in ("T-1", "T-2"):
        fleet.await_need(ticket, "merge")
    assert fleet.files("t-3") & fleet.files("t-1-attempt-1") >= {"committed", "loose"}
    assert not fleet.files("t-1") & {"committed", "loose"}

    repo.git("worktree", "add", "../mine", "t-1")
    repo.write("../mine/by-hand", "")
    for command in (("add", "."), ("commit", "-m", "Mine"), ("switch", "--detach")):
        repo.git(*command, cwd="../mine")
    far.write("do-T-1", 'grep -q "^<<<<<<<" notes.txt && echo both > notes.txt')
    fleet.client.act("merge", "T-2")
    fleet.await_phase("T-2", "merged")
    repo.detach("--auto")
    fleet.await_phase("T-1", "merged")
    assert "by-hand" in fleet.files() and repo.read("notes.txt") == "both\n"


def test_each_ticket_reviewer_and_gate_has_a_container_and_none_is_left(fleet):
    repo, image = fleet.repo, fleet.containers()
    repo.write("../as-run", AS_RUN).chmod(0o755)
    (image.home / "agent").symlink_to(repo.home / "agent")
    (image.home / "chosen").symlink_to(repo.home / "chosen")
    repo.write("loop.dot", BATCH)
    fleet.epic({"T-1": []}, agent=f'command = ["{repo.home}/as-run"]\ninteractive = false')
    image.write("do-run-select", SELECT)
    image.write("do-run-review", f"[ $turn != 1 ] || {REJECT}")
    image.write("do-run-implement", f"[ $turn != 1 ] || echo bad > rejected.txt; {IMPLEMENT}")
    repo.wavedeck("workflow", "loop.dot", "--input", "epic=E-1", "--yes", "--headless", "--auto", timeout=60)
    assert repo.landed() == {"T-1"} and "rejected.txt" in fleet.files("loop-1-given-up-t-1") - fleet.files()
    fleet.until(lambda: not any((repo.home / "containers").iterdir()))


@pytest.mark.slow
def test_with_no_hosts_set_none_of_their_code_is_loaded(repo):
    # Every Python process notes what it imports.
    noting = "lambda event, args: event == 'import' and print(args[0], file=notes)"
    repo.write(
        "../site/sitecustomize.py",
        f"import sys\nnotes = open('{repo.home}/imports', 'a', 1)\nsys.addaudithook({noting})",
    )
    repo.env["PYTHONPATH"] = str(repo.home / "site")
    repo.epic({"T-1": []}).run("--auto")
    loaded = {name.removeprefix("wavedeck.supervisor.") for name in repo.read("../imports").split()}
    assert "service.daemon.supervisor" in loaded
    assert {name for name in loaded if ".hosts." in name} <= {"system.hosts.transport"}  # For its error.
