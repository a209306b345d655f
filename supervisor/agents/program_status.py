"""Reads the status that a program announces in its output, by the sequence OSC 7501."""

import base64
import re
from dataclasses import dataclass

INTRODUCER = b"\x1b]7501;"
# The protocol's own limits.
LONGEST_SEQUENCE = 4096
MOST_RECORDS = 64
RECORD_ID = re.compile(r"[\w.+-]{1,32}(?:/[\w.+-]{1,32}){0,7}", re.ASCII)
STATES = ("idle", "working", "blocked", "done", "error", "clear")
KINDS = ("permission", "question", "auth")
ROOT = ""
# As in a terminal, any other escape cuts a sequence short, and so do CAN and SUB.
SEQUENCE = re.compile(rb"\x1b\]7501;([^\x07\x18\x1a\x1b]*+)(?:(\x07|\x1b\\)|\x1b?\Z)")
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class ProgramStatus:
    state: str  # One of STATES.
    kind: str = ""  # One of KINDS, if it is blocked and says on what.
    message: str = ""


def parse_status(body: bytes) -> tuple[str, ProgramStatus] | None:
    """With the id of its record. None for the query `?`, and for a sequence that must be ignored."""
    pairs = (pair.partition("=") for pair in body.decode("latin-1").split(":"))
    fields = {key.strip(): value.strip() for key, sign, value in pairs if sign}
    state, kind, encoded = fields.get("state", ""), fields.get("kind", ""), fields.get("msg", "")
    if state not in STATES or ("id" in fields and not RECORD_ID.fullmatch(fields["id"])):
        return None
    try:
        message = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True).decode()
    except ValueError:
        message = ""  # Dropping the state too would leave the one before it standing.
    kind = kind if state == "blocked" and kind in KINDS else ""
    return fields.get("id", ROOT), ProgramStatus(state, kind, CONTROL.sub(" ", message).strip())


class StatusRecords:
    """What one pane has announced. It must be fed all the output since it was made, with no gap."""

    __slots__ = ("_records", "_unfinished", "current")

    def __init__(self) -> None:
        self.current: ProgramStatus | None = None
        self._records: dict[str, ProgramStatus] = {}  # The latest last.
        self._unfinished = b""

    def feed(self, output: bytes) -> None:
        output, self._unfinished = self._unfinished + output, b""
        if INTRODUCER in output:
            for sequence in SEQUENCE.finditer(output):
                if len(sequence[0]) > LONGEST_SEQUENCE:
                    continue
                if not sequence[2]:
                    self._unfinished = sequence[0]
                elif parsed := parse_status(sequence[1]):
                    self._record(*parsed)
            # A part that works, such as a server in the background, does not make the whole busy.
            blocked = [status for status in self._records.values() if status.state == "blocked"]
            self.current = blocked[-1] if blocked else self._records.get(ROOT)
        start = output.rfind(b"\x1b", 1 - len(INTRODUCER))
        if start >= 0 and not self._unfinished and INTRODUCER.startswith(output[start:]):
            self._unfinished = output[start:]

    def _record(self, name: str, status: ProgramStatus) -> None:
        records = self._records
        records.pop(name, None)
        if status.state == "clear":
            self._records = {it: records[it] for it in records if name and not it.startswith(f"{name}/")}
            return
        records[name] = status
        if len(records) > MOST_RECORDS:
            del records[next(filter(None, records))]
