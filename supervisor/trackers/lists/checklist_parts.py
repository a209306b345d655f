"""What the lists in Markdown have in common: a part is some lines, and its status is in their boxes."""

import re
from abc import abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

from ...board.ticket import Status
from ...system.git.carried_edits import merged_lines
from ..common.values import Malformed, printable_line
from .checklist import BOX, NOTE, Checkbox, Checklist, Heading, with_mark
from .task_list import NOTE_WORDS, NOTED, ListPart, TaskList, id_part, noted_status, unique_keys

GROUP = re.compile(
    r"\W*(?:(?:phase|task|step|group|stage|part) *)?"
    r"(?P<number>[0-9]{1,6}[a-z]?(?:\.[0-9]{1,6})*)(?![0-9a-z])",
    re.IGNORECASE,
)
OPTIONAL_NOTE = "A box marked `*` is optional. Tick it if you do it."
TITLE_LENGTH = 200
KEY_WORDS = 4


@dataclass(kw_only=True)
class BoxedPart(ListPart):
    line: int  # The one that takes the note of a status.
    spans: list[tuple[int, int]] = field(default_factory=list)  # Its lines.
    required: list[Checkbox] = field(default_factory=list)
    implied: list[Checkbox] = field(default_factory=list)  # Ticked with it, but no work of their own.
    optional: list[Checkbox] = field(default_factory=list)

    @property
    def work(self) -> list[Checkbox]:
        return self.required or self.optional

    @property
    def unnoted(self) -> Status:
        """A part that is all optional is left out, until someone asks for it."""
        return "todo" if self.required else "archived"

    @property
    def is_ticked(self) -> bool:
        return all(box.ticked for box in self.work)


class HeadedSection(NamedTuple):
    heading: Heading
    end: int
    boxes: list[Checkbox]


class MarkdownList(TaskList):
    parts: Mapping[str, BoxedPart]

    def __init__(self, text: str, parallel: bool = False) -> None:
        super().__init__(text)
        self.file, self._parallel = Checklist(text), parallel
        top = next(iter(self.file.headings), None)
        self.title = plain_title(top.text) if top and top.level == 1 else ""
        found = self._find_parts()
        for part, key in zip(found, unique_keys([part.key for part in found]), strict=True):
            part.key, part.status = key, self._status_of(part)
            texts = [self.file.text_of(*span) for span in part.spans]
            part.body = "\n\n".join([*texts, *[OPTIONAL_NOTE] * bool(part.required and part.optional)])
        self.intro = self.file.text_of(0, min((part.spans[0][0] for part in found), default=0))
        self.parts = {part.key: part for part in self._in_order(found)}

    @abstractmethod
    def _find_parts(self) -> list[BoxedPart]:
        """In the file's order. Each has a box that is required or optional."""

    def _in_order(self, parts: list[BoxedPart]) -> list[BoxedPart]:
        return parts

    def _status_of(self, part: BoxedPart) -> Status:
        noted = None
        if note := NOTE.search(self.file.lines[part.line]):
            fault = f"line {part.line + 1} notes the status {note[1][:40]!r}. Write {NOTE_WORDS}"
            noted = noted_status(note[1], fault)
        return "done" if part.is_ticked and noted != "archived" else noted or part.unnoted

    def _sections(self, numbered: re.Pattern[str]) -> list[HeadedSection]:
        """Those with boxes, at the first level that has numbered ones, or else that has several."""
        levels = [self._sections_at(level) for level in sorted({2, *(h.level for h in self.file.headings)})]
        parted = [found for found in levels if len(found) > 1 or (found and found[0].heading.level != 1)]
        levels = parted or levels[-1:]
        named = (found for found in levels if any(numbered.match(plain_title(s.heading.text)) for s in found))
        return next(named, None) or next((found for found in levels if len(found) > 1), levels[0])

    def _sections_at(self, level: int) -> list[HeadedSection]:
        boxes = self.file.boxes
        lines = [box.line for box in boxes]
        headings = [Heading(lines[0] if lines else 0, 1, "")]  # For boxes that come before any.
        headings += (heading for heading in self.file.headings if heading.level <= level)
        ends = [*(heading.line for heading in headings[1:]), len(self.file.lines)]
        return [
            HeadedSection(heading, end, inside)
            for heading, end in zip(headings, ends, strict=True)
            if (inside := boxes[bisect_left(lines, heading.line) : bisect_left(lines, end)])
        ]

    def _part_of(self, section: HeadedSection, numbered: re.Pattern[str], tasks: list[Checkbox]) -> BoxedPart:
        line, title = section.heading.line, plain_title(section.heading.text) or "Tasks"
        number = numbered.match(title)
        is_whole = section.heading.level == 1 and len(section.boxes) == len(self.file.boxes)
        return BoxedPart(
            key="tasks" if is_whole else number["number"] if number else key_from(title),
            title=title,
            line=line,
            spans=[(line, section.end)],
            required=[box for box in tasks if not box.starred],
            optional=[box for box in tasks if box.starred],
        )

    def with_status(self, key: str, status: Status) -> str:
        part, lines = self.parts[key], list(self.file.lines)
        if part.status == status != "done":  # One that its agent has ticked may still have a checkpoint.
            return self.text
        if status == "done":
            marks = Counter(box.mark for box in self.file.boxes)
            tick = "X" if marks["X"] > marks["x"] else "x"
            changes = [(box, tick) for box in (*part.work, *part.implied) if not box.ticked]
        else:
            reopens = part.is_ticked and status != "archived"
            changes = [(box, " ") for box in (*part.required, *part.implied, *part.optional) if reopens]
        for box, mark in changes:
            lines[box.line] = with_mark(lines[box.line], box, mark)
        line = NOTE.sub("", lines[part.line])
        is_plain = status == "done" or (
            status == part.unnoted and not (status == "archived" and part.is_ticked)
        )
        note, end = "" if is_plain else f" <!-- wavedeck: {NOTED[status]} -->", len(line.rstrip())
        lines[part.line] = line[:end] + note + line[end:]
        return "".join(lines)

    def differs_only_in(self, key: str, after: Self) -> bool:
        """A task that is removed, reworded, or added and not done, would land as done."""

        def others(version: Self) -> list[object]:
            parts = version.parts.values()
            said = [(p.key, p.stage, p.needs, p.key != key and (p.body.split(), p.status)) for p in parts]
            return [version.intro.split(), *said]

        if key not in self.parts or others(self) != others(after):
            return False
        old, new = self.parts[key], after.parts[key]
        later = iter(_worded_lines(new.body))
        if not all(any(each[: len(words)] == words for each in later) for words in _worded_lines(old.body)):
            return False  # Notes may only come after a line, or between lines.
        return len(new.work) == len(old.work) or (len(new.work) > len(old.work) and new.is_ticked)

    def merged(self, ours: Self, theirs: Self) -> str | None:
        """Words and ticks are merged apart, so a tick never conflicts with anything."""
        words, is_whole = merged_lines(self._unticked(), ours._unticked(), theirs._unticked())
        try:
            joined = Checklist(words.decode())
        except Malformed:
            return None
        for name, box in _named(joined):
            was, our, their = (version._marks.get(name) for version in (self, ours, theirs))
            mark = our if their in (None, was) and our is not None else their
            joined.lines[box.line] = with_mark(joined.lines[box.line], box, " " if mark is None else mark)
        return "".join(joined.lines) if is_whole else None

    def _unticked(self) -> bytes:
        lines = list(self.file.lines)
        for box in self.file.boxes:
            lines[box.line] = with_mark(lines[box.line], box, " ")
        return "".join(lines).encode()

    @cached_property
    def _marks(self) -> dict[tuple[str, int], str]:
        return {name: box.mark for name, box in _named(self.file)}


def _worded_lines(text: str) -> Iterator[list[str]]:
    for line in text.split("\n"):
        if words := re.findall(r"\w+", line[box.end() :] if (box := BOX.match(line)) else line):
            yield words


def _named(file: Checklist) -> Iterator[tuple[tuple[str, int], Checkbox]]:
    """A box is known from one version to the next by its words."""
    seen: Counter[str] = Counter()
    for box in file.boxes:
        seen[box.text] += 1
        yield (box.text, seen[box.text]), box


def plain_title(text: str) -> str:
    if text[:1] in ("[", "-") and (box := BOX.match(f"# {text}")):
        text = text[box.end() - 2 :]
    title = printable_line(text.replace("**", "").replace("\\.", "."))
    return title if len(title) <= TITLE_LENGTH else f"{title[: TITLE_LENGTH - 1]}…"


def key_from(title: str) -> str:
    """Its first words. What people add later, such as a done mark or a remark in brackets, is left out."""
    words = re.search(r"\w[^(\[✅✓✔—]*", title)
    return id_part(" ".join(re.findall(r"\w+", words[0])[:KEY_WORDS]).lower()) if words else "tasks"
