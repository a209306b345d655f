"""Writes what any part of the supervisor logs to its log, and keeps the faults for `status`."""

import logging
import sys
import time
from collections.abc import Callable

SHOWN_FOR = 3600.0
LOGGED_EVERY = 60.0  # For one that repeats.
MOST_SHOWN = 5
LINE_LIMIT = 300


class RecentFaults(logging.Handler):
    """Any thread may log, and so call `on_new`."""

    def __init__(self, mask: Callable[[str], str], on_new: Callable[[], object]) -> None:
        super().__init__(logging.WARNING)
        self._mask, self._on_new = mask, on_new
        self._logged: dict[str, float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            error = record.exc_info[1] if record.exc_info else None
            line = record.getMessage().partition("\n")[0]
            line += f": {type(error).__name__}: {error}" if error else ""
            line, now = " ".join(self._mask(line).split())[:LINE_LIMIT], time.monotonic()
            if line in self._logged and now - self._logged[line] < LOGGED_EVERY:
                return
            others = [pair for pair in self._logged.items() if pair[0] != line]
            self._logged = dict([*others, (line, now)][-MOST_SHOWN:])
            self._on_new()
        print(self._mask(self.format(record)), file=sys.stderr)

    def lines(self) -> list[str]:
        return [line for line, at in self._logged.items() if time.monotonic() - at < SHOWN_FOR]
