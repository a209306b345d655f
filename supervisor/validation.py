"""Rules for pydantic to validate a dataclass by. It is imported only to validate, so a value needs none.

Another host has no compiled library, and is sent values that were validated here.
"""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self, dataclass_transform

from .errors import closest, explain

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, TypeAdapter
    from pydantic_core import CoreSchema

NO_KEY = {"exclude": True}  # The metadata of a field that is neither read from a table nor written out.


class Invalid(ValueError):
    """Says what is wrong with each field."""


class Rule:
    """In `Annotated`, stands for what pydantic makes of these arguments under that name."""

    def __init__(self, name: str, *arguments: object, **options: object) -> None:
        self._name, self._arguments, self._options = name, arguments, options

    def __get_pydantic_core_schema__(self, source: Any, handler: "GetCoreSchemaHandler") -> "CoreSchema":
        import pydantic

        made = getattr(pydantic, self._name)(*self._arguments, **self._options)
        if self._name == "Field":
            return handler.generate_schema(Annotated[source, made])
        schema: CoreSchema = made.__get_pydantic_core_schema__(source, handler)
        return schema


def before(convert: Callable[..., object]) -> Rule:
    return Rule("BeforeValidator", convert)


def after(check: Callable[..., object]) -> Rule:
    return Rule("AfterValidator", check)


def within(least: int, most: int) -> Rule:
    def check(number: int) -> int:
        if not least <= number <= most:
            raise ValueError(f"must be at least {least}, and at most the limit of {most}")
        return number

    return after(check)


@cache
def adapter_for(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field, Field))
@dataclass(frozen=True, kw_only=True)
class Table:
    """A table of a TOML file. Each subclass is a frozen dataclass, and its constructor checks nothing."""

    # The keys that were written, whatever their values.
    given: frozenset[str] = field(default=frozenset(), compare=False, repr=False, metadata=NO_KEY)

    def __init_subclass__(cls) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # Or `dataclass` spends a millisecond on making one up.
        dataclass(cls, frozen=True, kw_only=True)

    @classmethod
    def validate(cls, table: object, context: object = None) -> Self:
        """Raises `Invalid`."""
        from pydantic import ValidationError

        kind: type = cls
        try:
            value: Self = adapter_for(kind).validate_python(table, context=context)
        except ValidationError as error:
            raise Invalid(explain(error)) from None
        return value

    @classmethod
    def known_keys(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.metadata != NO_KEY]

    def by_key(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.known_keys()}

    @classmethod
    def _home_of(cls, key: str) -> str | None:
        """Where a key belongs that is unknown here."""
        return None

    @classmethod
    def _upgraded(cls, table: dict[str, Any]) -> dict[str, Any]:
        return table

    def _check(self) -> None:
        """Raises `ValueError` if the values do not go together."""

    @classmethod
    def _before(cls, table: object) -> object:
        if isinstance(table, cls):
            return table
        known = cls.known_keys()
        if not isinstance(table, dict):
            raise ValueError(f"write it as a [table], with keys among {', '.join(known)}")
        for key in sorted(table.keys() - known):
            close = closest(key, known)
            hint = f"did you mean {close[0]}?" if close else f"known keys are {', '.join(known)}"
            raise ValueError(f"unknown key {key} ({cls._home_of(key) or hint})")
        return {**cls._upgraded(table), "given": frozenset(table)}

    def _after(self) -> Self:
        self._check()
        return self

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: "GetCoreSchemaHandler") -> "CoreSchema":
        from pydantic_core import core_schema

        checked = core_schema.no_info_after_validator_function(cls._after, handler(source))
        return core_schema.no_info_before_validator_function(cls._before, checked)
