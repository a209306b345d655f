import io

from wavedeck.tui.cli.event_lines import DETAIL_LINES, choices, event_rows, is_news
from wavedeck.tui.cli.output import Printer, wrapped


def shown(**fields):
    out = Printer(io.StringIO())
    event = {"time": 0, "ticket": "T-1", "type": "need", "kind": "dialog", "command": "type this", **fields}
    out.lines(event_rows(out, event, 3))
    return [line[25:] for line in out.stream.getvalue().splitlines()]


def test_a_command_is_shown_with_its_line_breaks():
    lines = shown(
        lead="claude asks",
        text="claude asks: echo hello rm -rf \x1b[8mbuild",
        detail="echo hello\nrm -rf \x1b[8mbuild",
    )
    assert lines == ["claude asks:", "│ echo hello", "│ rm -rf build", "type this"]


def test_a_detail_is_left_out_only_if_the_text_quotes_all_of_it():
    assert shown(lead="Asks", text="Asks: rm a", detail="rm a") == ["Asks: rm a", "type this"]
    assert shown(lead="Asks", text="Asks: rm…", detail="rm a") == ["Asks:", "│ rm a", "type this"]
    assert shown(text="Checks failed", detail="failed") == ["Checks failed", "│ failed", "type this"]


def test_a_question_of_several_lines_is_shown_once():
    assert shown(lead="", text="Which? Say why.", detail="Which?\nSay why.")[:-1] == ["Which?", "│ Say why."]


def test_a_hold_is_news_by_its_code_and_not_by_its_wording():
    assert is_news({"type": "held", "code": "usage-limit", "text": "Waits for T-2"})
    assert not is_news({"type": "held", "code": "blockers", "text": "The usage limit"})


def test_of_a_long_fault_the_end_is_shown_and_of_a_long_plan_the_start():
    detail = "\n".join(map(str, range(DETAIL_LINES + 5)))
    rest = "│ … 5 more lines: wavedeck log T-1"
    assert shown(text="Failed", kind="blocked", detail=detail)[1:3] == [rest, "│ 5"]
    assert shown(text="A plan", kind="plan", detail=detail)[-3:-1] == [f"│ {DETAIL_LINES - 1}", rest]


def test_a_question_shows_its_choices():
    need = {"options": ["SQLite", "Files"], "verb": "answer"}
    assert shown(text="Which?", choices=choices(need)) == ["Which?", "1. SQLite", "2. Files", "type this"]
    assert choices({**need, "verb": "approve"}) == []


def test_wide_characters_wrap_by_their_width():
    assert wrapped("日本語" * 3, 12) == ["日本語日本語", "日本語"]
