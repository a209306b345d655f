import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.shared import needs_shared
from wavedeck.supervisor.agents.screen.keystrokes import Keys, keys_for, safe_message
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.errors import Refusal

from .captures import AGENTS, PROFILES, reference, scene, screen_of
from .test_screen import boxed, read

GENERIC = PROFILES["generic"]


def menu(*options):
    lines = [f"{'❯' if number == 1 else ' '} {number}. {option}" for number, option in enumerate(options, 1)]
    return read("\n".join(["Well?", *lines]))


@pytest.mark.parametrize(
    ("agent", "approve", "reject"),
    [
        ("claude", Keys(("1",)), Keys(("Escape",))),
        ("codex", Keys(("Enter",)), Keys(("Escape",))),
        ("gemini", Keys(("1",)), Keys(("Escape",))),
        ("opencode", Keys(("Enter",)), Keys(("Escape",))),
        ("aider", Keys((), "y", ("Enter",)), Keys((), "n", ("Enter",))),
    ],
)
def test_a_permission(agent, approve, reject):
    reading = scene(agent, "permission")
    assert [keys_for(PROFILES[agent], reading, choice) for choice in ("approve", "reject")] == [
        approve,
        reject,
    ]


def test_approve_passes_over_options_that_widen():
    reading = menu("Yes, always", "Allow for this session", "Yes, and don't ask again", "Yes", "No")
    assert keys_for(GENERIC, reading, "approve") == Keys(("Down", "Down", "Down", "Enter"))
    with pytest.raises(Refusal, match=r"yes, once.*1\. Allow all"):
        keys_for(GENERIC, menu("Allow all", "No"), "approve")


def test_a_default_that_quits_is_left():
    assert keys_for(PROFILES["claude"], scene("claude", "trust"), "approve") == Keys(("Down", "Enter"))


def test_an_answer_is_a_number_an_option_or_free_text():
    claude, reading = PROFILES["claude"], scene("claude", "question")
    assert (
        keys_for(claude, reading, "answer", "2")
        == keys_for(claude, reading, "answer", "right")
        == Keys(("2",))
    )
    assert keys_for(claude, reading, "answer", "In\nthe \x1b[1mmiddle") == Keys(
        ("Down", "Down"), "In the middle", ("Enter",)
    )
    with pytest.raises(Refusal, match=r"1\. Left; 2\. Right"):
        keys_for(GENERIC, menu("Left", "Right"), "answer", "3")


def test_a_usage_limit_that_is_a_menu_is_closed():
    reading = read("Usage limit reached.\n\n● 1. Keep trying\n  2. Stop")
    assert (reading.state, reading.routine) == ("limited", True)
    assert keys_for(GENERIC, reading, "approve") == Keys(("Down", "Enter"))


@pytest.mark.parametrize("text", ["Password:", boxed("✕ [API Error: 401]"), boxed("◆ Done.")])
def test_nothing_is_typed_into_a_login_or_an_input_box(text):
    with pytest.raises(Refusal):
        keys_for(GENERIC, read(text), "answer", "secret")


@needs_shared
@pytest.mark.parametrize("agent", AGENTS)
def test_approval_chooses_the_option_that_the_reference_labels_choose(agent):
    def option_after(keys, form):
        if digits := [int(key) for key in keys if key.isdigit()]:
            return digits[0] - 1
        return (form.pointer or 0) + keys.count("Down") - keys.count("Up")

    captures = [one for one in reference(agent) if one["kind"] in ("permission", "plan", "trust")]
    for capture in captures:
        reading = read_screen(PROFILES[agent], screen_of(capture))
        if "always-confirm" in capture["file"] or reading.form.shape == "covered":
            with pytest.raises(Refusal):
                keys_for(PROFILES[agent], reading, "approve")
        else:
            keys = keys_for(PROFILES[agent], reading, "approve")
            assert option_after(keys.press, reading.form) == option_after(
                capture["approve_keys"], reading.form
            )
    assert captures


@given(
    st.sampled_from(sorted(PROFILES)), st.text(st.sampled_from("!/@$\\ \n\r\x1b[201~\x03a") | st.characters())
)
def test_a_message_is_only_words(agent, text):
    message = safe_message(PROFILES[agent], text)
    assert message[0].isalnum()
    assert message.endswith(" ")
    assert not {character for character in message if unicodedata.category(character) == "Cc"} - {"\n", "\t"}
    assert PROFILES[agent].multiline or "\n" not in message
