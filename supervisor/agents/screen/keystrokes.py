"""Turns a decision into a dialog's keys, and text into something that is safe to paste."""

import re
from dataclasses import dataclass
from typing import Literal

from ...ansi import printable
from ...errors import Refusal
from ..profile import KeyRules, Profile
from .dialogs import Form
from .reading import Reading

Choice = Literal["approve", "reject", "answer"]
VIM_STATUS = re.compile(r"\d+L, \d+[BC]|\d+,\d+\S* +\S+\Z")
PLAIN = re.compile(r"^\w+(?: \(\w+\))?$|\b(?:once|this time)\b", re.IGNORECASE)
ATTACH = "Attach to the pane to deal with it."


@dataclass(frozen=True, slots=True)
class Keys:
    """Press `press` (tmux's key names), then type `text` if there is any, then press `then`."""

    press: tuple[str, ...] = ()
    text: str = ""
    then: tuple[str, ...] = ()


def safe_message(profile: Profile, text: str) -> str:
    """Text that an input box takes as words: no command, no key, and no popup to swallow the Enter."""
    text = _printable(text).strip()
    if not profile.multiline:
        text = " ".join(text.split())
    return f"{text} " if text[:1].isalnum() else f"Message: {text} "


def keys_for(profile: Profile, reading: Reading, choice: Choice, text: str = "") -> Keys:
    form, rules = reading.form, profile.keys
    if form is None:
        raise Refusal(
            f"The agent needs a login. {ATTACH}" if reading.dialog else "The agent shows no dialog."
        )
    if form.shape == "covered":
        raise Refusal(f"A draft in the agent's input box would take the keys. {ATTACH}")
    if form.shape == "tool" and not (form.focus or rules.focus_tool):  # Its answer would go to the agent.
        if choice == "reject":
            return Keys(tuple(rules.reject) or ("Escape",))
        raise Refusal(f"No key is known that hands the keyboard to the agent's command. {ATTACH}")
    if choice == "reject":
        return _reject(rules, form)
    if form.dialog.kind == "login" or form.shape == "pager":
        raise Refusal(f"This is {'a pager or an editor' if form.shape == 'pager' else 'a login'}. {ATTACH}")
    if choice == "approve":
        return _approve(rules, form)
    return _answer(rules, form, " ".join(_printable(text).split()))


def _approve(rules: KeyRules, form: Form) -> Keys:
    # A trust dialog gives the folder's name in brackets, and that may hold any word.
    trust = form.dialog.kind == "trust"
    options = [option.partition("(")[0] if trust else option for option in form.dialog.options]
    yeses = [
        index
        for index, words in enumerate(options)
        if (rules.stop if form.fault else rules.approve).match(words) and not rules.widening.search(words)
    ]
    if not yeses:
        raise Refusal(f'No option of this dialog means "yes, once". {_choices(form)}')
    # No list of widening words is complete, so a yes that adds nothing comes first.
    return _choose(rules, form, min(yeses, key=lambda index: not PLAIN.search(options[index])))


def _reject(rules: KeyRules, form: Form) -> Keys:
    if form.shape == "pager":
        return Keys(("Escape", ":", "c", "q", "Enter") if VIM_STATUS.search(form.dialog.text) else ("q",))
    options = form.dialog.options
    refusals = [index for index, option in enumerate(options) if rules.refuse.match(option)]
    typed = form.shape in ("line", "tool")
    # Enter might land on a yes.
    blind = form.shape == "buttons" if form.pointer is None else form.shape == "columns"
    if refusals and not blind and (typed or not rules.reject or form.dialog.kind == "trust"):
        return _choose(
            rules, form, min(refusals, key=lambda index: bool(rules.widening.search(options[index])))
        )
    return Keys(("C-c",) if form.shape == "line" else tuple(rules.reject) or ("Escape",))


def _answer(rules: KeyRules, form: Form, text: str) -> Keys:
    options, said = form.dialog.options, text.casefold()
    if text.isdecimal() and len(text) < 3 and 1 <= int(text) <= len(options):
        return _choose(rules, form, int(text) - 1)
    named = [index for index, option in enumerate(options) if option.casefold().partition("  ")[0] == said]
    if not named and (form.yes_no or form.dialog.kind != "question"):
        named = [index for index, option in enumerate(options) if said and option.casefold().startswith(said)]
        named = [index for index in named if not rules.widening.search(options[index])]
    if len(named) == 1:
        return _choose(rules, form, named[0])
    closed = options and (text.isdecimal() or form.dialog.kind != "question")
    if form.shape in ("line", "tool") and not (form.yes_no or closed):
        return _typed(rules, form, text)
    for index, option in enumerate(options):
        if text and rules.free_text.match(option):
            return Keys((*_moves(form, index), *rules.open_free_text), text, ("Enter",))
    raise Refusal(f"{text!r} is not one of this dialog's options. {_choices(form)}")


def _choose(rules: KeyRules, form: Form, index: int) -> Keys:
    if form.shape in ("line", "tool"):
        return _typed(rules, form, form.keys[index])
    if form.shape == "columns" and form.pointer is None:
        return Keys((), form.keys[index], ("Enter",))
    if form.shape == "columns" and form.pointer != index:
        raise Refusal(f"No key is known that moves the highlight to that option. {ATTACH}")
    if form.shape == "numbered" and index < 9 and (rules.digits or form.pointer is None):
        return Keys((str(index + 1),) if rules.digits else (str(index + 1), "Enter"))
    return Keys((*_moves(form, index), "Enter"))


def _typed(rules: KeyRules, form: Form, text: str) -> Keys:
    focus = (form.focus,) if form.focus else tuple(rules.focus_tool)
    return Keys(focus if form.shape == "tool" else (), text, ("Enter",))


def _moves(form: Form, index: int) -> tuple[str, ...]:
    steps = index - (form.pointer or 0)
    forth, back = ("Right", "Left") if form.shape == "buttons" else ("Down", "Up")
    return (forth,) * steps + (back,) * -steps


def _choices(form: Form) -> str:
    listed = "; ".join(f"{number}. {option}" for number, option in enumerate(form.dialog.options, 1))
    return f"Answer with one of: {listed}" if listed else ATTACH


def _printable(text: str) -> str:
    return printable(text.replace("\r\n", "\n").replace("\r", "\n"))
