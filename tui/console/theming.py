"""Themes: reading their files, and giving styles their colours."""

import re
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from rich.color import ANSI_COLOR_NAMES, blend_rgb, parse_rgb_hex
from rich.style import Style
from rich.terminal_theme import TerminalTheme
from textual.theme import Theme as TextualTheme

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.settings import Section, overlay
from wavedeck.supervisor.toml_files import read_toml
from wavedeck.supervisor.validation import Invalid, after

BUILT_IN = Path(str(files("wavedeck.themes")))
TERMINAL_COLOURS = {"default", *(name for name, number in ANSI_COLOR_NAMES.items() if number < 16)}

# What an agent's sixteen colours become, in a theme that does not use the terminal's own.
AGENT_COLOURS = TerminalTheme(
    (9, 12, 18),
    (201, 209, 222),
    [
        (52, 64, 88), (255, 123, 134), (107, 217, 154), (255, 196, 94),
        (110, 168, 254), (195, 155, 255), (95, 215, 230), (201, 209, 222),
    ],
    [
        (133, 146, 170), (255, 160, 168), (150, 235, 185), (255, 219, 150),
        (156, 196, 255), (216, 190, 255), (150, 232, 242), (255, 255, 255),
    ],
)  # fmt: skip


def _colour(value: str) -> str:
    if value not in TERMINAL_COLOURS and not re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        raise ValueError('write a colour as "#5fd7e6", or name one of the terminal\'s, such as "cyan"')
    return value


Colour = Annotated[str, after(_colour)]


class Colours(Section):
    background: Colour
    surface: Colour
    selection: Colour
    border: Colour
    text: Colour
    muted: Colour
    accent: Colour
    working: Colour
    attention: Colour
    ready: Colour
    success: Colour
    error: Colour
    added: Colour
    removed: Colour
    pane: Colour
    pane_text: Colour


class Theme(Section):
    description: str = ""
    colours: Colours

    @property
    def is_native(self) -> bool:
        """Whether it leaves the background to the terminal."""
        return self.colours.background in TERMINAL_COLOURS

    @property
    def css(self) -> dict[str, str]:
        return {
            role: value if value[0] == "#" else f"ansi_{value}"
            for role, value in self.colours.by_key().items()
        }

    def for_textual(self, name: str) -> TextualTheme:
        css = self.css
        return TextualTheme(
            f"wavedeck-{name}",
            primary=css["accent"],
            foreground=css["text"],
            background=css["background"],
            surface=css["surface"],
            ansi=self.is_native,
            variables={"ansi-background": "ansi_black", "ansi-foreground": "ansi_white"}
            | {f"role-{role}": value for role, value in css.items()},
        )


class ThemeStyles:
    """Resolves a style in Rich's words that has roles for colours, such as "bold attention on surface"."""

    def __init__(self, theme: Theme) -> None:
        self.css, self._roles = theme.css, theme.colours.by_key()
        # A role that has no colour of its own must still stand out.
        if theme.colours.muted == theme.colours.text:
            self._roles["muted"] += " dim"
        if theme.colours.selection == theme.colours.background:
            self._roles["selection"] += " bold"
        for role, ink in (("added", theme.colours.success), ("removed", theme.colours.error)):
            ground = self._roles[role]
            self._roles[f"{role}_word"] = _stronger(ground, ink)
            if ground == theme.colours.background:
                self._roles[role] += f" {ink}"
        self.resolve = lru_cache(2048)(self._resolve)

    def _resolve(self, style: str, click: tuple[str, ...] = ()) -> Style:
        look = Style.parse(" ".join(self._roles.get(word, word) for word in style.split()))
        return look + Style.from_meta({"click": click}) if click else look


def _stronger(ground: str, ink: str) -> str:
    """The ground behind the words that changed within a line."""
    if ground in TERMINAL_COLOURS or ink in TERMINAL_COLOURS:
        return f"{ground} {ink} underline"
    return blend_rgb(parse_rgb_hex(ground[1:]), parse_rgb_hex(ink[1:]), 0.25).hex


def theme_files(user_folder: Path) -> dict[str, Path]:
    found = [*sorted(BUILT_IN.glob("*.toml")), *sorted((user_folder / "themes").glob("[!.]*.toml"))]
    return {path.stem: path for path in found}


def load_theme(name: str, user_folder: Path) -> Theme:
    known = theme_files(user_folder)
    if name not in known:
        raise Refusal(f"There is no theme {name}. Set console.theme to one of {', '.join(known)}.")
    path = known[name]
    table = read_toml(path)
    if "like" in table:
        built_in = {file.stem: file for file in sorted(BUILT_IN.glob("*.toml"))}
        if (like := str(table.pop("like"))) not in built_in:
            raise Refusal(f"{path}: like: name one of {', '.join(built_in)}.")
        table = overlay(read_toml(built_in[like]), table)
    try:
        return Theme.validate(table)
    except Invalid as error:
        raise Refusal(f"{path}: {error}. Correct the file and try again.") from None
