"""Reads from an agent's words how long a usage limit lasts."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from ...settings import SECONDS_IN

AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*,? ?")
AFTER = re.compile(rf"(?:retry(?:ing)?|again|resets?) (?:in|after) ((?:{AMOUNT.pattern})+)", re.IGNORECASE)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
AT = re.compile(
    rf"(?:resets?|again|automatically|until|access)(?: on| at)?"
    rf"(?: (?P<weekday>{'|'.join(WEEKDAYS)})[a-z]*,?| tomorrow)?"
    rf"(?: (?P<month>{'|'.join(MONTHS)})[a-z]*\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,?"
    r"(?: (?P<year>\d{4}),?)?| (?P<date>\d{4}-\d\d-\d\d))?"
    r"(?:(?: at)?[ T](?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::[\d.]+)?|(?= ?[ap]m\b))"
    r"(?: ?(?P<half>[ap])m\b)?|(?(month)|(?(date)|(?!))))"
    r"(?: \((?P<zone>[\w/+:-]+)\)"
    r"| ?(?P<bare>Z\b|(?:UTC|GMT|[ECMP][SD]T|CES?T)\b(?:[+-][\d:]+)?|[+-]\d\d:\d\d))?",
    re.IGNORECASE,
)
OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?(\d\d)?")
HOURS_AHEAD = {
    "Z": 0,
    "EST": -5,
    "EDT": -4,
    "CST": -6,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CEST": 2,
}
UNIX_TIME = re.compile(r"reached\|(\d{10})\b")
JUST_PASSED = timedelta(hours=2)  # A time of day this long ago does not mean tomorrow's.
LONGEST_WAIT = 31 * SECONDS_IN["d"]


def seconds_left(words: str, clock: Callable[[], datetime]) -> float | None:
    if after := AFTER.search(words):
        amounts = AMOUNT.findall(after[1].lower().replace("millis", "ms"))
        return min(sum(float(count) * SECONDS_IN[unit] for count, unit in amounts), LONGEST_WAIT)
    if stamp := UNIX_TIME.search(words):
        left = int(stamp[1]) - clock().timestamp()
    elif at := AT.search(words):
        try:
            now = clock().astimezone(_zone(zone)) if (zone := at["zone"] or at["bare"]) else clock()
            # By timestamps, since the clocks may go forward or back before then.
            left = _moment(at, now).timestamp() - now.timestamp()
        except (KeyError, ValueError, OSError, OverflowError):
            return None
    else:
        return None
    return min(left, LONGEST_WAIT) if left > 0 else None


def _zone(name: str) -> tzinfo:
    if offset := OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(ahead if offset[1] == "+" else -ahead)
    return timezone(timedelta(hours=HOURS_AHEAD[name])) if name in HOURS_AHEAD else ZoneInfo(name)


def _moment(at: re.Match[str], now: datetime) -> datetime:
    hour = int(at["hour"] or 0)
    hour = hour % 12 + (12 if at["half"] in "pP" else 0) if at["half"] else hour % 24
    # The time is shown without its seconds, so wait for the end of that minute.
    end = now.replace(hour=hour, minute=int(at["minute"] or 0), second=59)
    if at["date"]:
        return datetime.combine(datetime.fromisoformat(at["date"]), end.timetz())
    if at["month"]:
        month = MONTHS.index(at["month"].lower()) + 1
        year = int(at["year"] or now.year + (month < now.month - 6))
        return end.replace(year=year, month=month, day=int(at["day"]))
    if at["weekday"]:
        end += timedelta(days=(WEEKDAYS.index(at["weekday"].lower()) - now.weekday()) % 7)
    elif "tomorrow" in at[0].lower():
        end += timedelta(days=1)
    return end + timedelta(days=7 if at["weekday"] else 1) if end < now - JUST_PASSED else end
