"""The commands by which the operator steps in, through a real supervisor, git and terminal."""

import os
import pty
import select
import subprocess

import pytest

from tests.support.repo import BIN
from tests.support.waiting import until
from wavedeck.supervisor.system.sandbox.bubblewrap import find_bwrap

WAITS = 'echo draft > draft.txt; echo "$*" > .wavedeck-agent/flags; while :; do sleep 0.1; done'


def on_a_terminal(repo, *args, typed=b""):
    """Returns its status, what it showed, and the terminal's device number."""
    near, far = pty.openpty()
    device, shown = os.fstat(far).st_rdev, b""
    command = ["setsid", "-wc", BIN / "wavedeck", *args]
    child = subprocess.Popen(command, cwd=repo.root, env=repo.env, stdin=far, stdout=far, stderr=far)
    os.close(far)
    os.write(near, typed)
    try:
        while select.select([near], [], [], 60)[0]:
            shown += os.read(near, 4096)
    except OSError:
        pass
    os.close(near)
    return child.wait(10), shown.decode(), device


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.slow
def test_the_operator_steps_in(repo, confined):
    if confined and not find_bwrap():
        pytest.skip("bubblewrap is not installed")
    program = repo.write("../bin/waits", f"#!/bin/sh\n{WAITS}\n")
    program.chmod(0o755)
    profile = f'command = ["{program}"]\ninteractive = false'
    tail = f'[agents.other]\n{profile}\nmodel_arguments = ["-m", "{{{{ model }}}}"]\n'
    tickets = {"T-1": [], "T-2": [], "T-3": ["T-2"]}
    repo.epic(tickets, agent=profile, tail=f"{tail}[sandbox]\nuse = {str(confined).lower()}")
    repo.env |= {
        "SHELL": "/bin/sh",
        "EDITOR": "sh -c 'echo edited >> \"$0\"'",
        "MY_API_KEY": "k3y-9f8e7d6c5b4a",
    }
    repo.detach("--auto")
    until(lambda: all(repo.read(f".worktrees/{name}/draft.txt") for name in ("T-1", "T-2")))

    assert "no flag is known" in repo.wavedeck("retry", "T-1", "--model", "big", expect=1).stderr
    assert "No command is known" in repo.wavedeck("retry", "T-1", "--agent", "nobody", expect=1).stderr
    repo.write(".worktrees/T-1/old.txt", "given up\n")
    said = repo.wavedeck("retry", "T-1", "--fresh", "--agent", "other", "--model", "big").stdout
    until(lambda: repo.read(".worktrees/T-1/.wavedeck-agent/flags") == "-m big\n", what=repo.events)
    assert "t-1-attempt-1" in said and repo.git("show", "t-1-attempt-1:old.txt") == "given up"
    row = repo.row("T-1")
    assert row["model"] == row["agent"]["model"] == "big" and {"hand-in", "drop"} <= set(row["can"])

    script = 'echo "$MY_API_KEY"; echo mine > mine.txt; cat "$HOME/agent" >/dev/null; exit 7'
    done = repo.wavedeck("shell", "T-1", "--", "sh", "-c", script, expect=7)
    assert "other is at work" in done.stderr
    assert ("k3y" not in done.stdout) == ("No such file" in done.stderr) == confined
    status, shown, ours = on_a_terminal(
        repo, "shell", "T-1", typed=b"cut -d' ' -f7 /proc/self/stat; exit 3\n"
    )
    assert status == 3 and (str(ours) not in shown.split()) == confined, shown
    repo.wavedeck("edit", "T-1", "edited.txt")
    assert "+mine" in (diff := repo.wavedeck("diff", "T-1").stdout) and "+edited" in diff

    repo.write(".worktrees/T-1/draft.txt", "<<<<<<< ours\n=======\n>>>>>>> theirs\n")
    assert "Conflict markers" in repo.wavedeck("hand-in", "T-1", expect=1).stderr
    repo.wavedeck("shell", "T-1", "--unconfined", "--", "rm", "draft.txt")
    repo.wavedeck("hand-in", "T-1")
    repo.await_phase("T-1", "merged")
    assert {"mine.txt", "edited.txt", "old.txt"} & set(os.listdir(repo.root)) == {"mine.txt", "edited.txt"}

    assert "Parked: T-3" in repo.wavedeck("drop", "T-2", input="n\n", expect=1).stderr
    repo.wavedeck("drop", "T-2", "--yes")
    until(lambda: repo.phases() == {"T-1": "merged", "T-2": "archived", "T-3": "backlog"}, what=repo.events)
    assert repo.git("show", "t-2:draft.txt") == "draft"
    repo.wavedeck("drop", "T-3", "--yes")
    until(lambda: repo.status()["run"]["state"] == "finished", what=repo.events)
    assert "status: archived" in repo.git("show", "main:tickets/T-3.md")
