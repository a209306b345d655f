"""Moving about, by key and by mouse."""

from textual.events import MouseScrollDown

from tests.console.scripted import event, ticket, working
from tests.support.waiting import eventually


async def test_every_key_reaches_its_action(console):
    async with console(size=(80, 24)) as you:
        done, do = set(), you.controller.do

        async def recorded(name):
            done.add(name)
            await do(name)

        you.controller.do = recorded
        for key, name in you.state.keys.bound.items():
            if name != "quit":
                await you.press(key)
                await you.app.workers.wait_for_complete()
                if you.dialog:
                    await you.press("escape")
        await you.press("ctrl+c")
        assert done == set(you.state.keys.table)
        assert you.app.return_code == 0


async def test_the_keys_walk_the_board(console):
    async with console() as you:
        walk = [
            ("j", "T-5"), ("down", "T-4"), ("k", "T-5"), ("left", "T-2"), ("left", "T-9"), ("left", "T-9"),
            ("pagedown", "T-2"), ("right", "T-3"), ("G", "T-1"), ("j", "T-1"), ("g", "T-9"),
        ]  # fmt: skip
        for key, name in walk:
            await you.press(key)
            assert (key, you.state.selected) == (key, name)


async def test_the_selection_follows_its_ticket_across_the_board(console):
    async with console() as you:
        you.client.replace(
            working("T-3", "Pad the receipt"), event("T-3", "decision", "Approved in the pane")
        )
        await you.sees("4 need you", "T-3 Approved in the pane", "pane of T-3")
        assert you.state.selected == "T-3"
        await you.press("L")
        await you.sees("Latest first")


async def test_the_panel_has_a_tab_for_each_thing(console):
    async with console() as you:
        await you.sees("✓ plan", "◆ implement", "○ ship")
        for text in ("pane of T-3", "Make total right.", "Entry 49 of T-3", "12 passed", "shop/cart.py"):
            await you.press("tab")
            await you.sees(text)
        await you.press("[")
        await you.sees("Checks failed")


async def test_the_diff_fills_the_screen_scrolls_and_goes_by_file(console):
    async with console() as you:
        await you.press("[", "+")
        await you.sees("shop/cart.py", "11-", "+2 −1", without="NEEDS YOU")
        await you.press("right")
        await you.sees("tests/test_cart.py", without="shop/cart.py")
        await you.press("G")
        await you.sees("total(59)")
        await you.press("left", "left")
        await you.sees("shop/cart.py")
        await you.press("escape")
        await you.sees("NEEDS YOU", "npm install")
        await you.press("l")
        await you.sees("Entry 49", without="Entry 0")
        await you.press("K", "K", "K")
        await you.sees("Entry 0")


async def test_a_merge_shows_its_checks_review_and_diff(console):
    async with console() as you:
        await you.press("3", "j", "j")
        await you.sees("Checks passed in 4.0s", "Review: pass", "Totals are exact.", "return sum(")


async def test_the_wall_shows_each_pane_and_keeps_up_with_it(console):
    async with console() as you:
        await you.press("4")
        await you.sees("pane of T-2", "pane of T-3")
        you.client.screen = "Running the tests\n"
        await you.sees("Running the tests", without="Editing")
        await you.clicks("a approve")
        await you.sees("Approve T-3?")


async def test_filtering_is_live_and_orders_go_to_what_it_leaves(console):
    async with console() as you:
        await you.press("2", "/", *"receipt")
        await you.sees("2 found", without="Gift cards")
        await you.press(*" !pad", "enter")
        await you.sees("receipt !pad: 1")
        await you.press("s", "y")
        await you.has_ordered(("stop", "T-8", ""))
        await you.press("/", "space", "z", "enter")
        await you.sees("Nothing here matches")
        await you.press("s")
        await you.sees("No ticket is selected.")
        await you.press("n")
        await you.sees("Gift cards")


async def test_the_mouse_selects_switches_decides_and_scrolls(console):
    async with console() as you:
        await you.clicks("Waves")
        await you.clicks("Add up the cart")
        await you.clicks("Diff")
        await you.sees("shop/cart.py")
        x, y = map(int, you.controller.main.panel.pager.region.center)
        you.app.post_message(MouseScrollDown(None, x, y, 0, 1, 0, False, False, False))
        await you.sees("return sum(", without="shop/cart.py")
        await you.clicks("m merge")
        await you.clicks("y yes")
        await you.has_ordered(("merge", "T-4", ""))
        await you.clicks("Search by name", times=2)
        await you.has_ordered(("merge", "T-4", ""), ("attach", "T-2", False))


async def test_the_palette_lists_what_applies_and_runs_it(console):
    async with console() as you:
        await you.press("ctrl+p")
        await you.sees("Approve its dialog", without="Let it merge")
        await you.press(*"appr", "enter")
        await you.has_ordered(("approve", "T-3", ""))


async def test_rebound_keys_work_and_show_everywhere(console):
    async with console(keys={"approve": "A, f5", "help": "a"}) as you:
        await you.sees("A approve", "a help")
        await you.press("a")
        await you.sees("A f5", "Come back from the pane")
        await you.press("escape", "f5")
        await you.has_ordered(("approve", "T-3", ""))


async def test_c_copies_the_pull_request(console, client):
    client.now["tickets"] = [ticket("T-1", phase="pr-open", pr="https://example.com/pull/7")]
    async with console() as you:
        await you.press("c")
        assert you.app.clipboard == "https://example.com/pull/7"


async def test_a_theme_is_chosen_live_and_a_faulty_one_says_why(console, client):
    (client.project.user_folder / "themes").mkdir(parents=True)
    (client.project.user_folder / "themes/mine.toml").write_text('like = "dark"\ncolours.accent = "nice"')
    async with console() as you:
        await you.press("T", *"light", "enter")
        await you.sees('theme = "light"')
        await eventually(lambda: you.app.screen.get_style_at(0, 5).bgcolor.name == "#fbfaf7")
        await you.press("T", *"mine", "enter")
        await you.sees("mine.toml", "colours.accent")


async def test_the_count_of_hidden_lines_follows_the_size_of_the_panel(console):
    async with console(size=(140, 84)) as you:
        await you.selects("T-4")
        await you.press("[")
        await you.sees("return sum(", "more J")
        await you.press("+")
        await you.sees("total(59)", without=" more ")
