"""The conditions on edges: comparisons joined by && and ||."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import Refusal
from .faults import quote

if TYPE_CHECKING:
    from lark import Lark

MAX_LENGTH = 1000
GRAMMAR = r"""
    ?any: all ("||" all)*
    ?all: _term ("&&" _term)*
    _term: comparison | "(" any ")"
    comparison: NAME OPERATOR (QUOTED | BARE)
    NAME: /(inputs\.)?\w[\w-]*/
    OPERATOR: "==" | "!="
    QUOTED: /'[^']*'|"[^"]*"/
    BARE: /[\w-]+/
    %ignore /\s+/
"""


class Comparison(NamedTuple):
    name: str
    equal: bool
    value: str

    def accepts(self, value: str | None) -> bool:
        return (value == self.value) == self.equal


class Junction(NamedTuple):
    needs_all: bool
    parts: tuple["Comparison | Junction", ...]


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(GRAMMAR, start="any", parser="lalr")


@lru_cache(maxsize=4096)
def _parse(condition: str) -> Comparison | Junction:
    if not condition:
        return Junction(needs_all=True, parts=())
    from lark import UnexpectedInput

    try:
        return _convert(_parser().parse(condition))
    except UnexpectedInput:
        raise Refusal(
            f"cannot read the condition {quote(condition)}; "
            "write name == 'value' or name != 'value', joined by && or ||"
        ) from None


def _convert(tree: Any) -> Comparison | Junction:
    if tree.data == "comparison":
        name, operator, value = tree.children
        return Comparison(str(name), operator == "==", value[1:-1] if value.type == "QUOTED" else str(value))
    return Junction(tree.data == "all", tuple(map(_convert, tree.children)))


def check_condition(condition: str) -> None:
    if len(condition) > MAX_LENGTH:
        raise Refusal(f"the condition is longer than the limit of {MAX_LENGTH} characters")
    _parse(condition)


@lru_cache(maxsize=4096)
def comparisons(condition: str) -> tuple[Comparison, ...]:
    def leaves(part: Comparison | Junction) -> tuple[Comparison, ...]:
        return (part,) if isinstance(part, Comparison) else sum(map(leaves, part.parts), ())

    return leaves(_parse(condition))


def holds(condition: str, is_true: Callable[[Comparison], bool]) -> bool:
    def evaluate(part: Comparison | Junction) -> bool:
        if isinstance(part, Comparison):
            return is_true(part)
        return (all if part.needs_all else any)(map(evaluate, part.parts))

    return evaluate(_parse(condition))


def may_hold(condition: str, name: str, value: str | None) -> bool:
    """Whether it can hold when only one output's value is known."""
    return holds(condition, lambda test: test.name != name or test.accepts(value))


def must_hold(condition: str, name: str, value: str) -> bool:
    return holds(condition, lambda test: test.name == name and test.accepts(value))


def both(first: str, second: str) -> str:
    return f"({first}) && ({second})" if first and second else first or second
