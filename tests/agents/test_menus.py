"""Dialogs in columns, with radio buttons, for a sign-in, and from a command inside an agent."""

import pytest

from wavedeck.supervisor.agents.screen.keystrokes import Keys, keys_for
from wavedeck.supervisor.errors import Refusal

from .captures import PROFILES
from .test_screen import RULE, boxed, read
from .test_unfamiliar import ENTER, GENERIC, printed, typed

DOWN = Keys(("Down", "Enter"))


def drawn(text, agent="generic"):
    """By a program that hides the cursor."""
    return read(text, agent, cursor=(0, text.count("\n") + 1), cursor_visible=False)


def framed(*lines, edges="╭─╮│╰╯"):
    rows = [f"{edges[3]} {line:58} {edges[3]}" for line in lines]
    return "\n".join([edges[0] + edges[1] * 60 + edges[2], *rows, edges[4] + edges[1] * 60 + edges[5]])


@pytest.mark.parametrize(
    ("show", "text", "options", "second"),
    [
        (
            printed,
            "1) red    3) blue   5) pink\n2) green  4) black\n#? ",
            "red|green|blue|black|pink",
            typed("2"),
        ),
        (printed, "Colour?\n[1] red    [2] green\n[3] blue\nChoice: ", "red|green|blue", typed("2")),
        (printed, "Run it?\n1) Yes  2) No\n> ", "Yes|No", typed("2")),
        (printed, "Replace a.txt? [y]es, [n]o, [A]ll: ", "Yes|No|All", typed("n")),
        (drawn, "Run it?\n1. Yes     3. Always\n2. No", "Yes|No|Always", typed("2")),
        (drawn, "Run it?\n❯ 1. Yes    2. No", "Yes|No", Keys(("Right", "Enter"))),
        (drawn, "Run it?\n1 Allow\n2 Deny", "Allow|Deny", Keys(("2", "Enter"))),
        (drawn, "Run it?\n1 (●) Yes\n2 (○) No\n\nctrl+c: cancel", "Yes|No", DOWN),
        (drawn, "Which one?\n(●) red\n( ) green", "red|green", DOWN),
        (drawn, "Choose a colour\n❯ ○ red\n  ○ green", "red|green", DOWN),
        (drawn, "Select a colour:\n> red\n  green", "red|green", DOWN),
        (drawn, "Colour\n\n❯ red\n    warm\n\n  green\n    cool\n\nenter to select", "red|green", DOWN),
        (drawn, framed("rm -r build", "", "[a] Accept  [d] Decline"), "Accept|Decline", typed("d")),
        (
            drawn,
            framed("rm -r build", "[a] Accept  [d] Decline", edges="┏━┓┃┗┛"),
            "Accept|Decline",
            typed("d"),
        ),
        (drawn, "Remove the build? (y/N)", "Yes|No", typed("n")),
        (drawn, framed("rm -r build", "Run it? [y/n]"), "Yes|No", typed("n")),
    ],
)
def test_the_options_and_the_keys_of_the_second(show, text, options, second):
    reading = show(text)
    assert (reading.state, reading.dialog.options) == ("prompt", tuple(options.split("|")))
    assert keys_for(GENERIC, reading, "answer", "2") == second


@pytest.mark.parametrize("pointer", range(3))
def test_described_options_are_the_same_wherever_the_pointer_is(pointer):
    rows = ["red\n    warm\n", "green\n    cool\n    and calm\n", "none\n"]
    menu = "\n".join(f"{'❯' if place == pointer else ' '} {row}" for place, row in enumerate(rows))
    form = drawn(f"  Colours\n\n{menu}\n  enter to select").form
    assert (form.dialog.options, form.pointer) == (("red", "green", "none"), pointer)


def test_a_second_column_may_describe_each_option():
    about = "which takes a good many words to describe in full"
    reading = drawn(f"Which one?\n\n❯ Quick    {about}\n  Careful  {about}")
    assert keys_for(GENERIC, reading, "answer", "careful") == DOWN


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Welcome\n\nSelect login method:\n❯ With a browser\n  With a key", 2),
        ("Sign in to go on\n\n> Account\n  API key\n  Skip", 3),
        ("Choose an auth method\n\n● Account\n○ Token", 2),
        ("Open https://example.com/device to sign in.\n\nCode: ABCD-1234\n\n⠋ Waiting for authorization…", 0),
    ],
)
def test_a_sign_in_is_left_to_a_person(text, options):
    reading = drawn(text)
    assert (reading.dialog.kind, len(reading.dialog.options)) == ("login", options)
    with pytest.raises(Refusal, match="login"):
        keys_for(GENERIC, reading, "approve")


@pytest.mark.parametrize(
    "text",
    [
        "Steps:\n1. Read    3. Test\n2. Write   4. Ship",
        "Is this it?\n1 import os\n2 import re",
        "Writing the login page\n\n⠋ Waiting for authentication tests",
        "> pick a colour\n  and use it\n\n⠋ Thinking",
        "Remove the build? (y/N) y",
        framed("Run it? [y/n]") + "\n⠋ Thinking",
    ],
)
def test_what_only_looks_like_one(text):
    assert drawn(text).state == "working"


def test_the_last_option_over_a_footer_is_no_input_box():
    assert read("Which one?\n  red\n❯ green\n\n  shop · main").dialog.options == ("red", "green")


@pytest.mark.parametrize("agent", ["gemini", "generic"])
@pytest.mark.parametrize(("hint", "key"), [("Tab", "Tab"), ("ctrl+f", "C-f")])
def test_a_command_that_asks_behind_the_box_is_answered_through_the_key_that_is_named(agent, hint, key):
    def screen(*lines):
        return drawn(f"{framed(*lines)}\n\n ⠋ Running (esc to cancel, 2s)\n{RULE}\n{boxed('')[1:]}", agent)

    reading = screen(f"⊷ Shell ./setup  ({hint} to focus)", "", "Overwrite it? [y/N]")
    assert keys_for(PROFILES[agent], reading, "answer", "no") == Keys((key,), "n", ENTER)
    assert screen("✓ Shell ./setup", "", "Overwrite it? [y/N]").state == "working"
    assert screen(f"⊷ Shell ./setup  ({hint} to focus)", "", "Overwrite it? [y/N] y").state == "working"


def test_a_commands_answer_is_never_typed_into_the_agents_box():
    reading = drawn(boxed(framed("Shell ./setup", "Overwrite it? [y/N]") + "\n\n! Shell awaiting input"))
    assert keys_for(GENERIC, reading, "reject") == Keys(("Escape",))
    with pytest.raises(Refusal, match="Attach"):
        keys_for(GENERIC, reading, "approve")


@pytest.mark.parametrize(
    ("top", "first", "foot"),
    [("─── ↑ 15 more ", " ", ""), ("─── ↑ 2 more ", " ", "─── ↓ 9 more "), ("", "❯", "─── ↓ 9 more ")],
)
def test_a_scrolled_draft_of_claudes_is_a_draft(top, first, foot):
    reading = drawn(
        f"● Done.\n\n{top}{RULE}\n{first} Why?\n  1. Yes\n{foot}{RULE}\n  accept edits on", "claude"
    )
    assert (reading.state, reading.draft, reading.fell_back) == ("idle", "Why?\n1. Yes", False)


def test_in_a_grid_enter_goes_only_to_the_highlighted_option():
    """Digits may do nothing there, and nothing tells which arrow leads where."""
    reading = drawn("Run it?\n❯ 1. Yes    3. Always\n  2. No")
    assert keys_for(GENERIC, reading, "approve") == Keys(ENTER)
    assert keys_for(GENERIC, reading, "reject") == Keys(("Escape",))
    with pytest.raises(Refusal, match="Attach"):
        keys_for(GENERIC, reading, "answer", "2")


def test_options_over_a_box_that_has_no_cursor_are_a_dialog():
    def screen(options="> Yes\n  No", draft="", agent="generic", visible=False):
        text = boxed(f"$ make\n\nConfirm 1 action?\n\n{options}", draft)
        return read(text, agent, cursor=(2, 8), cursor_visible=visible)

    assert keys_for(GENERIC, screen(), "reject") == DOWN
    assert screen("  Yes\n> No").dialog == screen().dialog and "$ make" in screen().dialog.text
    quoted = [screen(visible=True), screen(draft="Why"), screen("  > Yes\n    No"), screen(agent="claude")]
    sent = screen("> Yes, go on\n  don't push")
    assert {reading.state for reading in [*quoted, sent]} == {"idle"}
