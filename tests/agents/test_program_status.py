import base64
import random

import pytest

from wavedeck.supervisor.agents.program_status import MOST_RECORDS, ProgramStatus, StatusRecords


def sequence(body, end="\x1b\\"):
    return f"\x1b]7501;{body}{end}".encode()


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def after(*outputs):
    records = StatusRecords()
    for output in outputs:
        records.feed(sequence(output) if isinstance(output, str) else output)
    return records.current


@pytest.mark.parametrize("end", ["\x07", "\x1b\\"])
def test_keys_come_in_any_order_and_unknown_ones_are_passed_over(end):
    body = f"msg={encoded('Rün it?').rstrip('=')}:junk:new=1: kind = permission :app=x:state=blocked"
    assert after(b"text" + sequence(body, end) + b"more") == ProgramStatus("blocked", "permission", "Rün it?")


@pytest.mark.parametrize(
    "output",
    [
        "?",
        "state=dreaming",
        "kind=auth",
        "state=idle:id=",
        "state=clear:id=a b",
        f"state=idle:title={'x' * 5000}",
        b"\x1b]7501;state=idle\x1b[0m\x07",
        b"\x1b]7501;state=idle\x18\x07",
        b"\x1b]75010;state=idle\x07",
        b"]7501;state=idle\x07",
    ],
)
def test_what_is_no_status_changes_nothing(output):
    assert after("state=working", output) == ProgramStatus("working")
    assert after("state=working", output, "state=done") == ProgramStatus("done")


@pytest.mark.parametrize("message", ["%%%", "A", "/w==", "é"])
def test_a_bad_message_does_not_leave_the_old_state_standing(message):
    assert after("state=working", f"state=error:msg={message}") == ProgramStatus("error")


def test_a_message_holds_no_control_characters():
    words = encoded("a\x1b[2J\nb\x9b")
    assert after(f"state=error:kind=auth:msg={words}") == ProgramStatus("error", "", "a [2J b")


def test_a_blocked_part_blocks_the_whole_until_it_is_cleared_and_a_working_one_does_not():
    said = ["state=blocked:id=startup/trust", "state=idle", "state=working:id=server"]
    assert after(*said).state == "blocked"
    assert after(*said, "state=clear:id=start").state == "blocked"
    for name in ("startup", "startup/trust"):
        assert after(*said, f"state=clear:id={name}").state == "idle"
    assert after(*said, "state=clear") is None


def test_the_oldest_parts_make_room_and_the_whole_is_kept():
    parts = [f"state=done:id=p{number}" for number in range(MOST_RECORDS)]
    assert after("state=working", "state=blocked:id=old", *parts) == ProgramStatus("working")


def test_an_endless_sequence_is_dropped():
    assert after(b"\x1b]7501;state=idle:", *[b"x" * 1000] * 50, b"\x07") is None
    assert after(b"\x1b]7501;state=idle:", *[b"x" * 1000] * 50, "state=done") == ProgramStatus("done")


def test_how_the_output_is_cut_makes_no_difference():
    dice = random.Random(1)
    bodies = [f"state={state}{name}" for state in ("idle", "blocked", "clear") for name in ("", ":id=a")]
    noise = [b"\x1b", b"\x1b]", b"\x1b]7501;", b"\x07", b"\\", b"\x1b[0m", b"\x1b]0;title\x07", b"x" * 2040]
    pieces = [*noise, *(sequence(body, end) for body in bodies for end in ("\x07", "\x1b\\", ""))]
    outcomes = set()
    for _ in range(1500):
        output = b"".join(dice.choices(pieces, k=6))
        places = range(len(output))
        cuts = sorted(dice.sample(places, min(dice.choice([1, 5, 200]), len(output))))
        parts = [output[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert after(*parts) == after(output), parts
        outcomes.add(after(output))
    assert len(outcomes) == 3
