"""The part of Jinja that prompts may use: values, if, for and some filters, within a fixed allowance."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

from jinja2 import ChainableUndefined, Template, TemplateSyntaxError, meta, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from ..errors import Refusal
from .faults import FaultAtLine

MAX_PROMPT = 4_000_000
ALLOWANCE = 40_000_000  # In characters handled; each operation also costs OPERATION.
OPERATION = 100
METER = "(meter)"  # No template can spell this name.
FILTERS = "capitalize count d default first last length list lower map rejectattr selectattr string title"
FILTERS += " trim truncate upper"
TESTS = "defined eq equalto false in ne none string true undefined"
VALUES = (nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Filter, nodes.Concat)
SYNTAX = (
    *VALUES,
    *(nodes.Output, nodes.TemplateData, nodes.If, nodes.For, nodes.CondExpr, nodes.Test, nodes.Keyword),
    *(nodes.Const, nodes.Neg, nodes.Slice, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)


class Use(NamedTuple):
    name: str
    field: str | None
    line: int


def uses(source: str) -> list[Use]:
    """The values that a template needs; not those that it tests with `is defined` or gives a default."""
    _compile(source)
    tree = _parse(source)
    guarded = {
        guard.node.name
        for guard in tree.find_all((nodes.Test, nodes.Filter))
        if guard.name in ("defined", "undefined", "default", "d") and isinstance(guard.node, nodes.Name)
    }
    needed = meta.find_undeclared_variables(tree) - guarded
    found = [Use(name.name, None, name.lineno) for name in tree.find_all(nodes.Name)]
    for part in tree.find_all(nodes.Getattr):
        if isinstance(part.node, nodes.Name):
            found.append(Use(part.node.name, part.attr, part.lineno))
    return [use for use in found if use.name in needed]


def render_template(source: str, values: Mapping[str, object]) -> str:
    parts, size = [], 0
    try:
        for part in _compile(source).generate({**values, METER: _Meter()}):
            parts.append(part)
            size += len(part)
            _fit(size)
    except Refusal:
        raise
    except Exception as error:  # A filter that is given the wrong kind of value can raise anything.
        raise Refusal(str(error)) from None
    return "".join(parts)


def _show(value: object) -> object:
    """Lists of tickets and commands read as lists, not as Python."""
    if isinstance(value, list):
        return "\n".join(f"- {_show(item)}" for item in value)
    if isinstance(value, dict) and "id" in value and "title" in value:
        lines = [f"{value['id']}: {value['title']}", value.get("summary")]
        lines.append(value.get("files") and f"Files: {', '.join(value['files'])}")
        return "\n  ".join(filter(None, lines))
    return "" if value is None else value


def _fit(size: int) -> None:
    if size > MAX_PROMPT:
        raise Refusal(f"it is longer than the limit of {MAX_PROMPT:,} characters")


@dataclass
class _Meter:
    left: int = ALLOWANCE


@pass_context
def _metered(context: Context, value: Any) -> Any:
    meter = context[METER]
    meter.left -= OPERATION + (len(value) if isinstance(value, str | list) else 0)
    if meter.left < 0:
        raise Refusal("it takes too much work; use fewer nested loops")
    return value


@pass_context
def _metered_items(context: Context, items: Iterable[Any] | None) -> Iterator[Any]:
    return (_metered(context, item) for item in items or ())


def _join(items: Iterable[Any], separator: str = "") -> str:
    parts = [str(_show(item)) for item in items]
    _fit(len(parts) * len(separator))
    return separator.join(parts)


def _replace(value: object, old: str, new: str) -> str:
    _fit(str(value).count(old) * len(new))
    return str(value).replace(old, new)


def _indent(value: object, width: int = 4) -> str:
    _fit(width)
    return _replace(_show(value), "\n", "\n" + " " * width)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # So that `inputs.items` is an input, and not the method of a dict.
        if isinstance(obj, dict):
            return obj.get(attribute, self.undefined(name=attribute))
        return super().getattr(obj, attribute)


@cache
def _sandbox() -> _Sandbox:
    sandbox = _Sandbox(undefined=ChainableUndefined, finalize=_show, trim_blocks=True, lstrip_blocks=True)
    sandbox.globals.clear()
    sandbox.tests = {name: sandbox.tests[name] for name in TESTS.split()}
    sandbox.filters = {name: sandbox.filters[name] for name in FILTERS.split()}
    sandbox.filters.update(join=_join, replace=_replace, indent=_indent)
    sandbox.filters.update(_metered=_metered, _metered_items=_metered_items)
    return sandbox


class _Metering(NodeTransformer):
    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("_metered_items", node.iter)
        is_value = isinstance(node, VALUES) and getattr(node, "ctx", "load") == "load"
        return _through("_metered", node) if is_value else node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _parse(source: str) -> nodes.Template:
    tree = _sandbox().parse(source)
    for node in tree.find_all(nodes.Node):
        is_literal = isinstance(node, nodes.List) and all(isinstance(it, nodes.Const) for it in node.items)
        if not (isinstance(node, SYNTAX) or is_literal):
            advice = "use only values, if, for and filters: no calls, arithmetic, set, macros or includes"
            raise FaultAtLine(node.lineno or 1, advice)
        if isinstance(node, nodes.Filter | nodes.Test):
            kind = "test" if isinstance(node, nodes.Test) else "filter"
            known = _sandbox().tests if kind == "test" else _sandbox().filters
            if node.name not in known or node.name.startswith("_"):
                names = ", ".join(sorted(name for name in known if not name.startswith("_")))
                raise FaultAtLine(node.lineno, f"prompts have no {kind} {node.name!r}; they have {names}")
        if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
            raise FaultAtLine(node.lineno, f"a prompt may not read {node.attr}")
    return tree


@lru_cache(maxsize=128)
def _compile(source: str) -> Template:
    try:
        tree = _Metering().visit(_parse(source))
        return _sandbox().from_string(tree.set_environment(_sandbox()))
    except TemplateSyntaxError as error:
        advice = "put text that only looks like a template between {% raw %} and {% endraw %}"
        raise FaultAtLine(error.lineno, f"{str(error.message).rstrip('.')}; {advice}") from None
    except (RecursionError, SyntaxError, MemoryError, ValueError):  # The limits of Python's own compiler.
        raise FaultAtLine(1, "the template is too involved to compile; simplify it") from None
