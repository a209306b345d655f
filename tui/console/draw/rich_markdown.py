"""Markdown, by Rich's renderer. Textual's mounts a widget for each block, and so freezes on a long text."""

from collections import Counter
from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from rich.theme import Theme

from .spans import Line, Span, span, text_lines, wrap

# HTML, links and images stay as they were typed: rendered, they would hide text or open something.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
PARSER.disable(["link", "image", "autolink", "reference", "entity"])
ROLES = {
    "h1": "bold accent", "h2": "bold accent", **{f"h{level}": "bold" for level in range(3, 7)},
    "code": "accent", "code_block": "accent", "block_quote": "muted", "hr": "border", "list": "",
    "item.bullet": "accent", "item.number": "accent", "table.border": "border", "table.header": "bold",
}  # fmt: skip
THEME = Theme({f"markdown.{part}": Style(meta={"role": role}) for part, role in ROLES.items()})


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _PlainCode(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if self.lexer_name != "text":
            yield Text(self.lexer_name, "markdown.block_quote")
        yield Padding(Text(self.text.plain.rstrip(), "markdown.code_block", overflow="fold"), (0, 0, 0, 2))


class _Document(Markdown):
    elements: ClassVar = Markdown.elements | {
        "heading_open": _LeftHeading, "fence": _PlainCode, "code_block": _PlainCode,
    }  # fmt: skip

    def __init__(self, text: str) -> None:
        super().__init__("")
        self.parsed = PARSER.parse(text)
        for child in (child for token in self.parsed for child in token.children or ()):
            if child.type == "softbreak":  # As on GitHub, a line ends where its author ended it.
                child.type = "hardbreak"


@lru_cache(32)
def markdown_lines(text: str, width: int) -> list[Line]:
    """A person approves what they read, so a text that would lose a letter is shown as it was written."""
    text = "\n".join(text_lines(text))
    if any(line.count("|") > width // 3 for line in text.split("\n")):
        return wrap(text, width)  # So many columns cannot fit, and Rich takes seconds to find that out.
    console = Console(width=max(width, 1), height=25, theme=THEME, markup=False, emoji=False, highlight=False)
    rendered = console.render_lines(_Document(text), pad=False)
    if _letters(text) - _letters("".join(segment.text for line in rendered for segment in line)):
        return wrap(text, width)
    lines = [[_span(segment) for segment in line] for line in rendered]
    return lines if not lines or lines[0] else lines[1:]


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalpha, text))


def _span(segment: Segment) -> Span:
    style = segment.style or Style.null()
    looks = (look for look in ("bold", "italic", "strike") if getattr(style, look))
    return span(segment.text, " ".join([*looks, style.meta.get("role", "")]))
