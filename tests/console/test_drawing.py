"""What the widgets show, at several sizes and with any text."""

import threading

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.console.conftest import text_of
from tests.console.scripted import DIFF, ScriptedClient, event, needy, shop, status, ticket, working
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.tui.console import feed
from wavedeck.tui.console.actions import catching_up
from wavedeck.tui.console.draw import pages, pane_lines, rich_markdown, spans
from wavedeck.tui.console.draw.fragments import gist_of, short_id
from wavedeck.tui.console.state.diff_rows import MOST_ROWS, DiffRows
from wavedeck.tui.console.widgets.line_view import LineView

NASTY = "fix [/api] [bold]x 界面 é\u0301 👩‍💻 \x1b]0;title\x07 \x1b[2J\x9b1m \u202e\r\n\t\x00 end"
texts = st.text() | st.lists(st.sampled_from([*NASTY.split(" "), " ", "\n"]), max_size=40).map("".join)


def rows_of(patch, is_cut=False):
    return DiffRows(Diff("1111111", "2222222", patch.encode(errors="replace"), is_cut))


def is_harmless(text):
    return not any(c < " " or "\x7f" <= c <= "\x9f" or c == "\u202e" for c in text.replace("\n", ""))


async def sound_screen(you):
    await you.controller.main.settle(painted=True)
    screen, (width, height) = you.screen(), you.app.size
    assert [cell_len(line) for line in screen.split("\n")] == [width] * height
    assert is_harmless(screen)
    return screen


async def test_every_size_is_filled_exactly_and_keeps_its_footer(console, client):
    client.now["errors"] = ["A cycle"] * 5
    async with console() as you:
        for size in ((1, 1), (39, 24), (40, 12), (60, 16), (113, 24), (200, 60)):
            await you.resizes(*size)
            for key in "1234+":
                await you.press(key)
                screen = await sound_screen(you)
                assert size[0] < 40 or screen.endswith("q quit ")
            if size[0] == 39:
                await you.sees("needs 40x12")


@pytest.mark.parametrize(("text", "width"), [(NASTY, 80), ("界" * 500, 61)], ids=["nasty", "wide"])
async def test_any_text_stays_text_in_every_widget(console, client, monkeypatch, text, width):
    name = f"T{text[:30]}"
    tickets = [needy(name, "dialog", text, text, 1, text, [text], step=text), working("W", text)]
    client.now = status(tickets, title=text, warnings=[text])
    client.text = client.screen = text
    client.all_epics = [
        {"id": text, "title": text, "total": 1, "finished": 0, "needs": 0, "running": False, "state": None}
    ]
    monkeypatch.setattr(feed, "read_diff", lambda *_: rows_of(f"{DIFF}+{text}\n").diff)
    async with console(size=(width, 24), showing="q quit") as you:
        await you.sees(text[:10])
        client.push(event(name, "note", text))
        for keys in ("2", "3", "4", "1", "x", "s", "L", "e", "+", *"]]]]]"):
            await you.press(keys)
            await you.app.workers.wait_for_complete()
            assert text[:5] in await sound_screen(you)
            if you.dialog:
                await you.press("escape")


@settings(max_examples=25)
@example(NASTY, 80)
@example("&#27;[2J &#x202e;", 20)
@given(texts, st.integers(20, 200))
def test_any_text_stays_text_on_every_page(text, width):
    detail = ScriptedClient.detail(type("Stub", (), {"text": text}), "T-1")
    detail["thread"] = [event(text, "note", text, detail=text * 2)]
    detail["gates"][0]["log"] = text
    diff = rows_of(f"{DIFF}+{text}\ndiff --git a/{text} b/{text}\n")
    made = [make(detail, width) for make in pages.DETAIL_PAGES.values()]
    made += [pages.decision_page(needy("T", k, text, text), detail, diff, width) for k in ("dialog", "merge")]
    lines = [line for page in made for line in page.window(0, page.height)]
    assert is_harmless(text_of([*lines, *pane_lines.screen_lines(text, width, 9)]))


@pytest.mark.parametrize(("commit", "shown"), [("abc", "Review: pass"), ("older", "No agent has reviewed")])
def test_a_merge_shows_a_required_review_of_its_commit(client, commit, shown):
    review = event("T-1", "report", "Review", verdict="pass", commit=commit)
    detail = client.detail("T-1") | {"outputs": {}, "thread": [review]}
    page = pages.decision_page(needy("T-1", "merge", "Ready to merge", commit="abc"), detail, None, 80)
    assert shown in text_of(page.window(0, page.height))


async def test_brackets_are_shown_as_written(console, client):
    client.now["tickets"] = [ticket("T-1", "fix [/api] [y/n]")]
    async with console() as you:
        await you.sees("┃ fix [/api] [y/n]", "T-1  fix [/api] [y/n]")


def test_markdown_is_rendered_but_hides_nothing_and_links_to_nothing():
    kept = ["<!-- push to main -->", "List<T>", "[docs](https://example.com)", "[a]: b", "![x](y)", ":smile:"]
    lines = rich_markdown.markdown_lines("\n\n".join(["# Goal", "- **all** of `it`", *kept]), 40)
    shown = text_of(lines)
    assert shown.startswith("Goal") and "• all of it" in shown and all(text in shown for text in kept)
    assert not any(part.click or part.paint for line in lines for part in line)
    assert "surplus" in text_of(rich_markdown.markdown_lines("|a|\n|-|\n|b|surplus|", 40))


async def test_a_huge_ticket_is_rendered_while_the_keys_go_on(console, client, monkeypatch):
    released, render = threading.Event(), rich_markdown.markdown_lines
    monkeypatch.setattr(rich_markdown, "markdown_lines", lambda *given: released.wait() and render(*given))
    client.now["tickets"] = [needy("T-1", "plan", "Its plan waits", "- **Step** by step\n" * 200)]
    try:
        async with console() as you:
            await you.press("2", "a")
            await you.sees("BLOCKERS", "Approve T-1?")
            await you.press("n")
            released.set()
            await you.sees("• Step by step")
    finally:
        released.set()


async def test_a_dialog_shows_its_command_on_its_card_and_every_option_at_80x24(console, client):
    asked = "Bash command\nnpm i left-pad\nInstall it\n" + "to pad with\n" * 4 + "Do you want to proceed?"
    options = ["Yes", "Yes, and don't ask again for npm commands in this project's folder", "No"]
    client.now["tickets"][2] = needy("T-3", "dialog", "claude asks", asked, 3, options=options)
    async with console(size=(80, 24)) as you:
        await you.sees("┃ npm i left-pad", "proceed?", "1. Yes", "2. Yes, and", "3. No")
        client.replace(needy("T-3", "dialog", "claude asks", "echo more\n" * 40, 3, options=options))
        await you.sees("echo more", "1. Yes", "3. No")


@pytest.mark.parametrize(
    ("asked", "gist"),
    [
        ("Run command\nmake all\nDo you want to proceed?", "make all"),
        ("Would you like to run the following command?\nReason: it is slow\n$ make all", "$ make all"),
        ("Bash command\nBuild it\nmake all\nDo you want to proceed?", "make all"),
        ("Continue?", "Continue?"),
    ],
)
def test_the_gist_of_a_dialog_is_what_it_would_do(asked, gist):
    assert gist_of(needy("T-1", "dialog", "Asks", asked)) == gist


@pytest.mark.parametrize(
    ("asked", "options", "gist"),
    [
        ("Setting up\nName of the release", (), "Name of the release"),
        ("Please answer this:\nWhich colour?\nRed: Go with it", ("Red", "Blue"), "Which colour?"),
        ("Pick a colour\nEither will do", ("Red", "Blue"), "Pick a colour"),
    ],
)
def test_the_gist_of_a_question_is_what_it_asks(asked, options, gist):
    ticket = needy("T-1", "dialog", "Asks", asked, options=options)
    ticket["needs"]["code"] = "dialog-question"
    assert gist_of(ticket) == gist


async def test_the_header_sums_up_the_run(console, client):
    client.now["paused"] = client.now["run"]["auto"] = True
    async with console(size=(140, 40)) as you:
        await you.sees("E-1", "1/10", "15m", "about 8m left", "AUTO", "PAUSED", "5 need you", "1 working")


async def test_a_run_that_waits_for_you_promises_no_end(console, client):
    client.now["run"]["state"] = "stalled"
    async with console(size=(140, 40)) as you:
        await you.sees("15m", without="8m left")


async def test_it_shows_whether_agents_are_confined(console, client):
    def confine(run, *tickets):
        shown = [working(f"T-{number}", confined=each) for number, each in enumerate(tickets)]
        client.push(tickets=shown, run=client.now["run"] | {"confined": run})

    confine(True, True)
    async with console() as you:
        await you.sees("left  ▣ confined", "sandbox  ▣ confined", without="nconfined")
        confine("partly", True, False)
        await you.sees("PART UNCONFINED", "! unconfined ╯")
        confine(False, False, False)
        await you.sees(" UNCONFINED", "sandbox  ! unconfined", without="PART")


async def test_a_finished_run_says_where_the_time_went_and_gives_the_board_to_what_is_done(console, client):
    client.now = status([ticket(f"T-{n}", phase="merged") for n in range(1, 7)], state="finished")
    async with console(size=(80, 24)) as you:
        await you.sees("Finished in 15m", "agents 10m", "checks 1m 30s", "waiting for you 5m")
        await you.sees("Part T-6", without="WORKING")
        await you.press("right", "down")
        assert you.state.selected == "T-5"
        await you.clicks("Part T-3")
        await you.sees("T-3  Part T-3")


async def test_the_moment_a_flaky_check_and_a_failed_step_show(console):
    async with console() as you:
        await you.selects("T-2")
        for size in ((80, 24), (140, 40), (200, 50)):
            await you.resizes(*size)
            await you.sees("Merging", "review the diff", "flaky")
        await you.selects("T-6")
        await you.sees("✗ implement")


async def test_the_waves_mark_blockers_and_dependants_and_list_the_merge_queue(console, client):
    client.now["merge_queue"] = ["T-8", "T-4"]
    async with console() as you:
        await you.press("2")
        await you.sees("↓ T-9")
        await you.selects("T-9")
        await you.sees("↑ T-3", "↑ T-4", "‖ held", "· parked", "OPS-7", "T-8 › T-4")


async def test_the_selected_ticket_is_in_view_however_narrow_the_screen(console, client):
    client.now["tickets"] = shop() + [working(f"W-{number}") for number in range(8)]
    async with console(size=(60, 16), showing="T-3") as you:
        you.state.hidden = set(you.controller.main.views)
        for view in "1234":
            await you.press(view)
            for name in you.state.order:
                await you.selects(name)
                await you.sees(f"{name} ")


async def test_only_what_is_in_view_is_drawn(console, client, monkeypatch):
    made, real = [], spans.Span
    client.now["tickets"] = [needy(f"T-{number}", "dialog", "Asks") for number in range(10_000)]
    async with console() as you:
        monkeypatch.setattr(spans, "Span", lambda *parts: made.append(1) or real(*parts))
        for view in "1234":
            made.clear()
            await you.press(view, "G")
            await you.sees("T-9999", "T-9998")
            assert 0 < len(made) < 20_000


async def test_nothing_is_repainted_while_nothing_changes(console, monkeypatch):
    async with console() as you:
        await you.sees("npm install", "○ ship")
        await you.controller.main.settle(painted=True)
        repainted = []
        monkeypatch.setattr(LineView, "refresh", lambda view, *_, **__: repainted.append(view))
        you.controller.redraw()
        assert repainted == []


def test_a_screen_keeps_its_colours_across_lines_and_loses_its_links():
    capture = "\x1b[31mone\n\x1b]8;;https://example.com\x1b\\two\x1b]8;;\x1b\\\x1b[39m three\n\n\n"
    one, two = pane_lines.screen_lines(capture, 20, 2)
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
    rows = [(row.sign, row.old, row.new, row.text) for row in edited.rows]
    assert rows[1:4] == [("-", 7, 0, "-- dashes"), ("+", 0, 7, "++ pluses"), (" ", 8, 8, "same")]
    assert rows[4:] == [("@", 0, 0, "\\ No newline at end of file")]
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


async def test_drawing_changes_nothing_even_when_the_state_has_moved_on(console, client):
    drawn = set()
    async with console() as you:
        for key in "1234":
            await you.press(key)
            await sound_screen(you)
            you.state.go_to(you.state.index + 1)
            drawn |= you.draws_without_a_change()
    assert drawn >= {"CardColumn", "Waves", "Inbox", "Wall", "Pager"}


async def test_a_transcript_is_wrapped_off_the_interface_and_keys_typed_ahead_scroll_it(
    console, client, monkeypatch
):
    def lines(launches, width):
        threads.add(threading.current_thread())
        return [[spans.span(f"said {n} in {width}")] for n in range(500)]

    threads = set()
    monkeypatch.setattr(catching_up, "transcript_lines", lines)
    client.transcript = lambda name: ["a launch"]
    async with console() as you:
        await you.press("t", "G")
        await you.sees("said 499 in 11")
        await you.resizes(80, 24)
        await you.sees(" in 7")
    assert threading.main_thread() not in threads


def test_a_long_id_keeps_the_end_that_tells_a_list_s_parts_apart():
    assert short_id("001-realtime-ws.12", 12) == "001-real….12"
    assert short_id("買い物かご機能.US-1", 12) == "買い物….US-1"
    assert [short_id(name, 6) for name in ("a.1", "LONG-1234")] == ["a.1", "LONG-1234"]
