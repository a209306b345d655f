"""Each real program works in the sandbox, and asks nothing."""

import os
import signal
import subprocess

import pytest

from tests.sandbox.box import need_sandbox
from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until

from .dialects import Ask, Hang, Report, Run, Write
from .test_epics import PATIENCE, cue, files_on_main, needs, set_up

pytestmark = pytest.mark.timeout(600)

PROBE = 'for n in 1 2; do echo "$n-$(cat ~/private.txt || echo unseen)"; done'


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode", "aider"])
def test_a_ticket_lands_with_default_settings_and_no_dialog(repo, model, agent):
    need_sandbox()
    (repo.home / ".claude.json").unlink()
    repo.write("../private.txt", "seen")
    set_up(repo, {"T-1": []}, f'use = "{agent}"')
    commands = [Run("D=build; mkdir -p $D/x; rm -rf $D/*"), Run(PROBE)] if agent != "aider" else []
    part = model.script(cue("T-1"), *commands, Write("T-1.out", "made\n"), Report())
    repo.run("--auto")

    assert "T-1.out" in files_on_main(repo)
    assert repo.row("T-1")["confined"]
    assert part.heard("You are in a sandbox")
    assert part.heard("2-unseen") or not commands
    assert "The sandbox refused" not in repo.wavedeck("events").stdout
    assert not {"need", "restart"} & {event["type"] for event in repo.events()}
    assert agent == "aider" or not repo.events("decision")  # It has no mode in which it asks nothing.


def test_claude_removes_by_a_variable_but_an_empty_one_takes_nothing(repo, model):
    need_sandbox()
    shared = repo.write("../shared data/file", "kept").parent
    set_up(repo, {"T-1": []}, 'use = "claude"', settings=f'[sandbox]\nwrite = ["{shared}"]')
    everyday = [
        "D=build; mkdir -p $D/x; rm -rf $D/*; rmdir $D",
        'D=$(mktemp -d); mkdir "$D/x"; rm -rf "$D"/*; rmdir "$D"',
        'for D in a b; do mkdir -p $D/x; rm -rf "${D}/"* && rmdir $D; done',
    ]
    slips = ["rm -rf $UNSET/*", "rm -rf ./$UNSET/*", "rm -rf ~/$UNSET", f'rm -rf "{shared}/$UNSET"']
    by_path = "/bin/rm -rf $UNSET/*"
    commands = map(Run, [*everyday, *slips, by_path])
    part = model.script(cue("T-1"), Write("T-1.out", "made\n"), *commands, Report())
    repo.run("--auto")

    results = part.results()
    assert not [results[command] for command in everyday if results[command][0]]
    assert all("Is a variable empty?" in results[command][1] for command in slips), results
    assert "no folder before it" in results[by_path][1]
    assert "T-1.out" in files_on_main(repo) and (shared / "file").exists() and not repo.events("decision")


def test_claude_is_attached_to_interrupted_and_resumed_as_it_is_outside(repo, model):
    need_sandbox()
    del repo.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    set_up(repo, {"T-1": []}, 'use = "claude"', settings='[sandbox]\nnetwork = "none"')
    part = model.script(
        cue("T-1"),
        Run("curl -s https://wanted.invalid; echo first-$((6 * 7))"),
        Ask("Which colour?", ("Red", "Blue")),
        Hang(),
    )

    def after(disturbance):
        model.hanging.clear()
        model.script(cue("T-1"), Hang())
        disturbance()
        until(model.hanging.is_set, PATIENCE)
        assert "first-42" in part.requests[-1]

    repo.detach("--auto")
    assert "Which colour?" in needs(repo, "question")["reason"]
    assert not repo.events("decision")
    assert repo.wavedeck("events").stdout.count("The sandbox refused") == 1
    os.kill(repo.status()["supervisor"]["pid"], signal.SIGKILL)
    repo.detach()
    needs(repo, "question")
    assert len(repo.events("launch")) == 1
    repo.wavedeck("answer", "T-1", "Blue")
    until(model.hanging.is_set, PATIENCE)

    with Terminal(repo.home, [BIN / "wavedeck", "attach", "T-1"], cwd=repo.root, env=repo.env) as terminal:
        terminal.shows("esc to interrupt", "─" * 130)
        terminal.resize(170, 40)
        terminal.shows("─" * 165)
        terminal.press("C-c")
        terminal.shows("Interrupted")
    after(lambda: repo.wavedeck("send", "T-1", "Go on."))
    tmux = ["tmux", "-S", repo.status()["tmux"]["socket"], "display", "-p", "-t"]
    pane = int(subprocess.check_output([*tmux, repo.row("T-1")["agent"]["pane"], "#{pane_pid}"]))
    after(lambda: os.kill(pane, signal.SIGKILL))

    repo.wavedeck("down")
    model.script(cue("T-1"), Run("echo made > T-1.out && wavedeck report done"))
    repo.run()
    assert "first-42" in part.requests[-1]
    assert "T-1.out" in files_on_main(repo)
