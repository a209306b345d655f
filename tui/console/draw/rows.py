"""The lines of a scrolling view. There may be tens of thousands, so only those in view are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .spans import Line

LazyLine = Line | Callable[[], Line]


def made(lines: Sequence[LazyLine]) -> list[Line]:
    return [line() if callable(line) else line for line in lines]


@dataclass
class Rows:
    lines: list[LazyLine] = field(default_factory=list)
    head: Sequence[LazyLine] = ()  # These two stay in view while the lines scroll between them.
    foot: Sequence[LazyLine] = ()

    @classmethod
    def of(cls, lines: Sequence[LazyLine]) -> "Rows":
        return cls(list(lines))

    @property
    def height(self) -> int:
        return len(self.lines)

    def window(self, top: int, height: int) -> list[Line]:
        return made(self.lines[top : top + height])


@dataclass(kw_only=True)
class Blocks(Rows):
    """Blocks of one height, such as cards. Only whole ones are shown."""

    count: int
    each: int
    draw: Callable[[int], list[Line]]

    @property
    def height(self) -> int:
        return self.count * self.each

    def window(self, top: int, height: int) -> list[Line]:
        first = -(-top // self.each)
        last = min(self.count, first + max(1, height // self.each))
        return [line for block in range(first, last) for line in self.draw(block)][:height]
