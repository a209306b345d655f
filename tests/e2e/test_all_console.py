"""`wavedeck --all` in a real terminal, over two repositories that use the same ids."""

import pytest

from tests.support.repo import BIN, Repo
from tests.support.terminal import Terminal
from tests.support.waiting import until


@pytest.mark.slow
def test_one_inbox_decides_in_each_repository_and_looking_starts_no_supervisor(repo):
    yard = Repo(repo.home / "y")
    yard.root = yard.root.rename(yard.home / "yard")
    yard.env["XDG_STATE_HOME"] = str(repo.home / ".local/state")
    try:
        repo.epic({"T-1": [], "T-2": []}).hold("T-2")
        repo.detach()
        yard.epic({"T-1": []}).run(expect=3)
        yard.wavedeck("down")
        repo.await_phase("T-1", "ready")
        with Terminal(repo.home, [BIN / "wavedeck", "--all"], cwd=repo.home, env=repo.env) as terminal:
            terminal.shows("NEEDS YOU 2", "■ stopped", "● running")
            terminal.tmux("pipe-pane", f"cat > {repo.home}/written")
            terminal.press("End", "Enter")
            terminal.shows("yard ›", "wavedeck is down", "1 elsewhere", "m merge")
            repo.release("T-2")
            terminal.shows("2 elsewhere")
            until(lambda: "wavedeck: shop: T-2" in repo.read("../written"))
            assert yard.status()["supervisor"] is None

            # Typed ahead, the order is still for the repository that showed the ticket.
            terminal.press("m", "y", "n")
            terminal.shows("shop ›", "2 need you", without="elsewhere")
            assert not yard.row("T-1")["needs"] and repo.row("T-1")["needs"]
            terminal.press("m", "y")
            repo.await_phase("T-1", "merged")
            terminal.press("0")
            terminal.shows("All repositories", "NEEDS YOU 1")
            terminal.press("n")
            terminal.shows("shop ›", "╭─ T-2")
            terminal.press("q")
            terminal.shows("[exit 0]")
    finally:
        yard.close()
