"""The one table of actions. Keys, footer, help, palette and the manual's key table all come from it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.errors import Refusal, closest


class Action(NamedTuple):
    name: str  # As in the `[keys]` settings.
    keys: str
    help: str
    verbs: tuple[Verb, ...] = ()  # It gives the first of these orders that the ticket accepts.
    changes: bool = False  # It alters a run in some other way.

    @property
    def needs_control(self) -> bool:
        return self.changes or bool(self.verbs)


GROUPS = {
    "Decide": (
        Action("next", "n", "Go to the next ticket that needs you"),
        Action("approve", "a", "Approve its dialog, plan or checkpoint", ("approve",)),
        Action("always", "A", "Approve, and allow such commands from now on", ("approve",)),
        Action("reject", "x", "Reject it, with a reason", ("reject",)),
        Action("answer", "i", "Answer or message its agent", ("answer", "send")),
        Action("merge", "m", "Let it merge", ("merge",)),
        Action("restart", "r", "Retry it, or restart its agent", ("retry", "restart")),
        Action("stop", "s", "Stop it, keeping its work", ("stop",)),
        Action("queue", "u", "Queue it", ("queue",)),
        Action("mark", "space", "Mark it, to act on several"),
        Action("mark_all", "*", "Mark every ticket in view"),
    ),
    "Look": (
        Action("attach", "enter", "Attach to its agent's pane"),
        Action("detach", "ctrl+q", "Come back from the pane"),
        Action("diff", "d", "Read its diff"),
        Action("thread", "l", "Read its thread"),
        Action("next_tab", "tab ]", "Show the panel's next tab"),
        Action("previous_tab", "shift+tab [", "Show the panel's previous tab"),
        Action("scroll_down", "J ctrl+d", "Scroll the panel down"),
        Action("scroll_up", "K ctrl+u", "Scroll the panel up"),
        Action("enlarge", "+", "Enlarge the panel, or shrink it again"),
        Action("hide", "-", "Hide the panel, or show it again"),
        Action("copy", "c", "Copy its pull request or branch"),
    ),
    "Move": (
        Action("down", "j down", "Move down"),
        Action("up", "k up", "Move up"),
        Action("left", "left", "Move left; in a diff, back a file"),
        Action("right", "right", "Move right; in a diff, on a file"),
        Action("page_down", "pagedown", "Move down a page"),
        Action("page_up", "pageup", "Move up a page"),
        Action("first", "g home", "Go to the top"),
        Action("last", "G end", "Go to the end"),
        Action("filter", "/", "Filter the tickets"),
        Action("back", "escape", "Shrink the panel, unmark, or unfilter"),
    ),
    "Console": (
        Action("board", "1", "Show the board"),
        Action("waves", "2", "Show the waves"),
        Action("inbox", "3", "Show the inbox"),
        Action("wall", "4", "Show the wall of agents"),
        Action("activity", "L", "List the latest events and replies"),
        Action("epics", "e", "Choose an epic"),
        Action("start", "S", "Start this epic", changes=True),
        Action("pause", "p", "Pause, or resume", changes=True),
        Action("theme", "T", "Choose a theme"),
        Action("palette", "ctrl+p :", "Search the commands"),
        Action("help", "?", "Show the keys"),
        Action("quit", "q ctrl+c", "Quit; agents go on"),
    ),
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}

NAMED = "space|enter|tab|escape|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right"
KEY = re.compile(rf"\S|(ctrl\+|alt\+)+\w|(ctrl\+|alt\+|shift\+)*({NAMED}|f[1-9]|f1[0-2])")
PANE_KEY = re.compile(r"(ctrl|alt)\+[a-z]|f\d+")
SHORT = {"escape": "esc", "down": "↓", "up": "↑", "left": "←", "right": "→"}


class Keymap:
    """The table's keys, with the user's laid over them. A key that the user takes is taken from its owner."""

    def __init__(self, chosen: Mapping[str, str]) -> None:
        taken: dict[str, str] = {}
        for name, keys in chosen.items():
            if name not in ACTIONS:
                close = closest(name, ACTIONS)
                hint = f"Did you mean {close[0]}?" if close else f"The actions are {', '.join(ACTIONS)}."
                raise Refusal(f"keys.{name}: there is no such action. {hint}")
            for key in re.sub(r"(?<=\S),", " ", keys).split():
                if not KEY.fullmatch(key):
                    raise Refusal(f'keys.{name}: {key} is not a key. Write one like "A", "ctrl+a" or "f5".')
                if name == "detach" and not PANE_KEY.fullmatch(key):
                    raise Refusal(f'keys.detach: the agent needs {key}. Choose one like "ctrl+g" or "f12".')
                if taken.setdefault(key, name) != name:
                    raise Refusal(f"keys.{name}: {key} is also the key of {taken[key]}. Change one of them.")
        usual = {key: a.name for a in ACTIONS.values() if a.name not in chosen for key in a.keys.split()}
        self.actions = usual | taken
        self._keys: dict[str, list[str]] = {name: [] for name in ACTIONS}
        for key, name in self.actions.items():
            self._keys[name].append(SHORT.get(key, key))

    def first(self, name: str) -> str:
        return next(iter(self._keys[name]), "")

    def all(self, name: str) -> str:
        return " ".join(self._keys[name])
