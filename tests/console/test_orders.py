"""Deciding from the keyboard."""

import pytest
from textual.events import Paste

from tests.console.scripted import needy, working
from wavedeck.tui.console import controller


async def test_it_opens_on_what_holds_up_the_most_work_and_one_key_clears_it(console):
    async with console() as you:
        await you.sees("5 need you", "claude asks permission", "npm install left-pad", "a approve")
        await you.press("a")
        await you.has_ordered(("approve", "T-3", ""))
        await you.sees("✓ Did approve T-3.")


async def test_allowing_a_command_for_good_shows_it_and_asks_first(console):
    async with console() as you:
        await you.sees("npm install left-pad")
        await you.press("A")
        await you.sees("Approve T-3, and allow such commands from now on?")
        await you.press("y")
        await you.has_ordered(("approve", "T-3", "--always"))


async def test_n_visits_every_need_in_order_of_what_it_holds_up(console):
    async with console() as you:
        visited = []
        for _ in range(5):
            await you.press("n")
            visited.append(you.state.selected)
        assert visited == ["T-5", "T-4", "T-6", "T-7", "T-3"]


async def test_merge_stop_and_restart_ask_first_and_no_is_the_default(console):
    async with console() as you:
        for name, key, verb in (("T-4", "m", "merge"), ("T-2", "s", "stop"), ("T-2", "r", "restart")):
            you.client.orders.clear()
            await you.selects(name)
            for no in ("enter", "n", "escape"):
                await you.press(key)
                await you.sees(f"{verb.capitalize()} {name}?")
                await you.press(no)
                assert not you.dialog
            await you.press(key, "y")
            await you.has_ordered((verb, name, ""))


async def test_retry_and_queue_do_not_ask(console):
    async with console() as you:
        await you.selects("T-6")
        await you.press("r")
        await you.has_ordered(("retry", "T-6", ""))
        await you.selects("T-9")
        await you.press("u")
        await you.has_ordered(("retry", "T-6", ""), ("queue", "T-9", ""))


async def test_a_question_keeps_its_ticket_when_the_selection_moves_beneath_it(console):
    async with console() as you:
        await you.press("3")
        await you.selects("T-4")
        await you.press("s")
        merge = you.state.ticket
        you.client.replace(merge | {"needs": None})
        await you.sees("4 need you")
        assert you.state.selected != "T-4"
        await you.press("y")
        await you.has_ordered(("stop", "T-4", ""))


async def test_nothing_happens_if_the_commit_changed_while_the_question_was_open(console):
    async with console() as you:
        await you.selects("T-4")
        await you.press("m")
        await you.sees("T-4 at abcdef0")
        you.client.replace(you.state.ticket | {"commit": "9999999999", "token": "second", "title": "Redone"})
        await you.sees("Redone")
        await you.press("y")
        await you.sees("T-4 has changed since you looked")
        assert you.client.orders == []


async def test_reject_answer_and_message_take_text_in_which_no_key_is_a_command(console):
    async with console() as you:
        await you.press("x", *"q[/]", "enter")
        await you.sees("Did reject")
        await you.selects("T-7")
        await you.press("i", *"EUR", "enter")
        await you.sees("Did answer")
        await you.selects("T-2")
        await you.press("i", "enter")
        await you.sees("Nothing was sent")
        await you.press("i", "z", "escape", "i", *"hi", "enter")
        await you.has_ordered(("reject", "T-3", "q[/]"), ("answer", "T-7", "EUR"), ("send", "T-2", "hi"))


async def test_refused_text_is_offered_again_and_a_paste_keeps_every_line(console):
    async with console() as you:
        await you.press("x")
        you.app.post_message(Paste("first\r\nsecond\r"))
        await you.sees("┃ first  ", "┃ second  ")
        you.client.replace(you.state.ticket | {"token": "second", "title": "Redone"})
        await you.sees("Redone")
        await you.press("enter")
        await you.sees("has changed")
        await you.press("x", "enter")
        await you.has_ordered(("reject", "T-3", "first\nsecond"))


async def test_an_answer_to_a_login_is_not_shown(console, client):
    client.now["tickets"][2]["agent"]["kind"] = "login"
    async with console() as you:
        await you.press("i", *"zzz")
        await you.sees("•••", without="zzz")


async def test_a_key_that_does_not_apply_says_why_and_which_would(console):
    async with console() as you:
        await you.selects("T-4")
        await you.press("a")
        await you.sees("T-4 cannot approve. Press m to merge.")
        await you.press("enter")
        await you.sees("T-4 has no agent running")
        await you.press("ctrl+q")
        await you.sees("not in a pane")
        assert you.client.orders == []


async def test_marked_tickets_are_acted_on_together_after_one_question(console):
    async with console() as you:
        await you.press("3", "space", "j", "space", "j", "space", "a")
        await you.sees("Approve 2 tickets?", "Round half up", "does not apply to 1 other marked ticket")
        await you.press("y")
        await you.has_ordered(("approve", "T-3", ""), ("approve", "T-5", ""))
        assert not you.state.marked
        await you.press("*")
        await you.sees("5 marked")
        await you.press("escape")
        await you.sees(without="marked")


async def test_approving_what_is_not_in_view_shows_it_first(console, client):
    async with console() as you:
        await you.press("-", "a")
        await you.sees("Approve T-3?", "npm install left-pad")
        await you.press("n", "-")
        script = "\n".join([*["echo fine"] * 30, "rm -r build"])
        client.replace(needy("T-3", "dialog", "claude asks permission", script, 3))
        await you.sees("echo fine", without="rm -r build")
        await you.press("a")
        await you.sees("Approve T-3?", "more")
        await you.press("pagedown")
        await you.sees("Approve T-3?", "rm -r build")
        assert client.orders == []


async def test_a_dialog_that_was_just_swapped_is_not_approved_unread(console, client, monkeypatch):
    monkeypatch.setattr(controller, "TIME_TO_NOTICE", 600)
    async with console() as you:
        client.replace(needy("T-3", "dialog", "claude asks permission", "git push", 3, token="second"))
        await you.sees("git push")
        await you.press("a")
        await you.sees("Approve T-3?")
        assert client.orders == []


async def test_a_double_tap_does_not_approve_the_next_in_the_inbox(console, client, monkeypatch):
    monkeypatch.setattr(controller, "DOUBLE_TAP", 600)
    async with console() as you:
        await you.press("3", "a")
        await you.has_ordered(("approve", "T-3", ""))
        client.replace(working("T-3"))
        await you.sees("4 need you")
        await you.press("a")
        await you.sees("Approve T-5?")


async def test_read_only_gives_no_order_and_offers_none(console):
    async with console(read_only=True) as you:
        await you.sees("READ-ONLY", without="approve")
        for key in "aximrsupS":
            await you.press(key)
            await you.sees("This console is read-only.")
            await you.press(*["escape"] * (key in "xi"))
        assert not you.dialog
        await you.press("enter")
        await you.has_ordered(("attach", "T-3", True))


async def test_p_pauses_and_resumes(console):
    async with console() as you:
        await you.press("p")
        await you.sees("PAUSED")
        await you.press("p")
        await you.sees("Resumed.", without="PAUSED")


async def test_a_message_has_lines_and_is_edited_in_the_order_typed(console):
    async with console() as you:
        await you.press("x", *"onx", "backspace", "e", "ctrl+j", *"wo", "home", "t", "enter", "n")
        await you.has_ordered(("reject", "T-3", "one\ntwo"))
        assert you.state.selected == "T-5"


async def test_a_paste_is_never_keys_or_escape_sequences(console):
    async with console() as you:
        you.app.post_message(Paste("a\nq"))
        await you.press("s")
        you.app.post_message(Paste("y"))
        await you.press("escape", "x")
        you.app.post_message(Paste("[b]no\x07\n"))
        await you.sees("[b]no␇")
        assert you.client.orders == []


@pytest.mark.parametrize("keys", ["na", "-na"])
async def test_a_key_typed_ahead_approves_only_what_has_been_painted(console, client, keys):
    async with console() as you:
        await you.sees("○ ship")
        await you.controller.main.settle(painted=True)
        painted, display = [], you.app._display
        you.app._display = lambda *update: painted.append(you.screen()) or display(*update)
        client.act = lambda verb, name, *_: (
            client.orders.append((name, "Round half up" in "".join(painted))) or ""
        )
        await you.press(*keys)
        await you.has_ordered(("T-5", True))


async def test_what_is_typed_after_a_refused_text_key_does_not_run_as_keys(console, client):
    client.now["tickets"][0]["can"] = []
    name = client.now["tickets"][0]["id"]
    async with console() as you:
        await you.selects(name)
        for key, end in zip("ixHM", ("enter", "escape") * 2, strict=True):
            await you.press(key, *"qnap2")
            await you.sees("Typing is ignored", f"{name} cannot")
            await you.press(end)
            assert (you.dialog, you.state.selected, you.state.view) == (None, name, "board")
        you.state.read_only = True
        await you.press("D", *"q2", "enter")
        assert you.app.is_running and you.state.view == "board" and not client.orders
