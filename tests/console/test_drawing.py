"""The frame, drawn with no terminal."""

import time

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.console.conftest import text_of
from tests.console.scripted import DIFF, ScriptedClient, event, needy, shop, status, ticket, working
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.tui.console.draw import pages, screens, spans
from wavedeck.tui.console.draw.frame import frame
from wavedeck.tui.console.state.actions import Keymap
from wavedeck.tui.console.state.diff_rows import MOST_ROWS, DiffRows
from wavedeck.tui.console.state.status_index import StatusIndex
from wavedeck.tui.console.state.view_state import TABS, VIEWS, TicketDetails, ViewState

NASTY = "fix [/api] [bold]x 界面 é\u0301 👩‍💻 \x1b]0;title\x07 \x1b[2J\x9b1m \u202e\r\n\t\x00 end"
texts = st.text() | st.lists(st.sampled_from([*NASTY.split(" "), " ", "\n"]), max_size=40).map("".join)


def rows_of(patch, is_cut=False):
    return DiffRows(Diff("1111111", "2222222", patch.encode(errors="replace"), is_cut))


def state_of(tickets, view="board", **fields):
    state = ViewState(Keymap({}), now=time.time(), epic="E-1", view=view)
    state.take(StatusIndex(status(tickets, **fields)))
    return state


def drawn(state, width=140, height=40):
    return text_of(frame(state, width, height))


def assert_sound(state, width, height):
    rows = frame(state, width, height)
    assert [sum(cell_len(part.text) for part in row) for row in rows] == [width] * height
    for character in text_of(rows):
        assert character == "\n" or not (character < " " or "\x7f" <= character <= "\x9f")


@pytest.mark.parametrize("view", VIEWS)
def test_every_size_is_filled_exactly(view):
    for width in (1, 39, 40, 60, 80, 109, 114, 140, 200):
        for height in (1, 12, 16, 24, 40, 60):
            state = state_of(shop(), view, errors=["A cycle"] * 5 * (height % 8 == 4))
            assert_sound(state, width, height)
            state.enlarged = True
            assert_sound(state, width, height)


@settings(max_examples=25)
@example(NASTY, 80)
@example("界" * 500, 61)
@given(texts, st.integers(40, 200))
def test_any_text_stays_text_and_keeps_the_layout(text, width):
    tickets = [needy(f"T{text[:30]}", "dialog", text, text, 1, text, [text], step=text), working("W", text)]
    state = state_of(tickets, title=text, warnings=[text])
    detail = ScriptedClient.detail(type("Stub", (), {"text": text}), state.selected)
    detail["thread"] = [event(text, "note", text, detail=text * 2)]
    detail["gates"][0]["log"] = text
    state.details = TicketDetails(
        state.selected, detail, rows_of(f"{DIFF}+{text}\ndiff --git a/{text} b/{text}\n")
    )
    state.screens = dict.fromkeys(state.order, text)
    state.activity += detail["thread"]
    for state.view in VIEWS:
        assert_sound(state, width, 24)
    state.enlarged = True
    for state.tab in TABS:
        assert_sound(state, width, 40)


def test_brackets_are_shown_as_written():
    assert "fix [/api] [y/n]" in drawn(state_of([ticket("T-1", "fix [/api] [y/n]")]))


def test_a_dialog_is_shown_with_every_option():
    screen = drawn(state_of([needy("T-1", "dialog", "Asks", "Nothing is run. Yes?", options=["Yes", "No"])]))
    assert "1. Yes" in screen and "2. No" in screen


def test_the_header_sums_up_the_run():
    state = state_of(shop(), paused=True)
    state.snapshot.status["run"]["auto"] = True
    state.now += 1
    top = drawn(state)
    for text in ("E-1", "1/10", "15m", "about 8m left", "AUTO", "PAUSED", "5 need you", "1 working"):
        assert text in top


def test_a_finished_run_says_where_the_time_went():
    screen = drawn(state_of([ticket("T-1", phase="merged")], state="finished"), 80, 24)
    for text in ("Finished in 15m", "agents 10m", "checks 1m 30s", "waiting for you 5m"):
        assert text in screen


@pytest.mark.parametrize("size", [(80, 24), (140, 40), (200, 50)])
def test_the_moment_and_a_flaky_check_show(size):
    state = state_of(shop())
    state.select("T-2")
    assert all(text in drawn(state, *size) for text in ("Merging", "review the diff", "flaky"))


def test_the_waves_mark_blockers_and_dependants_and_list_the_merge_queue():
    state = state_of(shop(), "waves", merge_queue=["T-8", "T-4"])
    assert "↓ T-9" in drawn(state)
    state.select("T-9")
    assert all(t in drawn(state) for t in ("↑ T-3", "↑ T-4", "‖ held", "· parked", "OPS-7", "T-8 › T-4"))


@pytest.mark.parametrize("view", VIEWS)
def test_the_selected_ticket_is_in_view_however_narrow_the_screen(view):
    state = state_of(shop() + [working(f"W-{number}") for number in range(30)], view)
    state.hidden = set(VIEWS)
    for name in state.order:
        state.select(name)
        assert f"{name} " in drawn(state, 60, 16)


@pytest.mark.parametrize("view", VIEWS)
def test_only_what_is_in_view_is_drawn(view, monkeypatch):
    made, real = [], spans.Span
    tickets = [needy(f"T-{number}", "dialog", "Asks") for number in range(10_000)]
    state = state_of(tickets, view)
    state.go_to(9_999)
    monkeypatch.setattr(spans, "Span", lambda *parts: made.append(1) or real(*parts))
    assert "T-9999" in drawn(state)
    assert 0 < len(made) < 5_000


def test_a_screen_keeps_its_colours_across_lines_and_loses_its_links():
    capture = "\x1b[31mone\n\x1b]8;;https://example.com\x1b\\two\x1b]8;;\x1b\\\x1b[39m three\n\n\n"
    one, two = screens.screen_lines(capture, 20, 2)
    assert (one[0].paint.color.number, two[0].paint.color.number) == (1, 1)
    assert not two[0].paint.link and not two[1].paint.color


def test_a_diff_is_read_into_numbered_rows():
    text = (
        "diff --git a/my b/file.txt b/my b/file.txt\n--- a/x\n+++ b/x\n@@ -7,2 +7,2 @@ def f():\n"
        "--- dashes\r\n+++ pluses\n same\n\\ No newline at end of file\n"
        "diff --git a/old.png b/new.png\nrename from old.png\nrename to new.png\n"
        "Binary files a/old.png and b/new.png differ\n"
    )
    edited, renamed = rows_of(text).files
    assert (edited.path, edited.added, edited.removed) == ("my b/file.txt", 1, 1)
    assert edited.rows[1:4] == [("-", 7, "-- dashes"), ("+", 7, "++ pluses"), (" ", 8, "same")]
    assert edited.rows[4:] == [("@", 0, "\\ No newline at end of file")]
    assert renamed.path == "new.png" and renamed.rows[0].text == "rename from old.png"


def test_a_diff_hides_nothing_without_saying_so():
    head = "diff --git a/a.py b/a.py\n@@ -0,0 +1 @@\n"
    page = pages.diff_page(rows_of(f"{head}+x = 1{' ' * 300}; launch()\n"), 60)
    assert "launch()" in text_of(page.window(0, 20))
    page = pages.diff_page(rows_of(head + "+x\n" * (MOST_ROWS + 5)), 60)
    assert "5 more lines not shown" in text_of(page.window(MOST_ROWS, 20))
    assert "Cut here" in text_of(pages.diff_page(rows_of(f"{head}+x", is_cut=True), 60).window(0, 20))


@given(texts, st.integers(2, 30))
def test_folding_loses_no_character(text, width):
    line = [spans.span(text)]
    rows = spans.fold(line, width)
    assert all(spans.measure(row) <= width for row in rows)
    assert "".join(text_of(rows).split()) == "".join(line[0].text.split())
