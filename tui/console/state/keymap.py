"""What an action is, and which keys lead to which."""

import re
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence
from typing import Any, NamedTuple

from wavedeck.supervisor.codes import Verb
from wavedeck.supervisor.errors import Refusal, closest


class Action(NamedTuple):
    name: str  # As in the `[keys]` settings.
    keys: str
    help: str
    run: Callable[[Any], Awaitable[None] | None]  # Given the controller. A Refusal says why it cannot.
    offer: Callable[[Any], str] | None = (
        None  # Given the state: its word in a hint, or "" if it does not apply.
    )
    verbs: tuple[Verb, ...] = ()  # It gives the first of these orders that the ticket accepts.
    changes: bool = False  # It alters a run in some other way.
    about_a_ticket: bool = False
    takes_text: bool = False  # Typing follows it, which must not run as keys if it is refused.
    footer: int = 0  # Its place among the footer's hints, if it has one.
    is_occasional: bool = False  # The help lists it only while it applies.

    @property
    def needs_control(self) -> bool:
        return self.changes or bool(self.verbs)


Groups = Mapping[str, Sequence[Action]]
NAMED = "space|enter|tab|escape|backspace|delete|insert|home|end|pageup|pagedown|up|down|left|right"
KEY = re.compile(rf"\S|(ctrl\+|alt\+)+\w|(ctrl\+|alt\+|shift\+)*({NAMED}|f[1-9]|f1[0-2])")
PANE_KEY = re.compile(r"(ctrl|alt)\+[a-z]|f\d+")
LEAVE_REVIEW = ("board", "waves", "inbox", "wall", "repositories", "thread", "next")
OPEN_OVER_REVIEW = ("activity", "transcript")
SHORT = {"escape": "esc", "down": "↓", "up": "↑", "left": "←", "right": "→"}


class Keymap:
    """The table's keys, with the user's laid over them. A key that the user takes is taken from its owner."""

    def __init__(
        self,
        groups: Groups,
        chosen: Mapping[str, str],
        review: Groups | None = None,
        lost: Container[str] = (),
    ) -> None:
        """The review has keys of its own. An action that has one name on both screens is rebound on both."""
        self.groups = groups
        self.table = table = {action.name: action for group in groups.values() for action in group}
        self.for_footer = sorted(
            (name for name in table if table[name].footer), key=lambda n: table[n].footer
        )
        in_review = [action.name for group in (review or {}).values() for action in group]
        taken: dict[str, str] = {}
        for name, keys in chosen.items():
            if name not in table:
                if name in in_review:
                    continue
                close = closest(name, known := dict.fromkeys([*table, *in_review]))
                hint = f"Did you mean {close[0]}?" if close else f"The actions are {', '.join(known)}."
                raise Refusal(f"keys.{name}: there is no such action. {hint}")
            for key in re.sub(r"(?<=\S),", " ", keys).split():
                if not KEY.fullmatch(key):
                    raise Refusal(f'keys.{name}: {key} is not a key. Write one like "A", "ctrl+a" or "f5".')
                if name == "detach" and not PANE_KEY.fullmatch(key):
                    raise Refusal(f'keys.detach: the agent needs {key}. Choose one like "ctrl+g" or "f12".')
                if taken.setdefault(key, name) != name:
                    raise Refusal(f"keys.{name}: {key} is also the key of {taken[key]}. Change one of them.")
        usual = {key: a.name for a in table.values() if a.name not in chosen for key in a.keys.split()}
        self.bound = {key: name for key, name in usual.items() if key not in lost} | taken
        self.review: Keymap = self
        if review:
            # Its own keys are lost only to an action that works there, as it has no palette.
            shared = {key for name in in_review if name in table for key in table[name].keys.split()}
            lost = {k for k, name in taken.items() if k in shared or name in LEAVE_REVIEW + OPEN_OVER_REVIEW}
            self.review = Keymap(review, {n: chosen[n] for n in in_review if n in chosen}, lost=lost)
        self._keys: dict[str, list[str]] = {name: [] for name in table}
        for key, name in self.bound.items():
            self._keys[name].append(SHORT.get(key, key))

    def first(self, name: str) -> str:
        return next(iter(self._keys[name]), "")

    def all(self, name: str) -> str:
        return " ".join(self._keys[name])
