"""The messages between a supervisor and a worker: each is its length and its bytes.

Both ends send an empty one every few seconds, since a cut link may never say that it is cut.
"""

import asyncio
import struct

LENGTH = struct.Struct(">I")
HEARTBEAT = 4.0
AT_ONCE = 1 << 18
LONGEST_MESSAGE = 64 << 20  # Of a worker.


def send_frame(writer: asyncio.StreamWriter, body: bytes) -> None:
    if not writer.is_closing():
        writer.write(LENGTH.pack(len(body)) + body)


async def keep_beating(writer: asyncio.StreamWriter) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT)
        send_frame(writer, b"")


async def read_frame(reader: asyncio.StreamReader, silence: float, most: int = 1 << 32) -> bytes:
    """Raises `EOFError`, `TimeoutError` after that much silence, or `ValueError` if it is too long."""
    size = 0
    while not size:
        (size,) = LENGTH.unpack(await _read(reader, LENGTH.size, silence))
    if size > most:
        raise ValueError("a message over the limit")
    return await _read(reader, size, silence)


async def _read(reader: asyncio.StreamReader, size: int, silence: float) -> bytes:
    """A slow link is not a silent one, so the wait starts anew with each piece."""
    body = bytearray()
    while len(body) < size:
        async with asyncio.timeout(silence):
            if not (piece := await reader.read(min(size - len(body), AT_ONCE))):
                raise EOFError
        body += piece
    return bytes(body)
