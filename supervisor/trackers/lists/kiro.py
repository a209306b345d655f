"""Kiro: a ticket is a top-level task with its subtasks, and with any checkpoint that follows it."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from ..common.values import Malformed, parse_json
from .checklist import Checkbox
from .checklist_parts import GROUP, BoxedPart, MarkdownList, key_from, plain_title

NUMBER = re.compile(
    r"(?:\(P\)|[*_ ])*(?:Task +|T)?(?P<top>[0-9]{1,6}[a-z]?)"
    r"(?P<rest>(?:\.(?:[0-9]{1,6}[a-z]?|[a-z](?= )))*)(?![0-9a-z])[\\.:)*_ ]*",
    re.IGNORECASE,
)
# "Checkpoint - Ensure all tests pass", but not "Checkpoint the model" or "Add checkpoints".
CHECKPOINT = re.compile(
    r"\W*(?:(?:final|last|interim|intermediate|backend|frontend|mvp|phase \w+"
    r"|最[终終后後]の?|최종|финальная) ?)?"
    r"(?:check-?point|检查点|檢查點|チェックポイント|체크포인트"
    r"|p[uo]nto de (?:control|verifica)\w*|контрольная точка)"
    r"(?: ?(?:final|[0-9]+|[a-z]))?(?: *[–—:：(（]| +-|-\s|\W*$)",
    re.IGNORECASE,
)
DEPENDS = re.compile(r"^[ \t]*(?:[-*+] +)?[_*]+Depends(?: on)?:(.*)", re.IGNORECASE)
NAMED_TASK = re.compile(r"([0-9]+[a-z]?)(?:\.[0-9]+[a-z]?)*")
Span = tuple[int, int]  # The first and last wave of a part's tasks.


class KiroList(MarkdownList):
    def _find_parts(self) -> list[BoxedPart]:
        self._checkpoints: set[str] = set()
        self._heading_lines = [heading.line for heading in self.file.headings]
        if not any(map(_number, self.file.boxes)) and len(sections := self._sections(GROUP)) > 1:
            return [self._part_of(section, GROUP, section.boxes) for section in sections]
        parts: list[BoxedPart] = []
        early: list[Checkbox] = []
        for task in self._tasks():
            if not CHECKPOINT.match(task.title):
                parts.append(task)
                continue
            self._checkpoints.add(task.key)
            # One that follows an optional task is still to be ticked.
            before = next((part for part in reversed(parts) if part.required), None)
            (before.implied if before else early).extend(task.required)
            if before:
                before.spans += task.spans
        for first in parts[:1]:
            first.implied += early
        return parts

    def _tasks(self) -> list[BoxedPart]:
        """A subtask is known by its number, since it is as often flush left as indented."""
        boxes, tasks = self.file.boxes, list[BoxedPart]()
        latest: dict[str, BoxedPart] = {}
        numbered = {self._heading_above(box) for box in boxes if _number(box)}
        task, margin, heading, optional = None, 0, -1, None
        for box, following in zip(boxes, [*boxes[1:], None], strict=False):
            top, rest = _number(box) or ("", "")
            if heading != (heading := self._heading_above(box)) and box.indent <= margin:
                task = None
            if rest and top in latest:
                task = latest[top]
            elif task is None or box.indent <= margin:
                if not top and numbered and heading not in numbered and not CHECKPOINT.match(box.text):
                    task = None
                    continue  # A checklist about the work, such as its criteria of success.
                tasks.append(task := self._task_at(box, top, heading if rest else -1))
                latest[top], margin = task, box.indent
            if optional and not _is_beneath(box, optional):
                optional = None
            optional = optional or (box if box.starred else None)
            (task.optional if optional else task.required).append(box)
            self._extend(task, box.line, following.line if following else len(self.file.lines))
        return tasks

    def _heading_above(self, box: Checkbox) -> int:
        return bisect_right(self._heading_lines, box.line) - 1

    def _task_at(self, box: Checkbox, top: str, heading: int) -> BoxedPart:
        """`heading` stands in for a top-level box that is missing."""
        title = box.text[number.end() :] if (number := NUMBER.match(box.text)) else box.text
        task = BoxedPart(key=top or key_from(title), title=title.removeprefix("(P)"), line=box.line)
        if heading >= 0 and GROUP.match(plain_title((above := self.file.headings[heading]).text)):
            task.title = above.text
            task.spans = [(above.line, box.line)] if self._is_first_under(box, above.line) else []
        elif heading < 0 and "(P)" in (box.text[:3], title[:3], title[-3:]):
            task.stage = "(P)"
        task.title = plain_title(task.title)
        return task

    def _is_first_under(self, box: Checkbox, heading: int) -> bool:
        index = bisect_right(self.file.boxes, heading, key=lambda each: each.line)
        return self.file.boxes[index : index + 1] == [box]

    def _extend(self, task: BoxedPart, start: int, end: int) -> None:
        following = bisect_right(self._heading_lines, start)
        end = min([end, *self._heading_lines[following : following + 1]])
        if task.spans and task.spans[-1][1] == start:
            start = task.spans.pop()[0]
        task.spans.append((start, end))

    def _in_order(self, parts: list[BoxedPart]) -> list[BoxedPart]:
        keys = {part.key for part in parts}
        for part in parts:
            self._read_depends(part, keys)
        spans = self._wave_spans(parts)
        for part in (part for part in parts if part.key in spans):
            first, last = spans[part.key]
            part.stage = first if first == last else None
        return list(_by_waves(parts, spans))

    def _read_depends(self, part: BoxedPart, keys: set[str]) -> None:
        """What a task itself depends on replaces the file's order. What a subtask does is added to it."""
        subtasks = sorted(box.line for box in (*part.required, *part.optional, *part.implied))
        own_end = next((line for line in subtasks if line > part.line), len(self.file.lines))
        for line in (line for span in part.spans for line in range(*span)):
            if not (stated := DEPENDS.match(self.file.lines[line])):
                continue
            named = NAMED_TASK.findall(re.sub(r"\([^()]*\)", "", stated[1]))
            for low, high in re.findall(r"(?<![0-9.])([0-9]{1,4})[0-9.]* ?[-–] ?([0-9]{1,4})", stated[1]):
                named += (key for key in map(str, range(int(low), int(high))) if key in keys)
            for key in (key for key in named if key != part.key and key not in self._checkpoints):
                if key in keys:
                    part.needs.append(key)
                else:
                    self.errors.append(
                        f"line {line + 1} depends on task {key}, which is not there. Correct it"
                    )
            is_whole = bool(named) and self._checkpoints.isdisjoint(named)
            is_task = (_number(part.work[0]) or ("", ""))[1] == ""
            part.needs_only |= line < own_end and is_task and is_whole

    def _wave_spans(self, parts: list[BoxedPart]) -> dict[str, Span]:
        """A graph that cannot be read costs only speed, since the file's order is a sound one too."""
        line, graph = next((fence for fence in self.file.fences if '"waves"' in fence[1]), (0, ""))
        try:
            waves = _waves(parse_json("\n" * (line + 1) + graph)) if graph else {}
        except Malformed as fault:
            self.warnings.append(f"the waves at line {line + 1} are not used, since {fault}")
            return {}
        spans, known = {}, set(self._checkpoints)
        for part in parts if waves else ():
            numbers = {box: "".join(_number(box) or ()) for box in (*part.required, *part.optional)}
            known.update(numbers.values(), [part.key])
            found = [
                waves[name] for name in (part.key, *map(numbers.__getitem__, part.work)) if name in waves
            ]
            if found and not part.key.count("-"):
                spans[part.key] = min(found), max(found)
        if unknown := [n for n in waves if n not in known and n.partition(".")[0] not in self._checkpoints]:
            self.warnings.append(
                f"the waves at line {line + 1} are not used, "
                f"since there is no task {unknown[0][:40]}. Correct them"
            )
            return {}
        return spans


def _number(box: Checkbox) -> tuple[str, str] | None:
    """That of its top-level task, and the rest: `2` and `.1`."""
    if found := NUMBER.match(box.text):
        return found["top"], found["rest"]
    return (box.count, "") if box.count else None


def _is_beneath(box: Checkbox, other: Checkbox) -> bool:
    number, above = _number(box), _number(other)
    if number and above and number[1]:
        return "".join(number).startswith("".join(above) + ".")
    return box.indent > other.indent


def _waves(graph: Any) -> dict[str, int]:
    """Each task's wave, by its place in the array."""
    waves = graph.get("waves") if isinstance(graph, dict) else None
    rows = (
        [w.get("tasks") if isinstance(w, dict) else w for w in waves] if isinstance(waves, list) else [None]
    )
    if not all(isinstance(row, list) and all(isinstance(task, str) for task in row) for row in rows):
        raise Malformed('each must be like {"tasks": ["1.1", "2"]}. Correct them')
    return {task.strip().rstrip("."): index for index, row in enumerate(rows) for task in row or ()}


def _by_waves(parts: list[BoxedPart], spans: dict[str, Span]) -> Iterator[BoxedPart]:
    """One that ends before another begins comes first. Where their waves interleave, the file decides."""
    ending = sorted((p for p in parts if p.key in spans), key=lambda p: spans[p.key][::-1])[::-1]
    given: set[str] = set()
    for part in parts:
        first = spans.get(part.key, (-1, -1))[0]
        due = []
        while ending and spans[ending[-1].key][::-1] < (first, first):
            due.append(ending.pop())
        for each in (*due, part):
            if each.key not in given:
                given.add(each.key)
                yield each
