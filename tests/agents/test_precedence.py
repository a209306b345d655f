import pytest

from wavedeck.supervisor.agents.precedence import in_its_words, open_line, with_input_wait, with_status
from wavedeck.supervisor.agents.program_status import ProgramStatus
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen
from wavedeck.supervisor.service.project.secrets import Secrets

from .captures import PROFILES

GENERIC = PROFILES["generic"]
BOX = "\n\n──────────────\n> \n──────────────"
SCREENS = {
    "idle": f"◆ Done.{BOX}",
    "busy": f"⠋ Thinking{BOX}",
    "limit": f"✕ API Error: 429 usage limit reached{BOX}",
    "unknown": "Es wird gebaut",
    "permission": "Run make?\n❯ 1. Yes\n  2. No",
    "trust": "Do you trust this folder?\n❯ 1. Trust folder\n  2. No",
}


def weighed(screen, *status, settled=True):
    reading = read_screen(GENERIC, Screen(SCREENS[screen]))
    return with_status(GENERIC, reading, ProgramStatus(*status), settled=settled)


@pytest.mark.parametrize(
    ("screen", "status", "state", "kind"),
    [
        ("idle", ["working"], "working", None),
        ("busy", ["done"], "idle", None),
        ("unknown", ["done"], "working", None),  # No message could be pasted.
        ("limit", ["working"], "limited", None),
        ("limit", ["error", "", "Something"], "limited", None),
        ("idle", ["error"], "error", None),
        ("idle", ["error", "", "429 Too many requests"], "limited", None),
        ("idle", ["error", "", "Invalid API key"], "error", "login"),
        ("unknown", ["error", "", "It broke"], "working", None),
        ("idle", ["blocked", "permission"], "working", None),
        ("unknown", ["blocked", "auth"], "error", "login"),
        ("permission", ["done"], "prompt", "permission"),
        ("permission", ["blocked", "question"], "prompt", "question"),
        ("trust", ["blocked", "permission"], "prompt", "trust"),
    ],
)
def test_a_status_against_a_screen(screen, status, state, kind):
    reading = weighed(screen, *status)
    assert (reading.state, reading.dialog and reading.dialog.kind) == (state, kind)
    assert bool(reading.form) == (state == "prompt")


def test_a_question_over_an_input_box_is_one_to_answer_by_message():
    reading = weighed("idle", "blocked", "question", "Tabs or spaces?")
    assert (reading.state, reading.question) == ("idle", "Tabs or spaces?")


@pytest.mark.parametrize(("screen", "status"), [("busy", ["idle"]), ("idle", ["blocked", "question", "So?"])])
def test_a_status_that_is_brand_new_lets_no_message_in(screen, status):
    assert weighed(screen, *status, settled=False).state == "working"


@pytest.mark.parametrize(
    ("text", "cursor", "visible", "read", "unread"),
    [
        ("Files to change:", (16, 0), True, "prompt", "working"),
        ("Zweig →", (8, 0), True, "prompt", "working"),
        ("Welcher Zweig?", (0, 1), True, "prompt", "working"),
        ("Zweig →", (8, 0), False, "working", "working"),
        ("Es wird gebaut", (0, 1), True, "working", "working"),
        ("Go on? [y/n]", (13, 0), True, "prompt", "prompt"),
        ("Password:", (10, 0), True, "prompt", "prompt"),
        (SCREENS["busy"], (2, 3), True, "working", "working"),
    ],
)
def test_what_reading_the_terminal_makes_of_a_line(text, cursor, visible, read, unread):
    screen = Screen(text + "\n" * 9, "", cursor, visible)
    reading = read_screen(GENERIC, screen)
    line = open_line(reading, screen)
    for waits, state in ((True, read), (False, unread)):
        assert (with_input_wait(GENERIC, reading, line, waits=waits) if line else reading).state == state


def test_a_secret_that_is_cut_short_in_a_message_is_still_masked():
    (secrets := Secrets()).learn({"API_TOKEN": (token := "tk9Zq27LmX4vB8nR5wYc1HdF6sJ3")})
    words = in_its_words(ProgramStatus("blocked", "permission", f"{'x' * 175} {token}"))
    assert token[:20] in words and token[:6] not in secrets.mask(words)
