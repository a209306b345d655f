"""Separates what a full-screen program draws side by side, or one thing over another."""

from ..profile import ScreenRules

NARROWEST_MAIN_PANEL = 60
SCROLL_BARS = "┃█"
LEAST_MARGIN = 8  # More than a transcript indents what it quotes.
OFF_CENTRE = 4


def main_panel(rules: ScreenRules, text: str) -> str:
    """The text without a side panel or a scroll bar."""
    for bar in SCROLL_BARS:
        if f" {bar}\n" in text:
            text = "\n".join(
                [_without_scroll_bar(line, bar) if line[-1:] == bar else line for line in text.split("\n")]
            )
    if not (panel := rules.side_panel.search(text, text.rfind("\n"))):
        return text
    column = panel.start() - panel.pos - 1
    if column < NARROWEST_MAIN_PANEL:
        return text
    return "\n".join([line[:column].rstrip() for line in text.split("\n")]).rstrip()


def floating_window(text: str) -> str:
    """A frame that is centred over the rest of the screen, cut out. Empty if there is none."""
    corner = text.rfind("╰─")
    left = corner - text.rfind("\n", 0, corner) - 1
    if corner < 0 or left < LEAST_MARGIN:
        return ""
    rows, bottom = text.split("\n"), text.count("\n", 0, corner)
    right = rows[bottom].find("╯", left) + 1
    top = next((row for row in range(bottom, 0, -1) if rows[row][left : left + 1] == "╭"), None)
    if top is None or abs(max(map(len, rows)) - right - left) > OFF_CENTRE:
        return ""
    return "".join(f"\n{row[left:right]}" for row in rows[top : bottom + 1])


def _without_scroll_bar(line: str, bar: str) -> str:
    at_edge = line.find(bar) == len(line) - 1 >= NARROWEST_MAIN_PANEL // 2
    return line[:-1].rstrip() if at_edge else line
