"""Finds the boxes and headings of a Markdown file. Those in code and in comments are none."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ...ansi import COLOURS
from ..common.values import Malformed

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

LINES = re.compile(r"[^\r\n]*(?:\r\n|\n|\r)|[^\r\n]+")
# Looser than Markdown, as the lists' own tools are: any indent will do, and no space is needed.
BOX = re.compile(
    r"\ufeff?(?P<indent>[^\S\r\n]*)(?:#{1,6} +(?:- +)?|[-*+•][^\S\r\n]*|(?P<count>\d{1,9})[.)][ \t]+)"
    r"\[(?P<mark> ?[xX✓✔✅]\ufe0f? ?|[^\S\r\n]{0,2}|[-~/>!?])\](?!\()(?P<star>\\?\*(?=\s))?"
)
TICKS = frozenset("xX✓✔✅")
NOTE = re.compile(r" ?<!-- *wavedeck: *([^<>]*?) *-->")
CONFLICT = re.compile(r"(?:<{7}|>{7}) ")


@dataclass(frozen=True, slots=True)
class Checkbox:
    line: int  # From 0.
    column: int  # Of its mark.
    mark: str
    indent: int
    text: str
    count: str  # Its number, in a numbered list.
    starred: bool

    @property
    def ticked(self) -> bool:
        return not TICKS.isdisjoint(self.mark)


class Heading(NamedTuple):
    line: int
    level: int
    text: str


class Checklist:
    def __init__(self, text: str) -> None:
        self.lines: list[str] = LINES.findall(text)
        self.headings: list[Heading] = []
        self.fences: list[tuple[int, str]] = []  # The line of each, and what it holds.
        self._hidden: set[int] = set()
        self._unclosed: list[tuple[int, str]] = []
        tokens: list[Token] = []
        source = "".join(line.rstrip("\r\n") + "\n" for line in self.lines).removeprefix("\ufeff")
        _parser().block.parse(_as_typed(source), _parser(), {}, tokens)
        for index, token in enumerate(tokens):
            if token.map and token.type in ("heading_open", "fence", "html_block"):
                start, end = token.map
                self._take(token, start, end, tokens[index + 1].content if token.nesting else token.content)
        self.boxes = [box for number in range(len(self.lines)) if (box := self._box_at(number))]
        self._check()

    def _take(self, token: "Token", start: int, end: int, content: str) -> None:
        if token.type == "fence":
            self._hidden.update(range(start, end))
            self.fences.append((start, content))
            if content.count("\n") == end - start - 1:
                self._unclosed.append((start, "code fence"))
        elif token.type == "html_block":
            for line in range(start, end):
                if line not in self._hidden and "<!--" in self.lines[line].rpartition("-->")[2]:
                    self._hide_comment(line)
        # Three dashes under a line are meant as a rule, or as the end of front matter.
        elif token.markup[0] == "#" or (end == start + 2 and self.lines[end - 1].strip() != "---"):
            is_shown = start not in self._hidden
            if is_shown and not token.level:
                self.headings.append(Heading(start, int(token.tag[1]), NOTE.sub("", content).strip()))

    def _hide_comment(self, start: int) -> None:
        end = next((n for n in range(start + 1, len(self.lines)) if "-->" in self.lines[n]), None)
        if end is None:
            self._unclosed.append((start, "comment"))
        self._hidden.update(range(start, len(self.lines) if end is None else end + 1))

    def _box_at(self, number: int) -> Checkbox | None:
        line = self.lines[number]
        if number in self._hidden or not (found := BOX.match(line)):
            return None
        text, indent = (
            _as_typed(NOTE.sub("", line[found.end() :])).strip(),
            len(found["indent"].expandtabs(4)),
        )
        count, starred = found["count"] or "", bool(found["star"])
        return Checkbox(number, found.start("mark"), found["mark"], indent, text, count, starred)

    def _check(self) -> None:
        """Work must not vanish in silence."""
        for number, line in enumerate(self.lines):
            if CONFLICT.match(line) and number not in self._hidden:
                raise Malformed(f"line {number + 1} is a conflict marker. Finish the merge")
        for start, what in self._unclosed[:1]:
            if any(BOX.match(self.lines[number]) for number in self._hidden if number > start):
                raise Malformed(
                    f"line {start + 1} opens a {what} that is not closed, and hides tasks. Close it"
                )

    def text_of(self, start: int, end: int) -> str:
        """Without wavedeck's notes, or the rule that parts it from what follows."""
        text = "\n".join(line.rstrip("\r\n") for line in self.lines[start:end]).removeprefix("\ufeff")
        return NOTE.sub("", text).strip().removesuffix("\n---").rstrip()


def with_mark(line: str, box: Checkbox, mark: str) -> str:
    return line[: box.column] + mark + line[box.column + len(box.mark) :]


def _as_typed(text: str) -> str:
    """Pasted text brings hard spaces and colours, and a heading with either would be no heading."""
    return COLOURS.sub("", text).replace("\xa0", " ")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # An indented task is never meant as code.
    return MarkdownIt("commonmark", {"maxNesting": 100}).disable(["code", "reference"])
