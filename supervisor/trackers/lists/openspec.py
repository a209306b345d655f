"""OpenSpec: a ticket is a group of tasks under a heading."""

from .checklist_parts import GROUP, BoxedPart, MarkdownList


class OpenSpecList(MarkdownList):
    def _find_parts(self) -> list[BoxedPart]:
        return [self._part_of(section, GROUP, section.boxes) for section in self._sections(GROUP)]
