"""An operator's day, in a real terminal and by keys alone."""

import os
import time

from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until

STUCK = """report '{"status":"blocked","summary":"I cannot find the tax table."}'"""
NIGHT = """echo "Counting the stock"; echo stock > T-1.out
report '{"status":"done","summary":"Counted the stock.","undone":"The cellar."}'"""


def go_to(terminal, name):
    terminal.press("/", *name, "Enter")
    terminal.shows(f"/ {name}: 1")
    terminal.press("Escape")
    terminal.shows(f"╭─ {name}  ", without="esc clear")


def test_a_day(repo):
    other = repo.write(
        "../other", """#!/bin/sh\necho "$*" > T-4.out; echo '{"status":"done"}' > "$WAVEDECK_REPORT"\n"""
    )
    other.chmod(0o755)
    profile = f'command = ["{other}"]\ninteractive = false\nmodel_arguments = ["{{{{ model }}}}"]'
    tickets = {"T-1": [], "T-2": [], "T-3": [], "T-4": [], "T-5": [], "T-6": ["T-2"], "T-7": ["T-5"]}
    repo.epic(tickets, tail=f"[agents.other]\n{profile}")
    repo.script("T-1", NIGHT)
    for name in ("T-3", "T-4", "T-5"):
        repo.script(name, STUCK)
    repo.run(expect=3)
    repo.wavedeck("merge", "T-1")
    repo.await_phase("T-1", "merged")
    evening = time.time() - 9 * 3600
    os.utime(visited := repo.write(".git/wavedeck/visited", ""), (evening, evening))

    env = repo.env | {"SHELL": "/bin/sh"}
    with Terminal(repo.home, [BIN / "wavedeck"], cwd=repo.root, env=env) as terminal:

        def step(*keys, text="", sees=(), without=None):
            terminal.press(*keys)
            if text:
                terminal.type(text)
                terminal.press("Enter")
            terminal.shows(*sees, without=without, seconds=30)

        # The morning's summary leads to the first decision.
        terminal.shows("What happened in shop", "Counted the stock.", "The cellar.", "4 decisions")
        assert visited.stat().st_mtime > evening + 3600
        step("n", sees=["holds up 1 ticket", "1 Board"], without="What happened")

        step("D", text="Mend the typo", sees=["Start this task?", "Mend the typo"])
        step("a", sees=["do-1", "Finished in"])
        step("e", sees=["Epics"])
        step(*"E-1", "Enter", sees=["Part T-7"], without="Epics")

        go_to(terminal, "T-6")
        step("U", sees=["priority next"])

        # A comment on a line goes back, and the second look shows only what came of it.
        go_to(terminal, "T-2")
        step("d", sees=["T-2 turn 1"])
        step("G", "c", text="Say more here", sees=["Comment 1", "send 1 comment"])
        step("x", "Enter", sees=["1 Board"])
        until(lambda: "turn 2" in repo.read(".worktrees/T-2/T-2.out"))
        repo.await_phase("T-2", "ready")
        terminal.shows("m merge", repo.git("rev-parse", "t-2")[:7])
        step("d", sees=["since you sent it back", "T-2 turn 2", "Say more here"])
        step("Escape", sees=["1 Board"])

        # Take over in a shell, and hand the work in.
        go_to(terminal, "T-3")
        step("E", sees=["No editor is set", "Press enter"])
        step("Enter", sees=["1 Board"])
        step("!", sees=["`exit` returns to wavedeck"])
        terminal.type("echo by hand > T-3.out; exit\n")
        terminal.shows("1 Board")
        step("H", "y", sees=["Handing in T-3"])

        go_to(terminal, "T-4")
        step("M", sees=["Give T-4 to"])
        step(*"other", "Enter", text="big", sees=["model    big"])

        go_to(terminal, "T-5")
        step("X", sees=["Drop T-5?", "Parked: T-7"])
        step("y", sees=["⊘ archived"])

        for name in ("T-2", "T-3", "T-4", "T-6"):
            go_to(terminal, name)
            terminal.shows("m merge")
            step("m", "y", sees=["R revert"])

        go_to(terminal, "T-1")
        step("t", sees=["Transcript of T-1", "Counting the stock"])
        step("Escape", without="Transcript of")
        go_to(terminal, "T-2")
        step("R", sees=["Revert T-2 all the same?", "T-6  Part T-6"])
        step("Enter", without="all the same")
        go_to(terminal, "T-1")
        step("R", sees=["Revert T-1?", "parks T-1"])
        step("y", sees=["revert-T-1", "Finished in"])

        step("q", sees=["[exit 0]"])

    until(lambda: repo.landed() == {"T-2", "T-3", "T-4", "T-6", "do-1"}, what=repo.landed)
    assert (repo.read("T-3.out"), repo.read("T-4.out")) == ("by hand\n", "big\n")
    assert "T-2.out:1" in (told := repo.read("../prompt-T-2-implement-2")) and "Say more here" in told
    assert {"T-1": "backlog", "T-5": "archived", "T-7": "backlog"}.items() <= repo.phases().items()
