"""Keeps a process within GitHub's rate limits, both those that it has met and those that it would."""

import threading
import time
from collections import defaultdict, deque

# Seconds, and how much may be spent in them. GitHub takes 80 writes a minute and 500 an hour.
WRITES = ((60, 70), (3600, 480))
# Of the user's 5,000 points an hour, reading the board takes at most 1,500.
BOARD_POINTS = ((600, 250),)


class Quota:
    def __init__(self, limits: tuple[tuple[int, int], ...]) -> None:
        self._limits = limits
        self._spent: deque[float] = deque(maxlen=max(most for _, most in limits))  # A time for each unit.
        self._lock = threading.Lock()

    def spend(self, units: int = 1) -> None:
        with self._lock:
            self._spent.extend([time.time()] * units)

    def free_at(self) -> float:
        with self._lock:
            spent = self._spent
            return max((spent[-most] + span for span, most in self._limits if len(spent) >= most), default=0)


class HostLimits:
    def __init__(self) -> None:
        self.until = 0.0  # When the limit that GitHub last reported ends.
        self.writes = Quota(WRITES)
        self.board_points = Quota(BOARD_POINTS)


# The tracker and the pull requests spend one user's allowance.
LIMITS: defaultdict[str, HostLimits] = defaultdict(HostLimits)
