"""Presses a dialog's keys, each only while the dialog that was shown is still there."""

import asyncio
import contextlib
from dataclasses import replace

from ....agents.screen.keystrokes import ATTACH, Keys, keys_for
from ....agents.screen.reading import Reading
from ....engine.agent_jobs import Answer
from ....errors import Refusal
from ....system.tmux import panes
from .keyboard import ECHO_WAIT, GLANCE, Exited, Keyboard, squeezed

SETTLES = 0.3  # Some programs drop a key that comes the instant that a dialog is drawn.
LEAVES_WITHIN = 8.0
ARROWS = {"Up": -1, "Down": 1, "Left": -1, "Right": 1}


async def press_answer(keyboard: Keyboard, job: Answer) -> None:
    monitor, mark = keyboard.monitor, f"{job.fingerprint}:{job.choice}"
    # Left by a supervisor that was killed after it had pressed these very keys.
    interrupted = not monitor.answered and await keyboard.read_mark("answer") == mark
    monitor.answered = True
    await asyncio.sleep(monitor.read_since + SETTLES - monitor.resources.clock())
    await monitor.signals.check_input(at_once=True)
    shown = await keyboard.read()
    if _fingerprint(shown) != job.fingerprint:
        if interrupted:
            return
        what = "has changed" if shown.dialog else "has gone"
        raise Refusal(f"The dialog {what}, so no key was pressed. Look at the agent's screen again.")
    if interrupted:
        raise Refusal("This dialog was answered just before a crash, and is showing again. Answer it anew.")
    keys = keys_for(monitor.profile, shown, job.choice, job.text)
    keys, shown = await _move_highlight(keyboard, keys, shown)
    with contextlib.suppress(Exited):  # Refusing to trust a folder ends some programs.
        last = await _type(keyboard, keys, shown, mark)
        # A second key could land on whatever comes next, so there is none.
        if last and not await keyboard.until(lambda now: _has_left(keyboard, last, now), LEAVES_WITHIN):
            raise Refusal(f"The key was pressed, but the dialog is still there. {ATTACH}")


async def _move_highlight(keyboard: Keyboard, keys: Keys, shown: Reading) -> tuple[Keys, Reading]:
    """Returns the keys that are left, and the screen on which the highlight has arrived."""
    if not (moves := [key for key in keys.press if key in ARROWS]):
        return keys, shown
    for key in moves:
        await keyboard.send(panes.press(keyboard.pane, key))
        await asyncio.sleep(GLANCE)
    start = shown.form.pointer if shown.form else None
    target = None if start is None else start + sum(ARROWS[key] for key in moves)

    def arrived(now: Reading) -> bool:
        return bool(now.form and now.form.pointer == target and _fingerprint(now) == _fingerprint(shown))

    if not (moved := await keyboard.until(arrived, ECHO_WAIT)):
        raise Refusal(f"The highlight did not reach the option, so it was not chosen. {ATTACH}")
    return replace(keys, press=keys.press[len(moves) :]), moved


async def _type(keyboard: Keyboard, keys: Keys, shown: Reading, mark: str) -> Reading | None:
    """The screen before the last key, or None if the dialog went before that one was needed."""
    assert shown.form
    pane, shape = keyboard.pane, shown.form.shape
    strokes = [
        *((key, panes.press(pane, key)) for key in keys.press),
        *([(keys.text, panes.type_in(pane, keys.text))] if keys.text else []),
        *((key, panes.press(pane, key)) for key in keys.then),
    ]
    *first, (_, final) = strokes
    now = shown
    for typed, commands in first:
        await keyboard.send(commands, answer=mark)
        now = await keyboard.echo(now)
        ending = squeezed(shown.text)[-40:] + squeezed(typed)
        echoed = keyboard.column > 0 and squeezed(now.text).endswith(ending)
        # A field for free text, or an editor's command line, may not read as a dialog at all.
        has_field = shape == "pager" or (keys.text and shape not in ("line", "columns"))
        in_field = has_field and (not now.dialog or now.dialog.kind == shown.form.dialog.kind)
        asks_more = shown.form.yes_no and typed == keys.text and now.form  # The letter alone was taken.
        if _has_left(keyboard, shown, now) and not echoed and (asks_more or not in_field):
            return None
    await keyboard.send(final, answer=mark)
    return now


def _has_left(keyboard: Keyboard, before: Reading, now: Reading) -> bool:
    """A dialog that is word for word the same, under a transcript that has moved on, is the next one."""
    noise = keyboard.monitor.profile.screen.noise
    moved_on = squeezed(noise.sub("", now.text)) != squeezed(noise.sub("", before.text))
    dropped = bool(now.form and now.form.below and before.form and not before.form.below)
    on_a_line = bool(before.draft) or not before.box  # An answer behind a bare sign reads as a draft.
    entered = dropped or (on_a_line and keyboard.column == 0 and not now.form)  # A typed line was taken.
    return moved_on or entered or _fingerprint(now) != _fingerprint(before)


def _fingerprint(reading: Reading) -> str | None:
    return reading.dialog.fingerprint if reading.dialog else None
