"""The installed console in a real terminal, against a real supervisor."""

import json
import re

import psutil
import pytest

from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until
from wavedeck.tui.demo import EPIC, create_demo

IN_PANE = "returns to wavedeck"


def console(repo, *flags, size=(140, 40), **env):
    return Terminal(repo.home, [BIN / "wavedeck", *flags], cwd=repo.root, env=repo.env | env, size=size)


def clear_one_need(terminal):
    """Does what the footer offers first, as a person would. Returns the screen as it was."""
    screen = terminal.screen()
    offer = screen.rstrip().rsplit("\n", 1)[-1].split()[:2]
    if "y yes" in screen:
        terminal.press("y")
    elif offer in (["a", "approve"], ["m", "merge"]) and "… " not in screen.splitlines()[-2]:
        terminal.press(offer[0])
    return screen


def test_the_demo_goes_from_start_to_finish_by_keys_alone(repo):
    repo.root = create_demo(repo.home, 0.1)
    with console(repo) as terminal:
        terminal.shows("Epics", EPIC)
        terminal.press("Enter")
        terminal.shows(f"Start {EPIC}", "Wave 4")
        terminal.press("y")

        terminal.shows("◆ plan")
        terminal.press("3", "/")
        terminal.type("SHOP-103")
        terminal.press("Enter")
        terminal.shows("Its plan waits for approval", "a approve")
        terminal.press("a")
        terminal.shows("asks permission")

        # The console's terminal is itself a tmux pane, so this attaches from inside a user's tmux.
        terminal.press("Enter")
        terminal.shows(IN_PANE, "Do you want to proceed?")
        terminal.press("1")
        terminal.shows(IN_PANE, without="Do you want to proceed?")
        terminal.press("C-q")
        terminal.shows("2 Waves", without=IN_PANE)
        terminal.press("Escape")
        terminal.shows(without="/ SHOP-103")

        until(lambda: "Finished in" in clear_one_need(terminal), 200, terminal.screen)
        terminal.shows("10/10", "waiting for you")
        terminal.press("q")
        terminal.shows("[exit 0]", without="Agents go on")
    assert repo.git("grep", "-l", "^status: done", "main", "--", "tickets").count("SHOP-1") >= 10


@pytest.fixture
def held(repo):
    """T-1's agent is at work, and stays so."""
    repo.epic({"T-1": [], "T-2": []})
    repo.script("T-1", 'echo "at work on T-1"; while [ ! -e "$HOME/go-T-1" ]; do sleep 0.2; done')
    repo.hold("T-2")
    repo.detach()
    return repo


@pytest.mark.slow
def test_news_during_an_attach_rings_and_does_not_hang_the_console(held):
    with console(held) as terminal:
        terminal.shows("at work on T-1")
        terminal.press("Enter")
        terminal.shows(IN_PANE)
        terminal.tmux("pipe-pane", f"cat > {held.home}/written")
        held.release("T-2")
        held.await_phase("T-2", "ready")
        until(lambda: "\x1b]9;wavedeck: shop: T-2" in held.read("../written"))
        terminal.resize(100, 30)
        terminal.press("C-q")
        screen = terminal.shows("1 needs you", "q quit", without=IN_PANE)
        assert screen.splitlines()[29].endswith("q quit")
        terminal.press("q")
        terminal.shows("Agents go on", "[exit 0]", without="detached")
    assert held.phases()["T-1"] == "running"


def test_the_key_that_leaves_a_pane_can_be_rebound(held):
    held.write("../.config/wavedeck/config.toml", '[keys]\ndetach = "f12"')
    with console(held, XDG_CONFIG_HOME=str(held.home / ".config")) as terminal:
        terminal.shows("at work on T-1")
        terminal.press("Enter")
        terminal.shows(f"f12 {IN_PANE}")
        terminal.press("F12")
        terminal.shows("q quit", without=IN_PANE)


@pytest.mark.slow
def test_work_in_progress_is_reviewed_and_its_comments_outlive_the_console(held):
    with console(held) as terminal:
        terminal.shows("at work on T-1")
        held.write(".worktrees/T-1/café.txt", "half done\n")
        terminal.press("d")
        terminal.shows("café.txt", "1 + half done")
        terminal.press("c", *"Finish it", "Enter", "q")
        terminal.shows("[exit 0]")
    with console(held) as terminal:
        terminal.shows("at work on T-1")
        terminal.press("d")
        terminal.shows("Comment 1  café.txt:1", "Finish it")
        held.write(".worktrees/T-1/café.txt", "all done\n")
        terminal.shows("This is how it was", "half done")
        terminal.press("R")
        terminal.shows("1 + all done", "│ half done", "1 file changed since you looked")


@pytest.mark.slow
def test_it_outlives_its_supervisor_and_respects_down(held):
    with console(held, NO_COLOR="1") as terminal:
        terminal.shows("at work on T-1")
        assert not re.search(r"\x1b\[[0-9;]*[34]8;", terminal.screen(ansi=True))
        psutil.Process(held.status()["supervisor"]["pid"]).kill()
        terminal.shows("Connected again")
        held.wavedeck("down")
        terminal.shows("wavedeck is down")
        assert json.loads(held.wavedeck("status", "--json").stdout)["supervisor"] is None
        terminal.press("p")
        terminal.shows("at work on T-1", without="wavedeck is down")


def test_faulty_settings_are_refused_before_the_screen_is_taken(repo):
    repo.epic({"T-1": []}, tail='[keys]\naprove = "A"')
    with console(repo) as terminal:
        terminal.shows("Did you mean approve?", "[exit 1]", without="Traceback")


@pytest.mark.slow
def test_a_read_only_console_starts_no_supervisor(held):
    held.wavedeck("down")
    with console(held, "--read-only") as terminal:
        terminal.shows("READ-ONLY", "wavedeck is down", "T-2")
        assert json.loads(held.wavedeck("status", "--json").stdout)["supervisor"] is None
        held.wavedeck("resume")
        terminal.shows("at work on T-1", without="wavedeck is down")
