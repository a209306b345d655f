"""A terminal's capture as an SVG that needs no particular font: rules and blocks are drawn as shapes."""

import re
from itertools import groupby
from xml.sax.saxutils import escape

from rich.ansi import AnsiDecoder
from rich.cells import cell_len
from rich.color import blend_rgb
from rich.console import Console

from wavedeck.tui.console.theming import AGENT_COLOURS

W, H, MARGIN = 9, 20, 14
FONTS = "ui-monospace,'SF Mono',Menlo,'Cascadia Mono','DejaVu Sans Mono',Consolas,monospace"
# Each glyph's path from the middle of its cell, and its thickness.
CORNERS = {
    "╭": ("m4.5 0q-4.5 0-4.5 4.5v5.5", 1), "╮": ("m-4.5 0q4.5 0 4.5 4.5v5.5", 1),
    "╰": ("m4.5 0q-4.5 0-4.5-4.5v-5.5", 1), "╯": ("m-4.5 0q4.5 0 4.5-4.5v-5.5", 1),
    "┏": ("m4.5 0h-4.5v10", 2.5), "┓": ("m-4.5 0h4.5v10", 2.5),
    "┗": ("m4.5 0h-4.5v-10", 2.5), "┛": ("m-4.5 0h4.5v-10", 2.5),
    "│": ("m0-10v20", 1), "┃": ("m0-10v20", 2.5), "▌": ("m-2.25-10v20", 4.5),
}  # fmt: skip
RULES = {
    "─": 'stroke-width="1"', "━": 'stroke-width="2.5"', "┄": 'stroke-width="1" stroke-dasharray="1.5"',
    "█": 'stroke-width="18"', "▓": 'stroke-width="18" opacity=".8"', "░": 'stroke-width="18" opacity=".4"',
}  # fmt: skip
PIECE = re.compile(rf"([{''.join(RULES)}])\1*|[!-~]+(?: [!-~]+)*|\S")


def picture(capture, size):
    width, height = size[0] * W + 2 * MARGIN, size[1] * H + 2 * MARGIN
    rows = [list(_runs(line)) for line in AnsiDecoder().decode(capture)]
    grounds = [ground for row in rows for text, _, ground, _ in row for _ in text]
    page = max(sorted(set(grounds)), key=grounds.count)
    fills, marks = [], []
    for y, row in enumerate(rows):
        x, top = MARGIN, MARGIN + y * H
        for ground, runs in groupby(row, key=lambda run: run[2]):
            start = x
            for text, ink, _, look in runs:
                marks += _marks(text, x, top, ink, look)
                x += cell_len(text) * W
            if ground != page:
                fills.append(f'<path d="M{start} {top}H{x}v{H}H{start}" fill="{ground}"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        f' height="{height}" font-family="{FONTS}" font-size="15">\n'
        f'<rect width="{width}" height="{height}" rx="10" fill="{page}"/>\n'
        f'<g shape-rendering="crispEdges">{"".join(fills)}</g>\n<g fill="none">\n'
        + "\n".join(marks)
        + "\n</g></svg>\n"
    )


def _runs(line):
    for text, style, _ in line.render(Console()):
        ink, ground = AGENT_COLOURS.foreground_color, AGENT_COLOURS.background_color
        look = ""
        if style:
            ink = style.color.get_truecolor(AGENT_COLOURS) if style.color else ink
            ground = style.bgcolor.get_truecolor(AGENT_COLOURS, foreground=False) if style.bgcolor else ground
            ink, ground = (ground, ink) if style.reverse else (ink, ground)
            ink = blend_rgb(ink, ground, 0.4) if style.dim else ink
            looks = (
                (style.bold, ' font-weight="bold"'),
                (style.italic, ' font-style="italic"'),
                (style.underline and not style.strike, ' text-decoration="underline"'),
                (style.strike, ' text-decoration="line-through"'),
            )
            look = "".join(attribute for on, attribute in looks if on)
        yield text, ink.hex, ground.hex, look


def _marks(text, left, top, ink, look):
    for found in PIECE.finditer(text):
        piece, x = found[0], left + cell_len(text[: found.start()]) * W
        length, middle = cell_len(piece) * W, top + H / 2 + 0.5
        if found[1]:
            yield f'<path d="M{x} {middle}h{length}" stroke="{ink}" {RULES[found[1]]}/>'
        elif piece in CORNERS:
            path, thickness = CORNERS[piece]
            yield f'<path d="M{x + W / 2} {middle}{path}" stroke="{ink}" stroke-width="{thickness}"/>'
        else:
            place = (
                f'x="{x}" textLength="{length}"'
                if len(piece) > 1
                else f'x="{x + length / 2}" text-anchor="middle"'
            )
            yield f'<text {place} y="{top + 15}" fill="{ink}"{look}>{escape(piece)}</text>'
