"""What opens over the console: a question, a line to type, a list to choose from, or a page to read."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, NamedTuple, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.screen import ModalScreen
from textual.widgets import Input

from ..text import plain
from .canvas import Canvas
from .draw.fragments import cursor, hint
from .draw.spans import BoxEdge, Line, box, fit, fit_block, gap, join, keep_in_view, span, spread, under
from .theming import ThemeStyles

T = TypeVar("T")
Body = Callable[[int], list[Line]]  # Given a width.
SCROLL_KEYS = {"down": 1, "up": -1, "pagedown": 10, "pageup": -10}


class Modal(ModalScreen[T | None], Generic[T]):
    """A box as tall as its body. The app offers it each key first, so keys typed ahead keep their order."""

    DEFAULT_CSS = """
    Modal { align: center middle; background: $background 65%; layers: box field; }
    Modal:ansi, Prompt { background: transparent; }
    Modal Canvas { layer: box; }
    Modal Input, Modal Input:focus, Modal Input:ansi {
        layer: field; position: absolute; height: 1; padding: 0; border: none;
        color: $role-text; background: $role-surface; background-tint: transparent;
    }
    Modal Input > .input--placeholder { color: $role-muted; }
    Modal Input > .input--cursor, Modal Input:ansi > .input--cursor {
        color: $role-text; background: $role-surface; text-style: reverse;
    }
    """
    WIDEST: ClassVar = 84

    def __init__(
        self, theme_styles: ThemeStyles, title: str, body: Body, keys: list[Line], style: str = "accent"
    ) -> None:
        super().__init__()
        self.canvas = Canvas(self._draw, theme_styles, "surface")
        self.top = 0
        self._title, self._body, self._keys, self._style = title, body, keys, style

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.arrange_box()

    def on_resize(self) -> None:
        self.arrange_box()

    def arrange_box(self) -> tuple[int, int]:
        screen = self.app.size
        width = max(10, min(self.WIDEST, screen.width - 2))
        height = max(3, min(len(self._body(width - 4)) + 2, screen.height - 2))
        self.canvas.styles.width, self.canvas.styles.height = width, height
        return width, height

    def press(self, key: str) -> bool:
        """Whether the key was used."""
        if key in ("escape", "ctrl+c"):
            self.close(None)
        elif key in SCROLL_KEYS:
            self.move(SCROLL_KEYS[key])
        else:
            return False
        return True

    def close(self, result: T | None) -> None:
        if self.is_active:
            self.dismiss(result)

    def move(self, step: int) -> None:
        self.top += step
        self.canvas.redraw()

    def on_canvas_clicked(self, event: Canvas.Clicked) -> None:
        event.stop()
        self.press(event.click[0])

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.move(1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.move(-1)

    def _draw(self, width: int, height: int) -> list[Line]:
        lines, rows = self._body(width - 4), height - 2
        self.top = max(0, min(self.top, len(lines) - rows))
        below = len(lines) - rows - self.top
        more = [span(f"↓ {below:,} more", "bold attention", ("pagedown",))] if below > 0 else []
        top, bottom = (
            BoxEdge([span(self._title, f"bold {self._style}")], []),
            BoxEdge(join(self._keys, gap(2)), more),
        )
        return box(fit_block(lines[self.top :], width - 4, rows), width, self._style, top, bottom, heavy=True)


class Reader(Modal[None]):
    WIDEST = 116

    def __init__(self, theme_styles: ThemeStyles, title: str, body: Body) -> None:
        super().__init__(theme_styles, title, body, [hint("esc", "close", "escape")])

    def press(self, key: str) -> bool:
        return super().press(
            {"j": "down", "k": "up", "q": "escape", "?": "escape", "enter": "escape"}.get(key, key)
        )


class Question(Modal[str]):
    """Ends with the key of the answer. No is the default."""

    def __init__(self, theme_styles: ThemeStyles, title: str, body: Body, answers: dict[str, str]) -> None:
        keys = [*(hint(key, word, key) for key, word in answers.items()), hint("N", "no", "escape")]
        super().__init__(theme_styles, title, lambda width: [[], *body(width), []], keys, "attention")
        self._answers = answers

    def press(self, key: str) -> bool:
        if key.lower() in self._answers:
            self.close(key.lower())
            return True
        return super().press(
            {"j": "down", "k": "up", **dict.fromkeys(("n", "N", "q", "enter"), "escape")}.get(key, key)
        )


class Field(Modal[T]):
    """A dialog whose first line is typed into."""

    def __init__(
        self, theme_styles: ThemeStyles, title: str, body: Body, keys: list[Line], field: Input
    ) -> None:
        keys = [*keys, hint("esc", "cancel", "escape")]
        super().__init__(theme_styles, title, lambda width: [[span("›", "bold accent")], *body(width)], keys)
        self.field, self._typed = field, field.value
        field.cursor_blink = field.select_on_focus = False

    def compose(self) -> ComposeResult:
        yield self.canvas
        yield self.field

    def on_mount(self) -> None:
        self.set_focus(self.field)

    def arrange_box(self) -> tuple[int, int]:
        width, height = super().arrange_box()
        x, y = (self.app.size.width - width) // 2, self.row_for(height)
        self.canvas.styles.position = "absolute"
        self.canvas.styles.offset = (x, y)
        self.field.styles.offset, self.field.styles.width = (x + 4, y + 1), width - 6
        return width, height

    def press(self, key: str) -> bool:
        """Typing is done here, as Input's own queue would let it be overtaken by the keys that follow."""
        if key == "enter":
            self.submit()
            return True
        if key == "backspace":
            self.field.action_delete_left()
        elif key == "space" or len(key) == 1:
            self.field.replace(" " if key == "space" else key, *self.field.selection)
        else:
            return super().press(key)
        self.on_input_changed()
        return True

    def on_input_changed(self) -> None:
        if self.is_active and self.field.value != self._typed:
            self._typed = self.field.value
            self.changed(self._typed)

    def changed(self, text: str) -> None:
        raise NotImplementedError

    def submit(self) -> None:
        raise NotImplementedError

    def row_for(self, height: int) -> int:
        """At the foot of the screen, which leaves in view what the text is about."""
        return max(0, self.app.size.height - height)


class LineInput(Input):
    def _on_paste(self, event: events.Paste) -> None:
        """Input would keep the first line alone."""
        event.prevent_default().stop()
        self.replace(" ".join(plain(event.text).splitlines()), *self.selection)


class Prompt(Field[str]):
    WIDEST = 1000

    def __init__(
        self,
        theme_styles: ThemeStyles,
        title: str,
        verb: str,
        field: Input,
        on_change: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(theme_styles, title, lambda width: [], [hint("enter", verb)], field)
        self._on_change = on_change

    def retitle(self, title: str) -> None:
        self._title = title
        self.canvas.redraw()

    def changed(self, text: str) -> None:
        if self._on_change:
            self._on_change(text)

    def submit(self) -> None:
        self.close(self.field.value.strip())


class Entry(NamedTuple):
    value: str
    left: Line
    right: Line


class Chooser(Field[str]):
    MOST_ROWS = 14

    def __init__(self, theme_styles: ThemeStyles, title: str, choices: Sequence[Entry]) -> None:
        self._choices = self._found = list(choices)
        self._at = self._first = 0
        super().__init__(
            theme_styles,
            title,
            self._rows,
            [hint("↑↓", "move"), hint("enter", "choose")],
            LineInput(placeholder="Type to search"),
        )

    def row_for(self, height: int) -> int:
        return max(0, (self.app.size.height - height) // 3)

    def move(self, step: int) -> None:
        self._at = max(0, min(self._at + step, len(self._found) - 1))
        self.canvas.redraw()

    def press(self, key: str) -> bool:
        if key.startswith("choose "):
            self.close(key.removeprefix("choose "))
            return True
        return super().press(key)

    def changed(self, text: str) -> None:
        query = text.casefold()
        words = query.split()
        texts = ((c, f"{c.value} {''.join(part.text for part in c.left)}".casefold()) for c in self._choices)
        found = [(choice, text) for choice, text in texts if all(word in text for word in words)]
        found.sort(key=lambda pair: not pair[1].startswith(query))
        self._found = [choice for choice, _ in found]
        self.move(-self._at)

    def submit(self) -> None:
        if self._found:
            self.close(self._found[self._at].value)

    def _rows(self, width: int) -> list[Line]:
        visible = max(1, min(len(self._choices), self.MOST_ROWS, self.app.size.height - 6))
        self._first = keep_in_view(self._first, self._at, visible, len(self._found))
        rows = []
        for at, choice in enumerate(self._found[self._first : self._first + visible], self._first):
            line = spread(
                [cursor(at == self._at), gap(1), *choice.left], [gap(1), *choice.right, gap(1)], width
            )
            rows.append(under(line, "on selection" * (at == self._at), (f"choose {choice.value}",)))
        rule = spread([], [span(f" {len(self._found):,}", "muted")], width, "─", "border")
        return [rule, *fit_block(rows or [fit([span("  Nothing matches.", "muted")], width)], width, visible)]
