"""Tries the gates in the sandbox. Of what fails only there, it finds by trial the settings that allow it."""

import hashlib
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ...engine.jobs import CommandResult
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ...system.files import write_atomically
from ...system.sandbox.availability import trouble
from ...system.threads import blocking
from ..project.config import Config
from .base_gates import BaseGates
from .grants import Grant, Suspects, granted, lines_granting

MOST_TRIES = 60
# The search, and one try in it, get this many times as long as the gates take outside, within these seconds.
SEARCH_TIME, TRY_TIME = (20, 180, 1200), (4, 30)

Say = Callable[[str], None]


async def try_before_run(config: Config, say: Say, executor: LocalExecutor | None = None) -> None:
    """Refuses only what is the sandbox's fault. A base that fails outside too is the fixer's business."""
    trial = SandboxTrial(await blocking(BaseGates, config, executor), say)
    if not await blocking(trial.is_settled):
        result = await trial.run()
        say("They pass there." if result.passed else "They fail outside it too, so it is not to blame.")


class _Spent(Exception):
    """The search has used up its tries or its time."""


class SandboxTrial:
    def __init__(self, gates: BaseGates, say: Say) -> None:
        self._gates, self._say = gates, say
        self._settings = settings = replace(gates.settings, confined=True)
        self._note = gates.project.state / "sandbox-trial"
        reach = {key: value for key, value in settings.sandbox.by_key().items() if key != "use"}
        tried = settings.setup, settings.checks, settings.copy, reach
        self._passed = hashlib.sha256(repr(tried).encode()).hexdigest()
        self._base_fails = f"{self._passed} {gates.commit}"
        self._tries, self._deadline = 0, 0.0

    def is_settled(self) -> bool:
        with suppress(OSError, ValueError):
            return self._note.read_text() in (self._passed, self._base_fails)
        return False

    async def run(self) -> CommandResult:
        """A pass inside, or a failure outside. What fails only inside is refused, and never remembered."""
        self._say("Trying the gates in the sandbox…")
        self._note.unlink(missing_ok=True)
        async with self._gates:
            if not (result := await self._inside(())).passed:
                if why := await blocking(trouble):  # It has broken since the supervisor looked.
                    raise Refusal(why)
                self._say("They fail there. Trying them outside it…")
                failure, began = result, time.time() - 1  # A file's clock is coarser.
                if (result := await self._gates.run(self._gates.settings)).passed:
                    result = await self._explain(failure, result.seconds, began)
        with suppress(OSError):
            self._gates.project.make_private_folders()
            write_atomically(self._note, (self._passed if result.passed else self._base_fails).encode())
        return result

    async def _inside(self, grants: Sequence[Grant]) -> CommandResult:
        try:
            return await self._gates.run(granted(self._settings, grants))
        except Refusal as refusal:  # As when a submodule cannot be fetched.
            return CommandResult(False, "git checkout", str(refusal))

    async def _attempt(self, grants: Sequence[Grant]) -> CommandResult:
        self._tries += 1
        if self._tries > MOST_TRIES or time.monotonic() > self._deadline:
            raise _Spent
        if self._tries % 5 == 0:
            self._say(f"Still looking: try {self._tries} of at most {MOST_TRIES}…")
        return await self._inside(grants)

    async def _explain(self, failure: CommandResult, seconds: float, began: float) -> CommandResult:
        """Returns only if the check proves to be flaky."""
        self._say("They pass outside. Looking for what the sandbox keeps from them…")
        gates, settings = self._gates, self._settings
        times, least, most = SEARCH_TIME
        self._deadline = time.monotonic() + min(max(times * seconds, least), most)
        unless_hung = failure.seconds if failure.seconds < settings.timeout else 0
        patience = max(TRY_TIME[0] * seconds, TRY_TIME[1]) + unless_hung
        self._settings = replace(settings, timeout=min(settings.timeout, patience))
        suspects = await blocking(lambda: Suspects(gates.worktree(settings), gates.env, began))
        if (again := await self._inside(())).passed:
            return again
        needed: list[Grant] = []
        with suppress(_Spent):
            needed = await self._fewest(await self._enough(suspects, again))
        # A flaky check may have passed for no reason of ours, so both halves of the claim are tried afresh.
        if (again := await self._inside(())).passed:
            return again
        if needed and (await self._inside(needed)).passed:
            advice = [*lines_granting(settings, needed), "With that they pass in the sandbox."]
            advice += filter(None, map(suspects.exposure, needed))
        else:
            advice = [
                f"No setting that allows it was found (tries: {min(self._tries, MOST_TRIES)}). Mend the "
                "command, or allow what it needs with `env`, `read`, `write`, `ports` or `network`.",
                "To run agents unconfined instead, under [sandbox] in .wavedeck/config.toml, set:",
                "  use = false",
            ]
        lead = f"`{failure.command}` passes outside the sandbox but fails in it, so no ticket would land."
        lines = [lead, await blocking(gates.quoted, failure), *advice]
        raise Refusal(await blocking(gates.masked, "\n".join(lines)))

    async def _enough(self, suspects: Suspects, result: CommandResult) -> list[Grant]:
        """Allows ever more until the gates pass. Each failure may name what the last one hid."""
        grants: list[Grant] = []
        lots, commands = suspects.unnamed(), (*self._settings.setup, *self._settings.checks)
        while not result.passed:
            text = "\n".join((result.tail, *commands, *self._settings.copy))
            lot: list[Grant] | None = await blocking(suspects.named_in, text, self._gates.refusals)
            while lot is not None and set(lot).issubset(grants):
                lot = await blocking(next, lots, None)
            if lot is None:
                return []
            result = await self._attempt(grants := list(dict.fromkeys([*grants, *lot])))
        return grants

    async def _fewest(self, grants: list[Grant]) -> list[Grant]:
        """The last of the shortest start that is enough is needed. What comes before it is searched again."""
        needed: list[Grant] = []
        while grants and not (needed and (await self._attempt(needed)).passed):
            short, enough = 0, len(grants)
            while enough - short > 1:
                middle = (short + enough) // 2
                if (await self._attempt([*grants[:middle], *needed])).passed:
                    enough = middle
                else:
                    short = middle
            grants, needed = grants[:short], [grants[short], *needed]
        return needed
