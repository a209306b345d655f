"""OpenSpec: a ticket is a group of tasks under a heading."""

import re

from .checklist_parts import BoxedPart, MarkdownList

GROUP = re.compile(
    r"\W*(?:(?:phase|task|step|group|stage|part) *)?"
    r"(?P<number>[0-9]{1,6}[a-z]?(?:\.[0-9]{1,6})*)(?![0-9a-z])",
    re.IGNORECASE,
)


class OpenSpecList(MarkdownList):
    def _find_parts(self) -> list[BoxedPart]:
        return [self._part_of(section, GROUP, section.boxes) for section in self._sections(GROUP)]
