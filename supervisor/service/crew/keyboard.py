"""Pastes messages and presses the keys of dialogs, reading the screen again before every key."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from ...agents.answering import Keys, keys_for
from ...agents.screen import Reading
from ...engine.agent_jobs import Answer, Delivered
from ...errors import Refusal
from ...hosts.tmux import panes
from ...hosts.tmux.syntax import Command
from .agent import Agent

GLANCE = 0.03
ECHO_WAIT = 2.0
PASTE_SETTLES = 0.15  # Some programs take an Enter that follows a paste closely for part of it.
ENTER_WAITS = (1.0, 2.0, 3.0, 4.0)
DIALOG_SETTLES = 0.3  # And some drop a key that comes the instant that a dialog is drawn.
DIALOG_WAIT = 8.0
ATTENDED_FOR = 60.0
ARROWS = ("Up", "Down", "Left", "Right")


class Exited(Refusal):
    def __init__(self) -> None:
        super().__init__("The agent has exited.")


class Keyboard:
    def __init__(self, agent: Agent) -> None:
        if agent.pane is None:
            raise Exited
        self._agent, self._pane, self._server = agent, agent.pane, agent.post.server
        self._column = 0

    async def deliver(self, number: int, prepare: Callable[[], str]) -> Delivered:
        """`prepare` gives the text, and is called only when it is about to be pasted."""
        last, _, stage = (await panes.read_mark(self._server, self._pane, "message")).partition(":")
        stage = stage if last == str(number) else ""
        if stage == "taken":
            return Delivered("sent")
        if await self._is_attended():
            return Delivered("later", "a person is typing in the pane")
        reading = await self._read()
        if not stage:
            if reading.state == "limited" and reading.form:
                await self._send(
                    panes.press(self._pane, *keys_for(self._agent.profile, reading, "reject").press)
                )
            if reason := _occupied(reading):
                return Delivered("later", reason)
            await self._send(panes.paste(self._pane, prepare()), message=f"{number}:pasted")
            empty = reading.text
            await self._await(lambda now: bool(now.draft or now.form) or now.text != empty, ECHO_WAIT)
            reading = await self._settled()
        if stage != "entered" or reading.draft:
            if reading.form or (reading.state == "idle" and not reading.box):
                return Delivered("later", "a dialog or a shell has taken the place of the input box")
            if failure := await self._submit(number, reading):
                return Delivered("failed", failure)
        await self._send([], message=f"{number}:taken")
        return Delivered("sent")

    async def _submit(self, number: int, pasted: Reading) -> str:
        """Presses Enter, and again only while the very same draft is still in the box."""
        self._agent.hear_hooks()
        turns, draft = self._agent.hooks.turns, _squeezed(pasted.draft)

        def began(now: Reading) -> bool:
            self._agent.hear_hooks()
            if self._agent.hooks.turns > turns:
                return True
            return not now.draft and (bool(draft) or (now.text, now.state) != (pasted.text, pasted.state))

        for patience in ENTER_WAITS:
            await self._send(panes.press(self._pane, "Enter"), message=f"{number}:entered")
            try:
                if await self._await(began, patience):
                    return ""
                attended, now = await self._is_attended(), await self._read()
            except Exited:
                return ""  # What it made of the message is for its report or its exit status to say.
            if began(now):
                return ""
            if attended or now.form or not draft or _squeezed(now.draft) != draft:
                break
        return "no turn began after Enter"

    async def answer(self, job: Answer, *, interrupted: bool) -> None:
        """`interrupted`: a supervisor was killed after it had pressed these very keys."""
        await asyncio.sleep(self._agent.read_since + DIALOG_SETTLES - self._agent.post.clock())
        shown = await self._read(unwrap=False)
        if _fingerprint(shown) != job.fingerprint:
            if interrupted:
                return
            what = "has changed" if shown.dialog else "has gone"
            raise Refusal(f"The dialog {what}, so no key was pressed. Look at the agent's screen again.")
        if interrupted:
            raise Refusal(
                "This dialog was answered just before a crash, and is showing again. Answer it anew."
            )
        keys = keys_for(self._agent.profile, shown, job.choice, job.text)
        try:
            keys, shown = await self._move(job, keys, shown)
            await self._work(job, keys, shown)
            # A second key could land on whatever comes next, so there is none.
            if not await self._await(lambda now: self._has_left(shown, now), DIALOG_WAIT, unwrap=False):
                raise Refusal(
                    "The key was pressed, but the dialog is still there. Attach to the pane to see why."
                )
        except Exited:
            return  # Refusing to trust a folder ends some programs.

    async def _move(self, job: Answer, keys: Keys, shown: Reading) -> tuple[Keys, Reading]:
        """Moves the highlight, and sees it arrive. Returns the keys that are left."""
        moves = [key for key in keys.press if key in ARROWS]
        if not moves:
            return keys, shown
        assert shown.form
        for key in moves:
            await self._send(panes.press(self._pane, key))
            await asyncio.sleep(GLANCE)
        start = shown.form.pointer
        target = None if start is None else start + sum(-1 if key in ("Up", "Left") else 1 for key in moves)

        def arrived(now: Reading) -> bool:
            return bool(now.form and now.form.pointer == target and _fingerprint(now) == job.fingerprint)

        if not (moved := await self._await(arrived, ECHO_WAIT, unwrap=False)):
            raise Refusal("The highlight did not reach the option, so it was not chosen. Attach to the pane.")
        return replace(keys, press=keys.press[len(moves) :]), moved

    async def _work(self, job: Answer, keys: Keys, shown: Reading) -> None:
        assert shown.form
        strokes = [(key, panes.press(self._pane, key)) for key in keys.press]
        strokes += [(keys.text, panes.type_in(self._pane, keys.text))] if keys.text else []
        strokes += [(key, panes.press(self._pane, key)) for key in keys.then]
        now = shown
        for place, (typed, commands) in enumerate(strokes, 1):
            await self._send(commands, answer=answer_mark(job))
            if place == len(strokes):
                return
            before = now.text
            await self._await(lambda now, before=before: now.text != before, ECHO_WAIT / 2, unwrap=False)  # type: ignore[misc]
            now = await self._settled(unwrap=False)
            echoed = self._column > 0 and _squeezed(now.text).endswith(
                _squeezed(shown.text)[-40:] + _squeezed(typed)
            )
            # A field for free text opens in place of the options, and may not read as a dialog at all.
            field = keys.text and shown.form.shape != "line"
            in_field = field and (not now.dialog or now.dialog.kind == shown.form.dialog.kind)
            if self._has_left(shown, now) and not echoed and not in_field:
                return  # It acted on a single key. The rest would go to whatever came next.

    def _has_left(self, shown: Reading, now: Reading) -> bool:
        """A dialog that is word for word the same, under a transcript that has moved on, is the next one."""
        noise = self._agent.profile.screen.noise
        moved_on = _squeezed(noise.sub("", now.text)) != _squeezed(noise.sub("", shown.text))
        return _fingerprint(now) != _fingerprint(shown) or moved_on

    async def _send(self, commands: list[Command], **marks: str) -> None:
        await self._server.run(*commands, *(panes.mark(self._pane, *mark) for mark in marks.items()))

    async def _is_attended(self) -> bool:
        _, typists = await panes.survey(self._server)
        return typists.get(self._pane.id, ATTENDED_FOR) < ATTENDED_FOR

    async def _read(self, *, unwrap: bool = True) -> Reading:
        """With colours, which tell a placeholder from a draft. A long draft at a plain prompt wraps."""
        capture = await panes.capture(self._server, self._pane, panes.COLOURED)
        if capture is None or capture.dead:
            raise Exited
        self._column = capture.cursor[0]
        reading = self._agent.read(capture)
        if unwrap and not reading.box and self._column:
            whole = await panes.capture(self._server, self._pane, panes.UNWRAPPED)
            if whole and (joined := whole.text.count("\n") - capture.text.count("\n")):
                cursor = (self._column, capture.cursor[1] + joined)
                unwrapped = self._agent.read(replace(whole, cursor=cursor))
                return unwrapped if unwrapped.draft else reading
        return reading

    async def _await(
        self, holds: Callable[[Reading], bool], seconds: float, *, unwrap: bool = True
    ) -> Reading | None:
        deadline = time.monotonic() + seconds
        while True:
            late = time.monotonic() > deadline
            await asyncio.sleep(GLANCE)
            if holds(now := await self._read(unwrap=unwrap)):
                return now
            if late:
                return None

    async def _settled(self, *, unwrap: bool = True) -> Reading:
        now = await self._read(unwrap=unwrap)
        for _ in range(20):
            await asyncio.sleep(PASTE_SETTLES)
            before, now = now, await self._read(unwrap=unwrap)
            if now.draft == before.draft and (now.draft or now.text == before.text):
                break
        return now


def answer_mark(job: Answer) -> str:
    return f"{job.fingerprint}:{job.choice}"


def _occupied(reading: Reading) -> str:
    if reading.form:
        return "a dialog is open"
    if reading.state == "working":
        return "the agent is working"
    if not reading.box:
        return "the agent shows no input box"
    return "a draft is in the input box" if reading.draft else ""


def _fingerprint(reading: Reading) -> str | None:
    return reading.dialog.fingerprint if reading.dialog else None


def _squeezed(text: str) -> str:
    return "".join(text.split())
