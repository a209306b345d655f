"""Pastes a message into an input box, and sees that a turn begins."""

from collections.abc import Callable

from ....agents.profile import NEVER
from ....agents.screen.dialogs import ends_with_decision
from ....agents.screen.reading import Reading
from ....engine.agent_jobs import Delivered
from ....system.tmux import panes
from .keyboard import Exited, Keyboard, squeezed

ENTER_WAITS = (1.0, 2.0, 3.0, 4.0)
LATE_ECHO = 20.0


async def paste_message(keyboard: Keyboard, number: int, prepare: Callable[[], str]) -> Delivered:
    """`prepare` gives the text, and is called only when that is about to be pasted."""
    last, _, stage = (await keyboard.read_mark("message")).partition(":")
    stage = stage if last == str(number) else ""
    if stage == "taken":
        return Delivered("sent")
    if await keyboard.is_attended():
        return await _give_way(keyboard, stage)
    reading, echoed = await keyboard.read(), False
    if not stage:
        if reason := _occupied(reading):
            return Delivered("later", reason)
        if await keyboard.monitor.resources.executor.shell_waits(keyboard.pane.pid):
            return Delivered("later", "a shell has taken the agent's place")
        text = prepare()
        await keyboard.send(panes.paste(keyboard.pane, text), message=f"{number}:pasted")
        reading = await keyboard.echo(reading)
        if keyboard.monitor.profile.multiline and _is_empty(reading):
            # It drew its box before it began to read, and would take an early Enter for part of the paste.
            await keyboard.until(lambda now: not _is_empty(now), LATE_ECHO)
            reading = await keyboard.echo(reading)
        if await keyboard.is_attended():
            return await _give_way(keyboard, "pasted")
        # A tall draft can push the top of the box off the screen.
        echoed = reading.state == "working" and squeezed(text)[-20:] in squeezed(reading.text)
    if stage != "entered" or reading.draft:
        if reading.form or not (reading.box or echoed):
            return Delivered("later", "something else has taken the place of the input box")
        # They may be a dialog that has the keyboard, and Enter would approve it.
        if not reading.draft and ends_with_decision(keyboard.monitor.profile, reading.transcript):
            return Delivered("later", "the message did not reach the input box, and options stand over that")
        if not await _submit(keyboard, number, reading):
            if await keyboard.is_attended():
                return await _give_way(keyboard, "entered")
            return Delivered("failed", "no turn began after Enter")
    await keyboard.send([], message=f"{number}:taken")
    return Delivered("sent")


async def _give_way(keyboard: Keyboard, stage: str) -> Delivered:
    """A paste that a person types into is theirs to send or clear. The message then needs an empty box."""
    if stage == "pasted" or (stage == "entered" and (await keyboard.read()).draft):
        await keyboard.send([], message="")
    return Delivered("later", "a person is typing in the pane")


async def await_history(keyboard: Keyboard) -> None:
    if (shown := keyboard.monitor.profile.history_shown).pattern != NEVER:
        await keyboard.until(lambda now: bool(shown.search(now.text)), LATE_ECHO)


def _is_empty(reading: Reading) -> bool:
    return bool(reading.box) and not reading.draft and reading.state != "working"


def _occupied(reading: Reading) -> str:
    if reading.form:
        return "a dialog is open"
    if reading.state == "working":
        return "the agent is working"
    if not reading.box:
        return "the agent shows no input box"
    return "a draft is in the input box" if reading.draft else ""


async def _submit(keyboard: Keyboard, number: int, pasted: Reading) -> bool:
    """Presses Enter, and again only while the very same draft is still in the box."""
    monitor = keyboard.monitor
    monitor.hear_hooks()
    turns, draft = monitor.hooks.turns, squeezed(pasted.draft)

    def began(now: Reading) -> bool:
        monitor.hear_hooks()
        changed = bool(draft) or (now.text, now.state) != (pasted.text, pasted.state)
        return monitor.hooks.turns > turns or (changed and not now.draft)

    for patience in ENTER_WAITS:
        await keyboard.send(panes.press(keyboard.pane, "Enter"), message=f"{number}:entered")
        try:
            if await keyboard.until(began, patience):
                return True
            attended, now = await keyboard.is_attended(), await keyboard.read()
        except Exited:
            return True  # What it made of the message is for its report or its exit status to say.
        if began(now):
            return True
        if attended or now.form or not draft or squeezed(now.draft) != draft:
            break
    return False
