from unittest.mock import Mock, call

import pytest

from wavedeck.tui.cli.commands.one_off import do
from wavedeck.tui.cli.typed_commands import run_typed

SHOWN = {"tickets": [{"id": "T-1", "token": "seen"}]}


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("retry t-1", call.retry("T-1", False, None, None, "seen")),
        ("retry T-1: as before, it's mended", call.retry("T-1", False, None, None, "seen")),
        (
            "wavedeck retry --fresh T-1 --agent codex --model=big",
            call.retry("T-1", True, "codex", "big", "seen"),
        ),
        ("queue T-2 --next", call.act("queue-next", "T-2", "", None)),
        ('hand-in T-1 --output "plan=One: two"', call.hand_in("T-1", {"plan": "One: two"}, "seen")),
        ("drop T-1", call.drop("T-1", "park", "seen", preview=True)),
        ("drop T-1 --yes --dependants keep", call.drop("T-1", "keep", "seen", preview=False)),
        ("retry T-1 --frsh", None),
        ("hand-in T-1 --output 'open", None),
    ],
)
def test_a_typed_order_takes_the_flags_of_its_command(line, made):
    invocation = Mock()
    run_typed(invocation, line, "E-1", SHOWN, Mock())
    assert invocation.client.mock_calls == ([made] if made else [])
    assert invocation.err.text.call_args.args[1] == ("green" if made and line != "drop T-1" else "red")


@pytest.mark.parametrize(
    ("line", "given"),
    [
        ("do add a --yes flag, and don't ask", ("add a --yes flag, and don't ask", False, None, None)),
        ("do : is no separator", (": is no separator", False, None, None)),
        ('do "Mend it" --agent codex --yes', ("Mend it", False, "codex", None)),
        ("do --auto --template chore Mend it", ("Mend it", True, None, "chore")),
    ],
)
def test_a_typed_task_takes_flags_before_its_words_or_after_quotes(line, given):
    invocation = Mock()
    run_typed(invocation, line, "E-1", None, Mock())
    assert [(name, words) for name, words, _ in invocation.client.mock_calls] == [("do", given)]


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("budget 400", call.set_budget("E-1", "400")),
        ("budget 20M tokens", call.set_budget("E-1", "20M tokens")),
        ("wavedeck run T-1 T-2 --budget '4k tokens'", call.set_budget("T-1,T-2", "4k tokens")),
        ("run 'specs/my list' --budget=9", call.set_budget("specs/my list", "9")),
        ("do --budget 3 Mend it", call.do("Mend it", False, None, None, budget="3")),
    ],
)
def test_a_budget_is_typed_alone_or_as_the_command_that_was_shown(line, made):
    invocation = Mock()
    run_typed(invocation, line, "E-1", None, Mock())
    assert invocation.client.mock_calls == [made]


def test_a_task_may_start_with_a_dash():
    given = do.make_context("do", ["- one\n- two", "--agent=a b", "--yes"]).params
    assert (given["words"], given["agent"], given["yes"]) == (("- one\n- two",), "a b", True)
    assert do.make_context("do", ["-v is", "too", "- a b"]).params["words"] == ("-v is", "too", "- a b")
