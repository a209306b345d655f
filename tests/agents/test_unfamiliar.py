"""Styles that no profile was written for: how they are read, answered and judged over time."""

import pytest

from wavedeck.supervisor.agents.health import Health
from wavedeck.supervisor.agents.screen.keystrokes import Keys, keys_for
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.errors import Refusal

from .captures import AGENTS, PROFILES, misread, recorded, screen_of
from .test_health import LIMITS, watch
from .test_screen import RULE, boxed, read

GENERIC = PROFILES["generic"]
ENTER = ("Enter",)


def typed(text):
    return Keys((), text, ENTER)


def printed(text, agent="generic"):
    """With the cursor where printing the text leaves it."""
    *above, last = text.split("\n")
    return read(text, agent, cursor=(len(last), len(above)), cursor_visible=True)


def listed(*options, sign="Choice: "):
    lines = [f"  {number}) {option}" for number, option in enumerate(options, 1)]
    return printed("\n".join(["Run rm -r build?", *lines, sign]))


@pytest.mark.parametrize(
    ("text", "approve", "reject"),
    [
        ("Run it? [y/n]\n", typed("y"), typed("n")),
        ("Run it? [y/n] > ", typed("y"), typed("n")),
        ("Run it? [y/n]\n> ", typed("y"), typed("n")),
        ("Run it? Use 't' to trust it. [y/n/t]:\n\n> ", typed("y"), typed("n")),
        ("Run it? y/n ", typed("y"), typed("n")),
        ("Run it? (yes/no) ", typed("yes"), typed("no")),
        ("Run it?\n  1) Yes\n  2) Yes, always\n  3) No\n> ", typed("1"), typed("3")),
        ("Run it?\n[1] Approve\n[2] Skip\nSelect [1-2]: ", typed("1"), typed("2")),
        ("Run it?\n  [a] Always  [y] Yes  [n] No", typed("y"), typed("n")),
        ("Run it?\n  (a) allow\n  (d) deny\n> ", typed("a"), typed("d")),
        ("Run it?\n1. Yes\n2. No\n", Keys(("1", "Enter")), Keys(("2", "Enter"))),
        ("Run it?\n\n❯ Yes\n  No\n", Keys(ENTER), Keys(("Down", "Enter"))),
        ("Run it?\n  Yes\n> No", Keys(("Up", "Enter")), Keys(ENTER)),
        ("Run it?\n▸ 1. Yes\n  2. No\n", Keys(ENTER), Keys(("Down", "Enter"))),
        ("◆  Run it?\n│  ● Allow\n│  ○ Deny\n└", Keys(ENTER), Keys(("Down", "Enter"))),
        ("◆  Run it?\n│  ○ Yes / ● No\n└", Keys(("Left", "Enter")), Keys(ENTER)),
        ("Permission needed\n[ Allow ]  [ Deny ]", Keys(ENTER), Keys(("Escape",))),
    ],
)
def test_a_permission(text, approve, reject):
    reading = printed(text)
    assert (reading.state, reading.dialog.kind, reading.box) == ("prompt", "permission", False)
    assert [keys_for(GENERIC, reading, choice) for choice in ("approve", "reject")] == [approve, reject]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_plain_yes_or_no_is_seen_under_any_profile(agent):
    assert printed("Allow rm -r build? [y/n] ", agent).state == "prompt"


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Run it?\n❯ 1. Yes\n  2. No\nRunning the command\n", "working"),
        ("Run it?\n❯ 1. Yes\n  2. No\n\nEsc to cancel\n", "prompt"),
        ("● 1. Read the code\n  2. Write the test\n\n⠋ Thinking (3s)", "working"),
        ("Run it?\n● 1. Yes\n  2. No\n\n⠋ Waiting for user confirmation", "prompt"),
        ("Run it? [y/n]\n> y\n", "working"),
        ("Run it? [y/n]\n> y\n> ", "idle"),
        ("Next:\n1. Run the tests\n2. Don't push yet\n> ", "idle"),
        ("> fix it\n\nI will do the following:", "working"),
        ("Working... (2s)\n> ", "idle"),
        ("Done.\n[agent]> ", "idle"),
        (f"{RULE}\nResults\n{RULE}\nReading the code\n", "working"),
        ("Run it?\n[y] Yes  [n] No\n\nRunning the command\n", "working"),
        ("Run it?\n[y] Yes  [n] No\n\n⠋ Running the command", "working"),
        ("Run it? (y/n)\n\n  ", "prompt"),
        ("Run it? (y/n)\n\n", "working"),
        (boxed(f"╭{RULE}╮\n│ Run it?\n│ ❯ 1. Yes\n│   2. No\n╰{RULE}╯\nThat is how it looks."), "idle"),
        ("Done.\nmy-agent (main)> ", "idle"),
        (f"Done.\n╭{RULE}╮\n│ ● ▋Ask anything │\n╰{RULE}╯\n  ~/shop", "idle"),
        (f"Done.\n╭{RULE}╮\n│      │\n╰{RULE}╯\n  ~/shop", "idle"),
        (boxed("Thinking... (12s)"), "working"),
        (boxed("● Looking", footer="esc to cancel"), "working"),
        (boxed("● Done.", footer="⣿⣿⣀⣀ 40% context"), "idle"),
        ("You've hit your usage limit. Try again in 5 minutes.\n> ", "limited"),
        ("> do it\nERROR: 429 Too Many Requests\n> ", "limited"),
        ("Error: tests/test_quota.py failed\n> ", "idle"),
        ("Error: src/quota.py is missing\n> ", "error"),
        (boxed("Error responses now return 429 when over quota."), "idle"),
    ],
)
def test_the_state(text, state):
    assert printed(text).state == state


def test_programs_with_no_profile():
    wrong = [(one["program"], one["scene"]) for one in recorded("unfamiliar") if misread(GENERIC, one)]
    assert wrong == [
        ("Crush 0.46.1", "failed request"),
        ("pi 0.73.1", "rate limit"),
        ("gptme 0.35.1", "failed request"),
        ("gptme 0.35.1", "refused key"),
    ]


def test_their_permissions_show_the_command_and_are_approved_once():
    keys = dict.fromkeys(["Cline CLI 3.0.76", "gptme 0.35.1", "Open Interpreter 0.4.3"], typed("y"))
    keys["Mistral Vibe 3.0.2"] = Keys(("1", "Enter"))
    for capture in [one for one in recorded("unfamiliar") if one["scene"] == "permission"]:
        reading = read_screen(GENERIC, screen_of(capture))
        assert "open('approved', 'w')" in reading.dialog.text
        assert keys_for(GENERIC, reading, "approve") == keys.get(capture["program"], Keys(ENTER))


@pytest.mark.parametrize("question", ["Run it? [y/n] ", "Run it? ", "[y] Yes  [n] No", "❯ Yes\n  No"])
def test_a_command_between_rules_is_no_input_box(question):
    assert read(f"It wants to run this. May it?\n{RULE}\nrm -r build\n{RULE}\n{question}").state == "prompt"


def test_a_dialog_quoted_over_an_input_box_that_is_not_recognised_is_no_dialog():
    assert read(f"Run it?\n❯ 1. Yes\n  2. No\nenter to confirm\n{RULE}\n λ\n  ⌁\n{RULE}").state == "working"


def test_a_sign_on_a_line_of_its_own_takes_a_message():
    assert printed("> \n").box
    assert printed("> \nhalf a thought").draft == "half a thought"
    assert printed("> \na whole thought\n").state == "working"


def test_a_question_with_a_list_in_an_answer_is_no_dialog_but_is_passed_on():
    reading = printed("Which one?\n1. SQLite\n2. Postgres\n> ")
    assert (reading.state, reading.question) == ("idle", "Which one? 1. SQLite 2. Postgres")


@pytest.mark.parametrize(
    ("choice", "options"),
    [
        ("approve", ["Yes, for this directory", "Yes, just once", "No"]),
        ("approve", ["Yes (don't ask next time)", "Yes", "No"]),
        ("approve", ["Yes, henceforth", "Yes", "No"]),
        ("reject", ["Don't ask again", "Deny", "Allow once"]),
        ("reject", ["Deny always", "Deny", "Allow"]),
    ],
)
def test_the_narrowest_option_is_chosen(choice, options):
    assert keys_for(GENERIC, listed(*options), choice) == typed("2")


@pytest.mark.parametrize("options", [("Always allow", "No"), ("Left", "Right")])
def test_a_number_that_is_not_offered_is_not_typed(options):
    with pytest.raises(Refusal, match="not one of"):
        keys_for(GENERIC, listed(*options), "answer", "7")


@pytest.mark.parametrize("style", ["Run: {}\n\nAllow? [y/n] ", "{}\n\nRisky.\nAllow? [y/n]\n> "])
def test_a_command_above_its_question_is_part_of_the_dialog(style):
    first, second = (printed(style.format(command)).dialog for command in ("sleep 5s", "sleep 500s"))
    assert "sleep 5s" in first.text
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize(
    "clock", ["Agent ({}s elapsed)", "Denying in {} seconds", "12:00:0{}", "Agent · 1m {}s"]
)
def test_a_clock_is_no_part_of_a_fingerprint(clock):
    first, later = (read(f"{clock.format(second)}\nRun it?\n❯ 1. Yes\n  2. No").dialog for second in (1, 2))
    assert first.fingerprint == later.fingerprint


@pytest.mark.parametrize(
    ("text", "state"), [("Not logged in. Please run /login", "error"), ("Credit balance too low", "limited")]
)
def test_what_only_a_person_can_mend_is_a_prompt_at_once(text, state):
    health, reading = Health(LIMITS, 0), printed(f"{text}\n> ")
    health.saw(reading, 0)
    assert (reading.state, health.status(0).state, health.status(0).dialog.kind) == (
        state,
        "prompt",
        "login",
    )


def test_a_question_that_was_answered_with_a_bare_enter_is_over():
    screens = [printed("Go on? [Y/n] "), *[printed("Go on? [Y/n] \n")] * 2]
    assert watch(Health(LIMITS, 0), range(3), screens.__getitem__) == ["prompt", "working", "working"]


def test_an_agent_whose_transcript_keeps_changing_is_working_though_its_box_is_up():
    states = watch(Health(LIMITS, 0), range(9), lambda second: printed(f"Edited f{min(second, 5)}.txt\n\n> "))
    assert states == ["idle"] * 2 + ["working"] * 5 + ["idle"] * 2
    assert set(watch(Health(LIMITS, 0), range(9), lambda second: printed(f"Up for {second}s\n> "))) == {
        "idle"
    }


@pytest.mark.parametrize(
    "spinner", ["Working… {} seconds", "Working (elapsed {} sec)", "Waiting for model ({})"]
)
def test_a_counter_is_no_progress(spinner):
    assert watch(Health(LIMITS, 0), range(42), lambda second: printed(spinner.format(second)))[-1] == "stuck"
