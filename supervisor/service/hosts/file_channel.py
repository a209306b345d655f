"""Carries files of any size over a worker's link, in pieces."""

import asyncio
import base64
import shutil
import tarfile
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

from ...errors import Refusal
from .worker import PIECE, Worker

MOST_NAMES = 20_000  # In one question.


class FileChannel:
    """Each function is run on the host, and is first given the mirror."""

    def __init__(self, scratch: Path, call: Callable[..., Awaitable[Any]]) -> None:
        self._scratch, self._call = scratch, call
        self._sending, self._fetching = asyncio.Lock(), asyncio.Lock()

    @property
    def room(self) -> int:
        """What comes is written twice: as it arrives, and unpacked."""
        return shutil.disk_usage(self._scratch).free // 3

    @contextmanager
    def empty_file(self) -> Iterator[Path]:
        with tempfile.NamedTemporaryFile(dir=self._scratch) as file:
            yield Path(file.name)

    async def ask(self, question: Callable[..., list[str]], *args: Any) -> list[str]:
        answer: list[str] = await self._call(Worker.look, question, args)
        return answer

    async def among(self, question: Callable[..., list[str]], store: str, names: list[str]) -> list[str]:
        """Those of the names that it picks."""
        picked = set[str]()
        for start in range(0, len(names), MOST_NAMES):
            picked.update(await self.ask(question, store, names[start : start + MOST_NAMES]))
        return [name for name in names if name in picked]

    async def send(self, file: Path, take: Callable[..., None], *args: Any) -> None:
        async with self._sending:
            with file.open("rb") as content:
                offset = 0
                while len(piece := content.read(PIECE)) == PIECE:
                    await self._call(Worker.take_piece, offset, piece, None, ())
                    offset += PIECE
                await self._call(Worker.take_piece, offset, piece, take, args)

    @asynccontextmanager
    async def fetched(self, give: Callable[..., None], *args: Any) -> AsyncIterator[Path]:
        room = self.room
        with self.empty_file() as file:
            async with self._fetching:
                with file.open("wb") as content:
                    while not content.tell() % PIECE:
                        text = await self._call(Worker.give_piece, content.tell(), give, args)
                        if not content.write(_decoded(text)):
                            break
                        if content.tell() > room:
                            raise Refusal(f"The host's work is over {room >> 20} MiB. Make room for it here.")
            try:
                yield file
            except tarfile.TarError as error:
                raise Refusal(f"The host sent files that cannot be unpacked: {error}") from None


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise Refusal("The host sent its commits in a way that makes no sense.") from None
