"""How a host is reached: by a command prefix that gives stdio."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from ...errors import Refusal


class Unreachable(Refusal):
    """A host, or a container on it, cannot be reached for now. Nothing is known of what it is doing."""

    transient = True


@dataclass(frozen=True)
class Prefix:
    words: tuple[str, ...]
    with_terminal: tuple[str, ...] = ()  # Where a person's terminal takes other words.
    joins: bool = False  # The far end gives its arguments to a shell, as ssh does.
    advice: tuple[tuple[str, str], ...] = ()  # What its program may say, and what that means to a person.

    def argv(self, command: Sequence[str], *, terminal: bool = False) -> list[str]:
        words = self.with_terminal if terminal and self.with_terminal else self.words
        return [*words, *([shlex.join(command)] if self.joins else command)]

    def explain(self, said: str) -> str:
        return next((advice for sign, advice in self.advice if sign in said), "")


class Transport(Protocol):
    """Each method blocks for a bounded time, raises `Unreachable` with the cause, and is safe to repeat.

    A host without containers has one prefix for every name, and lists and removes nothing.
    """

    @property
    def env(self) -> Mapping[str, str]:
        """For the prefix's own program, which runs here."""

    def prefix(self, container: str) -> Prefix:
        """Makes nothing and starts no process."""

    def start(self, container: str) -> None:
        """Makes the container, or adopts it, and waits until it runs. One that has ended is made anew."""

    def wake(self, container: str) -> bool:
        """Whether it runs. One that was only stopped is first started again, but none is made."""

    def containers(self) -> list[str]:
        """This repository's, running or not."""

    def remove(self, container: str) -> None: ...


@dataclass(frozen=True)
class PlainTransport:
    """To one machine, which its tickets share."""

    env: Mapping[str, str]
    given: Prefix

    def prefix(self, container: str) -> Prefix:
        return self.given

    def start(self, container: str) -> None:
        pass

    def wake(self, container: str) -> bool:
        return True

    def containers(self) -> list[str]:
        return []

    def remove(self, container: str) -> None:
        pass
