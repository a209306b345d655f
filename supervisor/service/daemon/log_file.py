"""The supervisor's own log, as a stream that stays small and never fails. Cheap to import."""

import io
import os
from contextlib import suppress

LOG_LIMIT = 1 << 20


class BoundedLog(io.TextIOBase):
    """The descriptor must append. When the file is too long, its older half goes."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def write(self, text: str) -> int:
        with suppress(OSError):  # A full disk must not make a second fault of the report of a first.
            os.write(self._descriptor, text[-LOG_LIMIT // 8 :].encode(errors="backslashreplace"))
            if (size := os.fstat(self._descriptor).st_size) > LOG_LIMIT:
                newer = os.pread(self._descriptor, LOG_LIMIT // 2, size - LOG_LIMIT // 2)
                os.ftruncate(self._descriptor, 0)
                os.write(self._descriptor, newer)
        return len(text)
