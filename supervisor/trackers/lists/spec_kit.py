"""Spec Kit: a ticket is a phase, since a task that writes a failing test could pass no gate alone."""

import re
from collections.abc import Iterator

from .checklist import Checkbox
from .checklist_parts import GROUP, BoxedPart, MarkdownList, plain_title

PHASE = re.compile(
    r"\W*(?:phase|fase|faza|этап|фаза|阶段|階段|フェーズ|단계|giai đoạn) *"
    r"(?P<number>(?:[0-9]{1,6}[a-z]?|(?<= )[a-z])(?:\.[0-9]{1,6}[a-z]?)*)(?![0-9a-z])",
    re.IGNORECASE,
)
TASK_ID = re.compile(
    r"(?:\[\w+\] *)*\W*(T(?:ASK)?-?[A-Z]{0,4}-?[0-9][\w.-]*|[A-Z]{1,4}-?[0-9]{3}\w*)", re.ASCII
)
ABOUT_THE_LIST = re.compile(r"validation checklist|criteria|definition of done", re.IGNORECASE)
STORY = re.compile(r"\[US-?([0-9]+)\]|User Story ([0-9]+)", re.IGNORECASE)


class SpecKitList(MarkdownList):
    def _find_parts(self) -> list[BoxedPart]:
        has_phases = any(PHASE.match(plain_title(heading.text)) for heading in self.file.headings)
        has_ids = any(TASK_ID.match(box.text) for box in self.file.boxes)
        sections = self._sections(numbered := PHASE if has_phases else GROUP)
        phases = [each.heading for each in sections if PHASE.match(plain_title(each.heading.text))]
        parts, seen = list[BoxedPart](), set[str]()
        for section in sections:
            ids = {box: found[1] for box in section.boxes if (found := TASK_ID.match(box.text))}
            # Other sections hold checklists about the list itself, or name its tasks again.
            if has_ids:
                is_work = not seen.issuperset(ids.values())
            else:
                is_work = bool(parts or not phases) and not ABOUT_THE_LIST.search(section.heading.text)
            if is_work or section.heading in phases:
                parts.append(part := self._part_of(section, numbered, list(ids) or section.boxes))
                part.implied = list(_steps(section.boxes, ids))
                seen.update(ids.values())
        return parts

    def _in_order(self, parts: list[BoxedPart]) -> list[BoxedPart]:
        latest: dict[str, str] = {}
        for part in parts if self._parallel else ():
            tags = [STORY.search(part.title)]
            tags = tags if tags[0] else [STORY.search(box.text) for box in part.work]
            stories = {tag[1] or tag[2] for tag in tags if tag}
            if all(tags) and len(stories) == 1:
                story = stories.pop()
                part.stage, part.needs = "stories", [latest[story]] if story in latest else []
                latest[story] = part.key
        return parts


def _steps(boxes: list[Checkbox], tasks: dict[Checkbox, str]) -> Iterator[Checkbox]:
    """The boxes with no id that are indented under a task."""
    task = None
    for box in boxes:
        if box in tasks:
            task = box
        elif task and box.indent > task.indent and not box.starred:
            yield box
        elif task and box.indent <= task.indent:
            task = None
