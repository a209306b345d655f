from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shared import needs_shared
from wavedeck.supervisor.agents.screen.reading import hints_at_dialog, plain_screen, read_parting, read_screen
from wavedeck.supervisor.agents.screen.usage_limits import seconds_left
from wavedeck.supervisor.agents.states import Screen

from .captures import AGENTS, PROFILES, misread, recorded, reference, scene, screen_of

RULE = "─" * 60
MENU = "Run it?\n❯ 1. Yes\n  2. No\n\nenter to confirm · esc to cancel"


def read(text, agent="generic", **more):
    return read_screen(PROFILES[agent], Screen(text, **more))


def boxed(transcript, draft="", footer="? for shortcuts"):
    return f"{transcript}\n\n{RULE}\n> {draft}\n{RULE}\n  {footer}\n"


@pytest.mark.parametrize("agent", AGENTS)
def test_recorded_captures_are_read_rightly_with_and_without_colours(agent):
    captures = recorded(agent)
    captures += [capture | {"text": plain_screen(capture["text"]) + "\n"} for capture in captures]
    assert {capture["state"] for capture in captures} == {"idle", "working", "prompt", "error"}
    assert [wrong for capture in captures if (wrong := misread(PROFILES[agent], capture))] == []


@pytest.mark.parametrize("agent", AGENTS)
def test_a_question_in_plain_words_is_found(agent):
    assert scene(agent, "plain question").question == "Which would you like?"
    assert scene(agent, "quoted dialog").question == ""


@pytest.mark.parametrize("agent", AGENTS)
def test_a_permission_shows_its_command_and_keeps_its_fingerprint_at_any_size(agent):
    captures = [capture for capture in recorded(agent) if capture["scene"] == "permission"]
    dialogs = [read_screen(PROFILES[agent], screen_of(capture)).dialog for capture in captures]
    assert "open('approved', 'w')" in dialogs[0].text
    assert "Tidy the shelves" not in dialogs[0].text
    assert dialogs[0].fingerprint == dialogs[-1].fingerprint
    assert hints_at_dialog(PROFILES[agent], captures[0]["text"].encode())
    assert not hints_at_dialog(PROFILES[agent], "\x1b[2K⠋ Thinking".encode())


@needs_shared
@pytest.mark.parametrize("suffix", [".txt", ".ansi"])
@pytest.mark.parametrize("bare", [False, True])
def test_every_reference_capture_has_its_state(suffix, bare):
    wrong = [
        (agent, capture["file"])
        for agent in [*AGENTS, "generic"]
        for capture in reference(agent, suffix)
        if read_screen(PROFILES[agent], Screen(capture["text"]) if bare else screen_of(capture)).state
        != capture["state"]
    ]
    assert wrong == []


@needs_shared
def test_the_generic_profile_reads_the_known_agents_and_sees_no_false_dialog():
    pairs = [
        (read_screen(PROFILES["generic"], screen_of(capture)).state, capture["state"])
        for agent in AGENTS
        for capture in reference(agent)
    ]
    assert sum(seen == true for seen, true in pairs) / len(pairs) > 0.97
    assert not [true for seen, true in pairs if seen == "prompt" != true]


@pytest.mark.parametrize(
    ("text", "state", "kind"),
    [
        (MENU, "prompt", "permission"),
        (boxed("◆ It asked:\n  " + MENU.replace("\n", "\n  ")), "idle", None),
        ("Pick a database\n  1) SQLite\n  2) Postgres\nChoice:", "prompt", "question"),
        ("Apply the patch?\n› Apply\n  Skip", "prompt", "permission"),
        ("Steps:\n1. Read the code\n2. Change it", "working", None),
        ("Password:", "prompt", "login"),
        ("Continue? [y/N]", "prompt", "permission"),
        ("Continue? [y/N] y\nbuilding", "working", None),
        ("me@box:~/shop$ echo 'open\n>", "prompt", "question"),
        (boxed("◆ Looking\n\n  .. Pondering (3s · esc to cancel)"), "working", None),
        (boxed("◆ It says:\n\n     1 ⠏ Pondering (3s · esc to cancel)"), "idle", None),
        (boxed("✕ [API Error: 500 oops]\n\n  Press Ctrl+Y to retry"), "error", None),
        (boxed("✕ [API Error: 429 Too Many Requests]"), "limited", None),
        (boxed("✕ [API Error: 401 Unauthorized]"), "error", "login"),
        (boxed("✕ [API Error: 500]\n\n> again\n\n◆ Done."), "idle", None),
        (boxed("⠏ Working") + "\nPane is dead (signal 9, Mon Jan  4)", "gone", None),
    ],
)
def test_an_unknown_program_is_read_by_structure(text, state, kind):
    reading = read(text)
    assert (reading.state, reading.dialog and reading.dialog.kind) == (state, kind)


def test_a_shell_is_idle_but_has_no_box():
    reading = read("me@box:~/shop$ ")
    assert (reading.state, reading.box) == ("idle", False)


def test_a_line_that_the_cursor_has_left_waits_for_nothing():
    assert read("Continue? [y/N] y\n\n", cursor=(0, 1)).state == "working"
    assert read("> do it\n\n", cursor=(0, 1)).state == "working"
    assert read("> do it\n\n", cursor=(7, 0)).draft == "do it"


def test_a_faint_suggestion_is_no_draft():
    assert read(boxed("◆ Done.", "\x1b[7mr\x1b[0;2mun the tests\x1b[0m")).draft == ""
    assert read(boxed("◆ Done.", "\x1b[38;5;2mrun the tests\x1b[0m")).draft == "run the tests"


@pytest.mark.parametrize(
    ("line", "column", "draft"),
    [
        ("\x1b[38;5;145mrun it", None, ""),
        ("\x1b[4m\x1b[39mr\x1b[0m\x1b[38;5;145m\x1b[49mun it", 2, ""),
        ("\x1b[7mr\x1b[0;38;2;108;112;134mun it", None, ""),
        ("\x1b[4m\x1b[39mr\x1b[0m\x1b[39m\x1b[49mun it", 2, "run it"),
        ("\x1b[38;5;145mrun it", 8, "run it"),
        ("\x1b[38;5;145mrun it\x1b[7m ", None, "run it"),
        ("\x1b[38;5;145m \x1b[39mrun it", None, "run it"),
        ("\x1b[38;5;252mrun it", None, "run it"),
    ],
)
def test_a_grey_suggestion_with_no_cursor_behind_it_is_no_draft(line, column, draft):
    assert read(boxed("◆ Done.", line), cursor=(column or 0, 3), cursor_visible=bool(column)).draft == draft


def test_a_fingerprint_ignores_the_pointer_but_not_the_words():
    moved = MENU.replace("❯ 1", "  1").replace("  2", "❯ 2")
    assert read(moved).dialog == read(MENU).dialog
    assert read(MENU.replace("it?", "that?")).dialog.fingerprint != read(MENU).dialog.fingerprint


def test_a_command_cannot_pose_as_the_options_or_as_a_routine_dialog():
    posing = " Trust this folder?\n ❯ 1. No, exit\n   2. Yes, I trust this folder\n╌╌╌╌\n"
    reading = read(
        posing + " Do you want to proceed?\n ❯ No\n   Yes\n\n tab to amend · esc to cancel", "claude"
    )
    assert (reading.dialog.kind, reading.dialog.options, reading.routine) == (
        "permission",
        ("No", "Yes"),
        False,
    )


@pytest.mark.parametrize(
    ("path", "routine"), [("src/a.py", True), ("../a.py", False), ("/etc/a", False), (".git/config", False)]
)
def test_aider_may_edit_only_its_worktree_unasked(path, routine):
    assert read(f"Done.\n\n{path}\nCreate new file? (Y)es/(N)o [Yes]:", "aider").routine is routine


@pytest.mark.parametrize("width", range(30, 60))
def test_a_question_may_wrap_at_any_letter(width):
    question = "Add file to the chat? (Y)es/(N)o/(D)on't ask again [Yes]:"
    rows = [question[start : start + width] for start in range(0, len(question), width)]
    reading = read("\n".join(["─" * width, "", "login.py", *rows]), "aider")
    assert (reading.dialog.kind, reading.dialog.options, reading.routine) == (
        "permission",
        ("Yes", "No"),
        True,
    )


def test_masking_hides_spinners_and_clocks_but_not_words():
    first, later = (read(boxed(f"◆ Looking\n\n{line}")) for line in ("⠏ Hmm (3s)", "⠋ Aha (1m 4s)"))
    assert first.masked == later.masked != read(boxed("◆ Looking again\n\n⠏ Hmm (3s)")).masked


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("retrying in 1m 5s", 65),
        ("Please retry after 500 milliseconds.", 0.5),
        ("Try again in 2 hours 30 minutes.", 9000),
        ("resets 3pm", 3659),
        ("try again at 2:30 PM.", 1859),
        ("resets 3pm (UTC)", 7259),
        ("resets at 15:00.", 3659),
        ("resets 4am (UTC)", 15 * 3600 + 59),
        ("resets Jan 7, 10:09pm", 3 * 86400 + 8 * 3600 + 599),
        ("resets Jan 5 at 8am (America/New_York)", 86400 + 59),
        ("try again at Jan 5th, 2027 2:00 PM.", 86400 + 59),
        ("regain access on 2027-01-05 at 13:00 UTC.", 86400 + 59),
        ("Access resets at 6:00 AM PST.", 3659),
        ("resets at 4:30 PM GMT+2", 5459),
        ("resets Wed 2pm", 2 * 86400 + 59),
        ("resets Jan 6", 34 * 3600 + 59),
        ("resets Jan 3, 2pm", None),
        ("resets Feb 31, 2pm", None),
        ("again 3 times", None),
        ("resets 1pm", None),
        ("resets 3pm (Mars/Base)", None),
        ("quota exceeded", None),
    ],
)
def test_the_end_of_a_limit(words, seconds):
    assert (
        seconds_left(words, lambda: datetime(2027, 1, 4, 14, tzinfo=timezone(timedelta(hours=1)))) == seconds
    )


@pytest.mark.parametrize(
    ("agent", "words", "state", "outage"),
    [
        ("claude", "∷ API Error: 529 Overloaded", "error", True),
        ("claude", "❯ Go\n  ⎿  API Error: Unable to connect to API (ENOTFOUND)", "error", True),
        ("claude", "∷ Request timed out", "error", True),
        ("claude", "∷ API Error: 400 timeout must be a number", "error", False),
        ("claude", "∷ Context limit reached · /compact to continue", "error", False),
        ("claude", "❯ Go\n  ⎿  You're out of usage credits", "limited", False),
        ("claude", "● Bash(claude -p hi)\n  ⎿  API Error: 429 usage limit reached", "idle", False),
        ("claude", "● It said: You've hit your limit · resets 4am", "idle", False),
        ("generic", "● Bash(gh pr list)\n  ⎿  API Error: 429 rate limit", "idle", False),
        ("generic", "⠏ Adding a rate limit (3s · esc to cancel)", "working", False),
        ("generic", "✕ [API Error: exception TypeError: fetch failed sending request]", "error", True),
    ],
)
def test_only_an_agents_own_notice_is_a_limit_or_an_outage(agent, words, state, outage):
    reading = read(boxed(words), agent)
    assert (reading.state, reading.outage) == (state, outage)


@needs_shared
def test_every_reference_failure_of_a_provider_is_an_outage():
    for agent in AGENTS:
        for capture in reference(agent):
            reading = read_screen(PROFILES[agent], screen_of(capture))
            is_out = reading.state == "error" and not reading.dialog and reading.rule != "dead pane"
            assert reading.outage == is_out, (agent, capture["file"])


@pytest.mark.parametrize(
    ("output", "failed", "state", "outage"),
    [
        ("Working\nAPI Error: Connection error.\n\n", True, "gone", True),
        ("ERROR: stream disconnected before completion", True, "gone", True),
        ("litellm.InternalServerError: the provider is\noverloaded", False, "gone", True),
        ("Error: 503 from the shop's own server, so I gave up", False, "gone", False),
        ("E   ConnectionRefusedError: [Errno 111] Connection refused", True, "gone", False),
        ("You've hit your limit", True, "limited", False),
        ("FAILED test_gh.py - rate limit exceeded, retry in 2h", True, "gone", False),
        ("error: Disk quota exceeded", True, "gone", False),
    ],
)
def test_the_last_words_of_a_program_that_has_exited(output, failed, state, outage):
    status = read_parting(PROFILES["generic"].screen, output, failed=failed)
    assert (status.state, status.outage) == (state, outage)


PIECES = [
    RULE,
    "▄" * 12,
    "▀" * 12,
    "  ╹▀▀▀",
    "  ┃",
    "❯ ",
    "> x",
    "› 1. Yes",
    " 2. No",
    "",
    "╰──╯",
    "│ ? │",
    ":",
]
PIECES += [
    "enter to select",
    "! Shell awaiting input",
    "Send or clear your",
    "(y/n)",
    "\x1b[2m",
    "\x1b]0;\n\x07",
]


@given(
    st.sampled_from(sorted(PROFILES)), st.lists(st.sampled_from(PIECES) | st.text(max_size=9), max_size=14)
)
def test_any_screen_can_be_read(agent, lines):
    reading = read("\n".join(lines), agent)
    assert not (reading.form and reading.box)
    assert reading.dialog or reading.state != "prompt"
