"""Reads from an agent's words how long a usage limit lasts."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from ...settings import SECONDS_IN

AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*,? ?")
AFTER = re.compile(rf"(?:retry(?:ing)?|again|resets?) (?:in|after) ((?:{AMOUNT.pattern})+)", re.IGNORECASE)
AT = re.compile(
    r"(?:resets|again|automatically)(?: at)? (\d\d?)(?::([0-5]\d)|(?= ?[ap]m\b))"
    r"(?: ?([ap])m\b)?(?: \(([\w/+-]+)\))?",
    re.IGNORECASE,
)
# A time of day further off than this has more likely just passed.
FURTHEST = timedelta(hours=12)
LONGEST_WAIT = 31 * SECONDS_IN["d"]


def seconds_left(words: str, clock: Callable[[], datetime]) -> float | None:
    if after := AFTER.search(words):
        amounts = AMOUNT.findall(after[1].lower())
        return min(sum(float(count) * SECONDS_IN[unit] for count, unit in amounts), LONGEST_WAIT)
    if not (at := AT.search(words)):
        return None
    try:
        now = clock().astimezone(ZoneInfo(at[4])) if at[4] else clock()
    except (KeyError, ValueError, OSError):
        return None
    hour = int(at[1]) % 12 + (12 if at[3] in "pP" else 0) if at[3] else int(at[1]) % 24
    # The time is shown without its seconds, so wait for the end of that minute.
    left = (now.replace(hour=hour, minute=int(at[2] or 0), second=59) - now) % timedelta(days=1)
    return left.total_seconds() if left < FURTHEST else None
