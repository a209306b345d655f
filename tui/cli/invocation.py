"""What every command has: the repository, a client, the two streams, and what it may do."""

import gc
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import click

from ...supervisor.errors import Refusal
from ...supervisor.service.api.client import Client
from ...supervisor.service.api.looks import note_visit
from ...supervisor.service.api.views import RepositoryView, StatusView
from ...supervisor.service.project.paths import Project
from ...supervisor.service.queries.offline import open_client
from .output import Printer

if TYPE_CHECKING:
    from ...supervisor.service.project.config import Config

DONE, FAILED, NEEDS_PERSON, INTERRUPTED = 0, 1, 3, 130
USUAL_COLLECTION = gc.get_threshold()


def in_pane() -> bool:
    return bool(os.environ.get("WAVEDECK_TICKET"))


def has_keyboard() -> bool:
    """Whether a person can type to us. A job in the background would be stopped for reading."""
    if not sys.stdin.isatty():
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # Not our controlling terminal, so no job control applies.


class Invocation:
    def __init__(self) -> None:
        self.read_only = False
        self.reminds = False  # Of an unfinished epic, when the command ends.
        self.everywhere = False  # Over all the user's repositories.
        self.is_demo = False
        self.out = Printer(sys.stdout)
        self.err = Printer(sys.stderr)
        self._warned: set[str] = set()

    @cached_property
    def project(self) -> Project:
        try:
            return Project.find()
        except FileNotFoundError:  # As when one stands in the worktree of a ticket that has merged.
            raise Refusal("The current folder no longer exists. Change to the repository.") from None

    @cached_property
    def config(self) -> "Config":
        """Kept until the command ends, since it may hold the copy of the base that its paths lead to."""
        from ...supervisor.service.project.config import Config

        return Config(self.project)

    @cached_property
    def client(self) -> Client:
        client = open_client(self.project)
        client.read_only = self.read_only
        return client

    @property
    def has_screen(self) -> bool:
        return has_keyboard() and self.out.is_terminal

    def operator(self) -> Client:
        """The client, for a command that decides something."""
        if self._in_own_pane():
            raise Refusal(
                "That is the operator's to decide, so it does not work in a ticket's pane. "
                'An agent asks with `wavedeck report ask "…"`.'
            )
        if self.read_only:
            raise Refusal("That would change something, and --read-only is set.")
        self.note_presence()
        return self.client

    def note_presence(self) -> None:
        """A script's commands are no sign that anyone has looked."""
        if has_keyboard() and not (self.read_only or in_pane()):
            note_visit(self.project)

    def warn(self, warnings: Iterable[str]) -> None:
        """Each is given once a command."""
        for warning in warnings:
            if warning not in self._warned:
                self.err.remark([("warning: ", "yellow")], warning)
                self._warned.add(warning)

    def show_faults(self, status: StatusView) -> None:
        """An error is repeated, since it is why nothing moves."""
        self.warn(status["warnings"])
        for error in status["errors"]:
            self.err.remark([("error: ", "bold red")], error)

    def confirm(self, question: str) -> None:
        self.err.prompt(f"{question} [y/N] ")
        answer = sys.stdin.readline()
        if not (answer and sys.stdin.isatty()):
            self.err.line()
        if not answer:
            raise Refusal("Nobody answered, so nothing was done. Pass --yes to go ahead without asking.")
        if answer.strip().lower() not in ("y", "yes"):
            raise Refusal("Nothing was done.")

    def open_console(self, epic: str | None = None) -> None:
        project = self.project
        if not self.has_screen:
            raise Refusal("The console needs a terminal. Try `wavedeck status`, or `wavedeck --help`.")
        from ..console.app import open_console

        gc.set_threshold(*USUAL_COLLECTION)  # A rare collection is a long one, which a key would wait for.
        open_console(project, epic, self.read_only or self._in_own_pane(), self.is_demo)

    def open_console_over(self, repositories: list[RepositoryView]) -> None:
        from ..console.app import open_console_on_all

        gc.set_threshold(*USUAL_COLLECTION)
        is_agent = in_pane()
        with suppress(Refusal):  # It may be in no repository.
            is_agent = self._in_own_pane()
        open_console_on_all(repositories, self.read_only or is_agent)

    def _in_own_pane(self) -> bool:
        return in_pane() or os.environ.get("TMUX", "").rsplit(",", 2)[0] == str(self.project.tmux_socket)


pass_invocation = click.make_pass_decorator(Invocation)
