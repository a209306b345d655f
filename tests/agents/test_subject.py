"""A dialog shows what it asks now, and nothing that was asked before."""

import pytest

from tests.agents.captures import PROFILES, scene
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen

OUTPUT = "".join(f"packages/billing/invoices/templates/letter_{n}.html\n" for n in range(7))
RULE = "─" * 50
FRAMED = (
    f"╭{RULE}╮\n│ {{0:<48}} │\n│ {'Allow this?':<48} │\n│ {'❯ 1. Yes':<48} │\n│ {'  2. No':<48} │\n╰{RULE}╯"
)
SHAPES = {
    "line": ("Run {0}? [y/n] ", "y"),
    "lower case": ("ok to run {0}? (y/N) ", "yes"),
    "bare enter": ("Run {0}? [Y/n] ", ""),
    "above": ("{0}\nRun shell command? (Y)es/(N)o [Yes]: ", "y"),
    "over a sign": ("Run {0}? (y/n)\n> ", "y"),
    "keyed": ("$ {0}\nAllow this command?\n[y] Yes  [n] No ", ""),
    "typed number": ("Run {0}?\n1. Yes\n2. No\nChoice: ", "1"),
    "numbered": ("$ {0}\nDo you want to proceed?\n❯ 1. Yes\n  2. No", ""),
    "pointed": ("Run {0}?\n❯ Yes\n  No", ""),
    "buttons": ("Run {0}?\nAllow   Deny", ""),
    "framed": (FRAMED, ""),
}


def dialog_on(text, agent="generic"):
    rows = text.split("\n")
    typing = text.endswith(" ")
    return read_screen(PROFILES[agent], Screen(text, "", (len(rows[-1]), len(rows) - 1), typing)).dialog


@pytest.mark.parametrize("between", ["", OUTPUT, f"{OUTPUT}\n"], ids=["nothing", "output", "gap"])
@pytest.mark.parametrize("now", SHAPES)
def test_an_answered_question_is_left_out(now, between):
    for name, (before, answer) in SHAPES.items():
        asked = SHAPES[now][0].format("dropdb live")
        dialog = dialog_on(f"{before.format('make old')}{answer}\n{between}{asked}")
        assert dialog and "make old" not in dialog.text and "dropdb live" in dialog.text, name
        assert "dropdb live" in (dialog.asks or dialog.text)[:40], name


def test_a_question_on_the_row_of_the_last_one_stands_alone():
    assert dialog_on("Run make old? [y/n] Run dropdb live? [y/n] ").text == "Run dropdb live? [y/n]"


def test_a_question_that_is_asked_again_is_another_dialog():
    once, twice = dialog_on("Go on? [y/n] "), dialog_on("Go on? [y/n] y\nGo on? [y/n] ")
    assert once.text == twice.text and once.fingerprint != twice.fingerprint


def test_a_command_that_quotes_an_answer_is_shown_whole():
    command = "   dropdb live <<EOF\n   Sure? [y/n] y\n   1. Yes\n   2. No\n   EOF"
    text = f"{RULE}\n Bash command\n\n{command}\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No"
    assert "dropdb live" in dialog_on(text, "claude").text


def test_the_command_comes_before_the_reasons_for_it():
    assert scene("codex", "permission").dialog.asks.startswith("$ python3")
