"""The supervisor's end of the stdio that a worker is started on.

Calls go out pickled, as a worker does whatever its supervisor says. What comes back is JSON, and not trusted.
"""

import asyncio
import itertools
import json
import math
import pickle
import re
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import last_lines
from ...json_records import check_storable
from ..programs import signal_group
from ..threads import blocking
from . import bootstrap
from .bundle import bundle_archive, bundle_digest
from .frames import LONGEST_MESSAGE, keep_beating, read_frame, send_frame
from .transport import Prefix, Unreachable

SILENCE = 20.0
START_PATIENCE = 60.0
SAID_KEPT = 2_000
# One line, so that any login shell passes it on.
FIRST_LINE = "import sys;exec(eval(sys.stdin.buffer.readline()))"


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _explain_python(python: str, said: str) -> str:
    if not re.search(rf"{re.escape(python)}\W+((command )?not found|No such file)", said):
        return said
    return f"{python} is not found there. Install Python 3.11 or newer, or give its full path as `python`."


class StdioLink:
    def __init__(self, process: asyncio.subprocess.Process, heard: Callable[[Any], None]) -> None:
        assert process.stdin and process.stdout
        self.trouble = ""  # Why it has ended.
        self.fell_silent = False
        self.ended = asyncio.Event()
        self._process, self._writer, self._reader = process, process.stdin, process.stdout
        self._heard = heard
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._said = b""
        self._listening = asyncio.create_task(self._keep_stderr())
        self._tasks = [self._listening]

    @classmethod
    async def open(
        cls, prefix: Prefix, python: str, env: Mapping[str, str], module: str, heard: Callable[[Any], None]
    ) -> "StdioLink":
        """Runs the module there. `heard` gets what it says unasked, and ends the link by a `ValueError`."""
        argv, pipe = prefix.argv([python, "-ISc", FIRST_LINE, "wavedeck-worker"]), asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *argv, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd="/", start_new_session=True
            )
        except OSError as error:
            raise Unreachable(f"Cannot run {argv[0]}: {error.strerror}") from None
        link = cls(process, heard)
        try:
            await link._boot(module)
        except TimeoutError:
            link.close(f"no answer within {START_PATIENCE:g} s")
        except (EOFError, ValueError, ConnectionError, asyncio.LimitOverrunError):
            said = await link._last_words()
            link.close(prefix.explain(said) or _explain_python(python, said))
        except BaseException:
            link.close("it was closed")
            raise
        if link.trouble:
            raise Unreachable(link.trouble)
        link._tasks += map(asyncio.create_task, (link._keep_reading(), keep_beating(link._writer)))
        return link

    async def _boot(self, module: str) -> None:
        call = f"unpack_and_run({await blocking(bundle_digest)!r}, {module!r})"
        self._writer.write(f"{f'{Path(bootstrap.__file__).read_text()}{call}'!a}\n".encode())
        async with asyncio.timeout(START_PATIENCE):
            await self._reader.readuntil(bootstrap.GREETING)  # A login script may have written before it.
            missing = await self._reader.readline() == b"missing\n"
        if missing:
            archive = await blocking(bundle_archive)
            self._writer.write(b"%d\n%s" % (len(archive), archive))
        # Nothing more is sent until it is there, or the bootstrap's buffer would take it.
        await read_frame(self._reader, START_PATIENCE * (1 + 4 * missing), LONGEST_MESSAGE)

    async def call(self, request: object) -> Any:
        """The worker's own answer, or else `Unreachable`. If cancelled, it waits for the work to stop."""
        if self.trouble:
            raise Unreachable(self.trouble)
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            send_frame(self._writer, pickle.dumps((number, request), 5))
            await asyncio.wait([answer])
        except asyncio.CancelledError:
            send_frame(self._writer, pickle.dumps((number, None), 5))
            await asyncio.wait([answer])
            raise
        finally:
            del self._waiting[number]
        if answer.cancelled():
            raise Unreachable(self.trouble)
        return answer.result()

    def notify(self, request: object) -> None:
        send_frame(self._writer, pickle.dumps((0, request), 5))

    async def _keep_reading(self) -> None:
        try:
            while True:
                frame = await read_frame(self._reader, SILENCE, LONGEST_MESSAGE)
                number, body = json.loads(frame, parse_constant=int, parse_float=_finite)
                check_storable(body)
                if not number:
                    self._heard(body)
                elif (answer := self._waiting.get(number)) and not answer.done():
                    answer.set_result(body)
                    for _ in range(2):  # So that its caller has it before any news that came after it.
                        await asyncio.sleep(0)
        except TimeoutError:
            self.fell_silent = True
            self.close(f"it has been silent for {SILENCE:g} s")
        except (EOFError, ConnectionError):
            self.close(await self._last_words())
        except (ValueError, TypeError, RecursionError):
            self.close("its worker said something that makes no sense")
        except Exception as error:  # Or its callers would wait for ever.
            self.close(f"wavedeck met a fault of its own: {error!r}")

    async def _keep_stderr(self) -> None:
        assert self._process.stderr
        while piece := await self._process.stderr.read(SAID_KEPT):
            self._said = (self._said + piece)[-2 * SAID_KEPT :]

    async def _last_words(self) -> str:
        """The prefix's exit status is left out: kubectl's is 0 when the link is lost."""
        await asyncio.wait([self._listening], timeout=1)
        said = last_lines(self._said.decode(errors="replace").strip(), SAID_KEPT).splitlines()
        return " ".join(line.strip() for line in said[-3:]) or "the link has closed"

    def close(self, trouble: str) -> None:
        """The worker leaves as its input ends."""
        if self.trouble:
            return
        self.trouble = trouble
        self._writer.close()
        if self._process.returncode is None:
            with suppress(RuntimeError):
                asyncio.get_running_loop().call_later(SILENCE * (not self.fell_silent), self._kill)
        for pending in (*self._waiting.values(), *self._tasks):
            pending.cancel()
        self.ended.set()

    def _kill(self) -> None:
        if self._process.returncode is None:
            signal_group(self._process.pid, signal.SIGKILL)
