"""Text for a terminal, shared by the commands and the console. Cheap to import."""

import os
import re
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..supervisor.ansi import COLOURS

if TYPE_CHECKING:
    from ..supervisor.service.api.views import HostView

PHASE_GLYPHS = {
    "todo": "○",
    "queued": "◌",
    "running": "●",
    "fix": "↯",
    "waiting": "◆",
    "blocked": "✗",
    "ready": "▲",
    "pr-open": "⇡",
    "merged": "✓",
    "no-ship": "–",
    "done": "✓",
    "archived": "⊘",
    "backlog": "·",
}
AGENT_GLYPHS = {
    "starting": "◔",
    "working": "●",
    "idle": "○",
    "prompt": "◆",
    "limited": "◷",
    "error": "!",
    "still": "◇",
    "silent": "…",
    "stuck": "■",
    "suspended": "◌",
    "gone": "✗",
}
GLYPHS = PHASE_GLYPHS | AGENT_GLYPHS

# Colours and cursor moves are dropped. Any other sequence is shown, as dropping it could hide code in a diff.
DROPPED = re.compile(rf"{COLOURS.pattern}|\r(?=\n)")
# Control characters but tab and newline, line separators, changes of direction, and half characters.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
CONTROL_PICTURES = 0x2400
MOST_NAMES = 12
FILLER = re.compile(r"([ \u2500-\u259f=_-])\1{7,}")


def plain(text: str) -> str:
    """Makes escape sequences and control characters harmless. Newlines and tabs stay."""
    return text if text.isprintable() else UNSAFE.sub(_picture, DROPPED.sub("", text))


def _picture(control: re.Match[str]) -> str:
    code = ord(control[0])
    return chr(CONTROL_PICTURES + code) if code < 0x20 else "\ufffd"


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def narrowed(line: str, width: int) -> str:
    """A line of a wider screen, with its longest rule or padding shortened if that makes it fit."""
    line = line.rstrip()
    filler = max(FILLER.finditer(line), key=lambda found: len(found[0]), default=None)
    if filler and 0 < (excess := len(line) - width) < len(filler[0]):
        return line[: filler.start()] + line[filler.start() + excess :]
    return line


def duration(seconds: float) -> str:
    """The two largest units: 45s, 3m 05s, 2h 10m, 1d 03h."""
    minutes, secs = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours:02}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {secs:02}s" if minutes else f"{secs}s"


def time_of_day(when: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(when))


def listed(names: Sequence[str], joint: str = ", ") -> str:
    more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    return joint.join(names[:MOST_NAMES]) + more


def epic_heading(epic: str | None, title: str, joint: str = "  ") -> str:
    """A title that only repeats the id is left out."""
    return joint.join(dict.fromkeys(filter(None, (epic, one_line(title)))))


def host_load(host: "HostView") -> str:
    if host["reachable"] is False:
        return f"{host['name']} unreachable"
    gates = f" +{count(host['gates'], 'gate')}" if host["gates"] else ""
    return f"{host['name']} {host['agents']}/{host['max_agents']}{gates}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def notification(text: str) -> str:
    """The bell and a desktop notice. Both travel over ssh, and a terminal ignores what it does not know."""
    notice = f"\x1b]9;wavedeck: {one_line(text)[:200]}\x1b\\"
    if "TMUX" in os.environ:
        notice = "\x1bPtmux;" + notice.replace("\x1b", "\x1b\x1b") + "\x1b\\"
    return "\a" + notice
