"""An agent's screen, as tmux captured it, in its own colours."""

from functools import lru_cache

from rich.ansi import AnsiDecoder
from rich.style import Style

from .spans import Line, clip, fit_block, span

PANE_STYLE = "pane_text on pane"


def screen_lines(capture: str, width: int, height: int) -> list[Line]:
    """The last lines that hold anything, as that is where an agent is at. Short of room, blank lines go."""
    lines = _decode(capture)
    if len(lines) > height:
        lines = [line for line in lines if line]
    return fit_block([clip(line, width, "") for line in lines[-height:]], width, height, PANE_STYLE)


@lru_cache(64)
def _decode(capture: str) -> list[Line]:
    lines, style = [], Style.null()
    for text in capture.split("\n"):
        line, style = _decode_line(text, style)
        lines.append(line)
    while lines and not lines[-1]:
        lines.pop()
    return lines


@lru_cache(2048)
def _decode_line(text: str, style: Style) -> tuple[Line, Style]:
    """Colours carry over from one line to the next. Links are dropped."""
    decoder = AnsiDecoder()
    decoder.style = style
    decoded = decoder.decode_line(text)
    if not decoded.plain.strip():
        return [], decoder.style
    characters, line, at = decoded.plain, [], 0
    for start, end, paint in decoded.spans:
        assert isinstance(paint, Style)
        line += [
            span(characters[at:start], PANE_STYLE),
            span(characters[start:end], PANE_STYLE, paint=_own(paint)),
        ]
        at = end
    line.append(span(characters[at:], PANE_STYLE))
    return [part for part in line if part.text], decoder.style


@lru_cache(512)
def _own(paint: Style) -> Style:
    """Where the agent asks for the default colour, it gets the theme's."""
    colours = (None if colour and colour.is_default else colour for colour in (paint.color, paint.bgcolor))
    return paint.without_color.clear_meta_and_links() + Style.from_color(*colours)
