"""The review screen, over a client that keeps comments as the supervisor does."""

from dataclasses import replace

import pytest
from textual.events import MouseMove, MouseScrollDown

from tests.console.scripted import DIFF, ScriptedClient, event, needy, status
from tests.console.test_drawing import NASTY, rows_of, sound_screen
from tests.support.waiting import eventually
from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.diffs import Diff
from wavedeck.supervisor.service.api.looks import looks_at
from wavedeck.supervisor.service.daemon.commenting import comment_at
from wavedeck.supervisor.service.queries.review_round import _views
from wavedeck.tui.console.actions import review_fetcher
from wavedeck.tui.console.draw.diff_lines import row_lines
from wavedeck.tui.console.widgets.diff_view import DiffView

HEAD = "diff --git a/{0} b/{0}\n"


def ready(commit="c1"):
    return needy("T-4", "merge", "Ready to merge", title="Add up the cart", commit=commit, token=commit)


class ReviewedClient(ScriptedClient):
    def __init__(self, folder):
        super().__init__(folder, [ready()])
        self.project.state.mkdir(parents=True)
        self.patches, self.head, self.since = {("base", "c1"): DIFF}, "c1", None
        self.comments, self.sent, self.is_cut, self.folder = {}, {}, False, None

    def read(self, change):
        if not change:
            return Diff("", "", b"")
        ends = change["old"], change["new"]
        return Diff(*ends, self.patches[ends].encode(), self.is_cut)

    def review(self, name, to_ship=False):
        change = {"old": "base", "new": self.head if to_ship else self.folder or self.head}
        lists = {"comments": _views(self.comments), "sent": _views(self.sent)}
        return {
            "ticket": name,
            "change": change,
            "since": self.since,
            "has_later_work": bool(self.folder),
        } | lists

    def comment(self, name, place, text, shown):
        if self.refusal:
            raise Refusal(self.refusal)
        self.comments[max(self.comments, default=0) + 1] = replace(
            comment_at(self.read(shown), place), text=text
        )

    def edit_comment(self, name, number, text):
        self.comments[number] = replace(self.comments[number], text=text)

    def delete_comment(self, name, number):
        del self.comments[number]

    @property
    def kept(self):
        return [(each.place, each.text) for each in self.comments.values()]


@pytest.fixture
def client(tmp_path, monkeypatch):
    client = ReviewedClient(tmp_path)
    monkeypatch.setattr(review_fetcher, "read_diff", lambda project, change: client.read(change))
    return client


def row_with(you, text):
    return next(line for line in you.screen().split("\n") if text in line)


async def test_comments_typed_ahead_are_kept_edited_deleted_and_sent_together(console, client):
    async with console(size=(80, 24)) as you:
        await you.press(
            "d", "c", *"gone", "enter", "j", "j", "v", "j", "c", *"two", "ctrl+j", *"lines", "enter"
        )
        await you.sees("Comment 1  cart.py:-11", "Comment 2  cart.py:11-12", "2 unsent", without="Files")
        await you.press("m")
        await you.sees("comments that were not sent")
        await you.press("G", "c", *"last")
        await you.sees("Comment on tests/test_cart.py:60", "total(59)")
        await you.press("enter", "}", "D", "y", "g", "}", "c", *" now", "enter")
        await you.sees("gone now")
        assert client.kept == [("shop/cart.py:-11", "gone now"), ("shop/cart.py:11-12", "two\nlines")]
        await you.press("x", "enter")
        await you.has_ordered(("reject", "T-4", ""))
        await you.sees("Did reject", "2 Waves")
    assert [commit for _, commit in looks_at(client.project, "T-4")] == ["c1"]


async def test_a_comment_begun_off_the_lines_is_never_taken_as_keys(console, client):
    client.patches["base", "c1"] += HEAD.format("logo") + "Binary files a/logo and b/logo differ\n"
    async with console() as you:
        await you.press("d", "g", "c", *"myth", "enter")
        await you.sees("1 unsent")
        await you.press("G", "c", *"qdp")
        await you.sees("No line here")
        await you.press("enter")
        await you.sees("1 unsent", without="No line here")
        assert [(place.partition(":")[0], text) for place, text in client.kept] == [("shop/cart.py", "myth")]


async def test_a_refused_comment_is_offered_again(console, client):
    async with console() as you:
        client.refusal = "T-4 is landing right now."
        await you.press("d", "c", *"precious", "enter", "c")
        await you.sees("precious")


async def test_denying_a_dialog_does_not_claim_to_send_the_comments(console, client):
    client.now = status([needy("T-4", "dialog", "It asks permission", "rm -r build")])
    async with console() as you:
        await you.press("d", "c", *"later", "enter", "x")
        await you.sees("Reject T-4", "1 unsent")
        await you.press("escape", "a")
        await you.sees("Approve T-4?", "rm -r build")


async def test_a_change_under_the_reader_is_announced_and_not_merged_unseen(console, client):
    async with console() as you:
        await you.press("d", "m")
        await you.sees("Merge T-4?")
        client.patches["base", "c2"], client.head = DIFF.replace("in cents", "in euros"), "c2"
        client.replace(ready("c2"))
        await you.sees("This is how it was")
        await you.press("y")
        await you.sees("has changed since you looked", "in cents")
        await you.press("m")
        await you.sees("R shows how")
        assert not client.orders
        await you.press("R", "m", "y")
        await you.has_ordered(("merge", "T-4", ""))


async def test_what_would_ship_is_shown_and_not_a_folder_that_has_moved_on(console, client):
    client.patches["base", "later"], client.folder = DIFF.replace("in cents", "in euros"), "later"
    async with console() as you:
        await you.press("d")
        await you.sees("in cents", "Its folder has later work", without="in euros")


async def test_the_next_round_opens_on_what_is_new_with_what_was_sent(console, client):
    for place, text in (("shop/cart.py:12", "Round it"), ("tests/test_cart.py:3", "Untouched")):
        client.comment("T-4", place, text, {"old": "base", "new": "c1"})
    line = "        return sum(line.price * line.count for line in self.lines)"
    client.patches["c1", "c2"] = HEAD.format("shop/cart.py") + f"@@ -12 +12 @@\n-{line}\n+{line} // 1\n"
    client.patches["base", "c2"] = DIFF.replace(line, f"{line} // 1")
    client.sent, client.comments, client.head = client.comments, {}, "c2"
    client.since = {"old": "c1", "new": "c2", "seen": "c1", "time": 0, "rejected": True, "conflicts": []}
    async with console() as you:
        await you.press("d")
        await you.sees("1 file changed since you sent it back", "Round it", "Untouched", "│ assert total(2)")
        assert you.screen().index("// 1") < you.screen().index("Round it")
        await you.press("j", "c", *"Why", "enter", "w")
        await you.sees("Whole change", "in cents", "Why")
        assert client.comments[1].lines.endswith("// 1")


async def test_side_by_side_follows_the_width_and_either_side_takes_a_comment(console, client):
    async with console(size=(170, 30)) as you:
        await you.press("d", "j")
        await you.sees("Files", "tab other side")
        assert "return sum(" in row_with(you, "return 0")
        await you.press("tab", "c", *"old", "enter", "tab", "c", *"new", "enter", "|")
        await you.sees("Comment 2", without="tab other side")
        assert client.kept == [("shop/cart.py:-11", "old"), ("shop/cart.py:12", "new")]
        assert "return sum(" in row_with(you, "▌     12") and "✎2" in row_with(you, "M cart.py")
        await you.press("|")
        await you.resizes(80, 24)
        await you.sees(without="Files")


async def test_the_mouse_points_drags_scrolls_and_opens_files(console, client):
    async with console() as you:
        await you.press("d")
        await you.sees("M cart.py")
        await you.dialog.wait_for_refresh()
        await you.clicks("total(3)")
        y = you.screen().split("\n").index(row_with(you, "total(5)"))
        you.app.post_message(MouseMove(None, 60, y, 0, 2, 1, False, False, False))
        await you.sees("drop range")
        await you.clicks("c comment")
        await you.sees("Comment on tests/test_cart.py:4-6")
        await you.press("escape", "escape")
        for _ in range(4):
            you.app.post_message(MouseScrollDown(None, 60, y, 0, 1, 0, False, False, False))
        await you.sees("total(30)", without="in cents")
        await you.clicks("M cart.py")
        await you.clicks("def total", times=2)
        await you.sees("Comment on shop/cart.py:10")


@pytest.mark.slow
async def test_a_huge_diff_is_searched_to_its_end_and_only_what_shows_is_drawn(console, client):
    lines = "".join(f"+line {number}\n" for number in range(100_000))
    client.patches["base", "c1"] = f"{DIFF}{HEAD.format('big.txt')}@@ -0,0 +1,100000 @@\n{lines}"
    async with console() as you:
        await you.press("d", "right", "right")
        await you.sees("line 0", "file 3 of 3")
        await you.press("/")
        you.dialog.paste("ne 9999")
        await you.press("enter", "N")
        await you.sees("line 99999", "11/11")
        await you.press("n", "escape", "[", "[")
        await you.sees("total(0)")
        await you.press("/", *"cents", "enter", "escape", "j")
        await you.sees("▌", "in cents", "esc back")
        assert you.dialog.query_one(DiffView)._draw.cache_info().misses < 2_000


async def test_odd_files_and_text_fill_every_size_and_stay_text(console, client):
    nasty = NASTY.replace("\n", "")
    client.is_cut, client.patches["base", "c1"] = True, (
        "diff --git a/a.png b/b.png\nrename from a.png\nrename to b.png\nBinary files a and b differ\n"
        f"{HEAD.format('界' * 60)}@@ -1 +1,2 @@\n-{nasty}\n+{nasty}界\n+{'界x' * 1500} launch()\n"
    )  # fmt: skip
    client.comment("T-4", f"{'界' * 60}:1", NASTY, {"old": "base", "new": "c1"})
    async with console(size=(80, 24)) as you:
        await you.press("d")
        await you.sees("rename from a.png", "binary", "␛[2J", "Cut here", without="launch()")
        await you.press("}", "j", *["j"] * 56)
        await you.sees("launch()")
        for size in ((1, 1), (40, 12), (141, 30)):
            await you.resizes(*size)
            for key in ("g", "|", "pagedown", "G", "pageup", "k"):
                await you.press(key)
                await sound_screen(you)


async def test_read_only_looks_without_a_trace_and_an_empty_diff_takes_any_key(console, client):
    client.patches["base", "c1"] = ""
    async with console(read_only=True, keys={"split": "s", "diff": "o"}) as you:
        await you.press("o", *"jkJKGg[]{}N-wvRs", "pagedown", "right", "f", "escape", "/", "a", "escape", "c")
        await you.press(*"qo", "enter", "x", *"qo", "enter")  # What is typed for a refused box is no key.
        await you.sees("No change yet.", "This console is read-only.", without="m merge")
        await you.press("?")
        await you.sees("s            Side by side", without="Delete this comment")
        await you.resizes(80, 6)
        await you.press("escape", "j")
        await you.resizes(80, 24)
        await you.press("o")
        await you.sees("2 Waves")
    assert not looks_at(client.project, "T-4")


async def test_a_comment_from_elsewhere_appears_and_no_search_leaves_n_to_the_next_need(console, client):
    client.now = status([ready(), needy("T-7", "question", "Which currency?")])
    async with console() as you:
        await you.selects("T-4")
        await you.press("d", "j")
        client.comment("T-4", "shop/cart.py:10", "From the command", {"old": "base", "new": "c1"})
        client.push(event("T-4", "comment", "Comment 1"))
        await you.sees("From the command")
        assert "in cents" in row_with(you, "▌     11")
        await you.press("n")
        await eventually(lambda: you.state.selected == "T-7" and not you.dialog, 30, you.screen)


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("total = price * 2", "total = cost * 2", "cost"),
        ("import os", "return a + b", ""),
        ("same", "same\r", "␍"),
        ("    same()", "\tsame()", "→   "),
    ],
)
def test_what_changed_within_a_line_is_marked(old, new, marked):
    row = rows_of(f"{HEAD.format('a.py')}@@ -1 +1 @@\n-{old}\n+{new}\n").files[0].rows[-1]
    assert "".join(part.text for part in row_lines(row, None, "", 40)[0] if "_word" in part.style) == marked


async def test_drawing_a_review_does_not_follow_its_cursor(console):
    async with console() as you:
        await you.press("d")
        await you.sees("class Cart", "Files")
        you.dialog.view.reading.go_to(50)
        assert you.draws_without_a_change() >= {"DiffView", "ChangedFiles"}
