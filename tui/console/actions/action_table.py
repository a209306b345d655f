"""The one table of actions. Keys, footer, help, palette and the manual's key table all come from it.

To add one, write a function that takes the controller, and give it a row.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from wavedeck.supervisor.codes import Verb

from ..state.keymap import Action
from . import move_actions as moves
from . import open_actions as opens
from . import step_in_actions as steps
from .attach import USUAL_WAY_BACK, attach_to_pane, explain_detach, offer_attach, offer_folder, work_in_folder
from .budget_action import ask_for_budget, offer_budget
from .catching_up import offer_transcript, open_transcript, show_what_happened
from .epic_picker import choose_epic, offer_to_start, start_epic
from .move_actions import next_need, offer_next
from .order_actions import give
from .repository_actions import offer_overview, open_overview
from .review_actions import ReviewActions as Review
from .review_actions import open_review
from .starting import offer_revert, revert_merge, write_task

_ticket = partial(Action, about_a_ticket=True)
_step = partial(_ticket, changes=True, is_occasional=True, footer=11)


def _order(
    name: str, keys: str, help: str, *verbs: Verb, footer: int = 0, takes_text: bool = False
) -> Action:
    return Action(name, keys, help, partial(give, name), verbs=verbs, footer=footer, takes_text=takes_text)


def _in_folder(name: str, keys: str, help: str) -> Action:
    return _step(name, keys, help, partial(work_in_folder, name), partial(offer_folder, name))


def _unlisted(state: object) -> str:
    return ""


GROUPS = {
    "Decide": (
        Action("next", "n", "Go to the next ticket that needs you", next_need, offer_next, footer=1),
        _order("approve", "a", "Approve its dialog, plan or checkpoint", "approve", footer=4),
        _order("always", "A", "Approve, and allow such commands from now on", "approve"),
        _order("reject", "x", "Reject it, with a reason", "reject", footer=6, takes_text=True),
        _order("answer", "i", "Answer or message its agent", "answer", "send", footer=5, takes_text=True),
        _order("merge", "m", "Let it merge", "merge", footer=4),
        _order("restart", "r", "Retry it, or restart its agent", "retry", "restart", footer=7),
        _order("stop", "s", "Stop it, keeping its work", "stop", footer=7),
        _order("queue", "u", "Queue it", "queue", footer=6),
        _ticket("mark", "space", "Mark it, to act on several", moves.mark_one),
        _ticket("mark_all", "*", "Mark every ticket in view", moves.mark_all),
    ),
    "Step in": (
        _step("queue_next", "U", "Start it before all others",
              partial(give, "queue_next"), verbs=("queue-next",), footer=6),
        _in_folder("shell", "!", "Open a shell in its folder"),
        _in_folder("edit", "E", "Open its folder in your editor"),
        _step("hand_in", "H", "Hand in its folder as it is",
              steps.confirm_hand_in, verbs=("hand-in",), takes_text=True),
        _step("reassign", "M", "Give it to another agent or model",
              steps.change_author, verbs=("reassign",), takes_text=True),
        _step("start_over", "F", "Start it over from the base",
              partial(give, "start_over"), verbs=("start-over",)),
        _step("drop", "X", "Drop it, keeping its branch", steps.drop_tickets, verbs=("drop",)),
        _step("revert", "R", "Revert its merge", revert_merge, offer_revert, footer=8),
    ),
    "Look": (
        _ticket("attach", "enter", "Attach to its agent's pane", attach_to_pane, offer_attach, footer=3),
        Action("detach", USUAL_WAY_BACK, "Come back from the pane", explain_detach, _unlisted),
        _ticket("diff", "d", "Review its diff", open_review, opens.offer_diff, footer=8),
        _ticket("thread", "l", "Read its thread", partial(moves.read_tab, "thread"), footer=8),
        _step("transcript", "t", "Read its transcript",
              open_transcript, offer_transcript, changes=False, footer=12),
        _ticket("next_tab", "tab ]", "Show the panel's next tab", partial(moves.turn_tab, 1)),
        _ticket("previous_tab", "shift+tab [", "Show the panel's previous tab", partial(moves.turn_tab, -1)),
        _ticket("scroll_down", "J ctrl+d", "Scroll the panel down", partial(moves.scroll_panel, 1)),
        _ticket("scroll_up", "K ctrl+u", "Scroll the panel up", partial(moves.scroll_panel, -1)),
        _ticket("enlarge", "+", "Enlarge the panel, or shrink it again", moves.enlarge_panel),
        _ticket("hide", "-", "Hide the panel, or show it again", moves.hide_panel),
        _ticket("copy", "c", "Copy its pull request or branch", opens.copy_reference, opens.offer_copy),
    ),
    "Move": (
        Action("down", "j down", "Move down", partial(moves.move_rows, 1)),
        Action("up", "k up", "Move up", partial(moves.move_rows, -1)),
        Action("left", "left", "Move left; in a diff, back a file", partial(moves.move_sideways, -1)),
        Action("right", "right", "Move right; in a diff, on a file", partial(moves.move_sideways, 1)),
        Action("page_down", "pagedown", "Move down a page", partial(moves.move_pages, 1)),
        Action("page_up", "pageup", "Move up a page", partial(moves.move_pages, -1)),
        Action("first", "g home", "Go to the top", partial(moves.move_rows, -moves.FAR)),
        Action("last", "G end", "Go to the end", partial(moves.move_rows, moves.FAR)),
        Action("filter", "/", "Filter the tickets", opens.open_filter, footer=10),
        Action("back", "escape", "Shrink the panel, unmark, or unfilter", moves.go_back),
    ),
    "Console": (
        Action("board", "1", "Show the board", partial(moves.show_view, "board")),
        Action("waves", "2", "Show the waves", partial(moves.show_view, "waves")),
        Action("inbox", "3", "Show the inbox", partial(moves.show_view, "inbox")),
        Action("wall", "4", "Show the wall of agents", partial(moves.show_view, "wall")),
        Action("repositories", "0", "Show all repositories, under --all", open_overview, offer_overview,
               footer=2, is_occasional=True),
        Action("activity", "L", "List the latest events and replies", opens.open_activity),
        Action("summary", "W", "Read what happened", lambda it: it.prepare(show_what_happened(it)),
               footer=13),
        Action("do", "D", "Have one task done, with no ticket",
               write_task, changes=True, footer=13, takes_text=True),
        Action("epics", "e", "Choose an epic", lambda console: console.prepare(choose_epic(console))),
        Action("start", "S", "Start this epic", start_epic, offer_to_start, changes=True, footer=2),
        Action("pause", "p", "Pause, or resume", opens.pause_or_resume, opens.offer_pause,
               changes=True, footer=9),
        Action("budget", "$", "Set the run's budget", ask_for_budget, offer_budget,
               changes=True, takes_text=True, is_occasional=True),
        Action("theme", "T", "Choose a theme", opens.choose_theme),
        Action("palette", "ctrl+p :", "Search the commands", opens.open_palette, _unlisted),
        Action("help", "?", "Show the keys", opens.open_help),
        Action("quit", "q ctrl+c", "Quit; agents go on", lambda console: console.app.exit()),
    ),
}  # fmt: skip


def _also(name: str, help: str, run: Callable[[Review], Awaitable[None] | None]) -> Action:
    """The review's use for an action above, whose keys it has."""
    above = next(action for group in GROUPS.values() for action in group if action.name == name)
    return above._replace(help=help, run=run)


# These are given the `ReviewActions`, and not the controller.
REVIEW_GROUPS = {
    "Comment": (
        Action("comment", "c enter", "Comment here, or edit this comment",
               Review.comment, changes=True, takes_text=True),
        Action("range", "v space", "Start a range of lines, or drop it", Review.mark_range),
        Action("delete_comment", "D delete", "Delete this comment", Review.delete, changes=True),
        _also("reject", "Send it back, with the comments", lambda it: it.decide("reject")),
        _also("merge", "Let it merge, as shown", lambda it: it.decide("merge")),
        _also("approve", "Approve it, as shown", lambda it: it.decide("approve")),
    ),
    "Show": (
        Action("since", "w", "What is new, or the whole change", Review.switch_change),
        Action("reload", "R", "The change as it is now", lambda it: it.fetcher.reload()),
        Action("split", "|", "Side by side, or unified", Review.switch_layout),
        Action("side", "tab", "Side by side, go to the other side", Review.switch_side),
        _also("hide", "Hide the files, or show them", Review.switch_files),
        _also("back", "Drop the range or search, or leave", Review.back),
        _also("diff", "Leave the review", Review.leave),
        _also("help", "Show the keys", Review.help),
        _also("quit", "Quit; agents go on", lambda it: it.console.app.exit()),
    ),
    "Move": (
        _also("down", "Down a line", lambda it: it.view.step(1)),
        _also("up", "Up a line", lambda it: it.view.step(-1)),
        _also("scroll_down", "Down half a page", lambda it: it.view.turn(0.5)),
        _also("scroll_up", "Up half a page", lambda it: it.view.turn(-0.5)),
        _also("page_down", "Down a page", lambda it: it.view.turn(1)),
        _also("page_up", "Up a page", lambda it: it.view.turn(-1)),
        _also("first", "To the top", lambda it: it.reading.go_to(0)),
        _also("last", "To the end", lambda it: it.reading.go_to(moves.FAR)),
    ),
    "Find": (
        _also("right", "The next file", lambda it: it.jump("file", 1)),
        _also("left", "The previous file", lambda it: it.jump("file", -1)),
        Action("files", "f", "A file, by its name", Review.choose_file),
        Action("next_hunk", "]", "The next hunk", lambda it: it.jump("hunk", 1)),
        Action("previous_hunk", "[", "The previous hunk", lambda it: it.jump("hunk", -1)),
        Action("next_comment", "}", "The next comment", lambda it: it.jump("comment", 1)),
        Action("previous_comment", "{", "The previous comment", lambda it: it.jump("comment", -1)),
        _also("filter", "Search", Review.search),
        _also("next", "The next match; with no search, the next need", Review.go_on),
        Action("previous_match", "N", "The previous match", lambda it: it.jump("match", -1)),
    ),
}  # fmt: skip
