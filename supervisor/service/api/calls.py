"""Every call on the socket. A client sends these, and the supervisor validates by their signatures."""
# mypy: disable-error-code="empty-body"

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, TypeVar, cast

from ...codes import Dependants, Status, Verb
from .views import (
    ChangeView,
    CreationView,
    DetailView,
    EpicView,
    EventView,
    LaunchTranscript,
    PaneView,
    Preview,
    RevertPreview,
    ReviewView,
    SandboxView,
    StatusUpdate,
    StatusView,
    SummaryView,
    TaskPreview,
    UsageReport,
    WorkplaceView,
)

VERSION = "0.2.0.dev0"

Method = TypeVar("Method", bound=Callable[..., Any])

SIGNATURES: dict[str, Callable[..., Any]] = {}
QUERIES: set[str] = set()


def remote(method: Method) -> Method:
    """The supervisor does it, and is started if need be. `env` defaults to the caller's environment."""
    SIGNATURES[method.__name__] = method
    names = method.__code__.co_varnames[1:]

    @wraps(method)
    def send(self: "Calls", *given: Any, **named: Any) -> Any:
        env = {"env": dict(os.environ)} if "env" in names else {}
        return self.send(method.__name__, env | dict(zip(names, given, strict=False)) | named)

    return cast(Method, send)


def query(method: Method) -> Method:
    """It changes nothing. With no supervisor running it is answered from the store, and none is started."""
    QUERIES.add(method.__name__)
    return remote(method)


def is_newer(version: str, other: str) -> bool:
    def numbers(text: str) -> tuple[list[int], bool, str]:
        release, dev, preview = text.partition(".dev")
        parts = [int(part) if part.isdecimal() else 0 for part in release.split(".")]
        return parts, not dev, preview.zfill(9)

    return numbers(version) > numbers(other)


class Calls:
    """Unless noted, a call that returns text returns a line for the operator."""

    def send(self, call: str, arguments: dict[str, Any]) -> Any:
        raise NotImplementedError

    @remote
    def hello(self, version: str) -> str:
        """Returns the supervisor's version. If that is the older one it leaves, and its agents work on."""

    @remote
    def version(self) -> str:
        """As `hello`, but nobody leaves."""

    @remote
    def watch(
        self, epic: str | None = None, after: int | None = None, operator: bool = False
    ) -> Iterable[StatusUpdate]:
        """The status now and at each change, with the events since `after` (by default, from now on).

        An `operator` is a person who can answer a dialog.
        """

    @query
    def status(self, epic: str | None = None) -> StatusView: ...

    @query
    def epics(self) -> list[EpicView]:
        """The running epics, then the board's other unfinished ones."""

    @query
    def detail(self, ticket: str) -> DetailView: ...

    @query
    def change(self, ticket: str, to_ship: bool = False) -> ChangeView | None:
        """The two commits between which the ticket's own change lies; None before it has a branch.

        With `to_ship`, that of a ready ticket ends at the commit that would ship, whatever its folder holds.
        """

    @query
    def review(self, ticket: str, to_ship: bool = False) -> ReviewView:
        """The change, what is new in it, and the comments. `looks.note_look` says that it was shown."""

    @query
    def summary(self, epic: str | None = None, since: float | None = None) -> SummaryView:
        """With no epic, the recent runs. With a time, only the tickets that have moved since."""

    @query
    def usage(self, epic: str | None = None) -> UsageReport:
        """With no epic, of every ticket that the repository has run."""

    @query
    def transcript(self, ticket: str) -> list[LaunchTranscript]:
        """What its agents said, launch by launch."""

    @query
    def events(self, after: int) -> list[EventView]:
        """The next page of the log."""

    @query
    def preview(self, targets: Sequence[str], env: dict[str, str] | None = None) -> Preview:
        """Refuses if `run` would for any cause but the plan's own errors, which are in the status."""

    @query
    def preview_workflow(self, path: str, env: dict[str, str] | None = None) -> SandboxView:
        """Refuses if `workflow` would."""

    @remote
    def run(
        self,
        targets: Sequence[str],
        auto: bool = False,
        commit: bool = False,
        env: dict[str, str] | None = None,
        budget: str | None = None,
    ) -> str:
        """Queues an epic or some tickets, and returns the name under which to watch them.

        Like `workflow`, it first tries the gates in the sandbox, unless that has been done.
        """

    @remote
    def workflow(
        self,
        path: str,
        inputs: dict[str, str],
        auto: bool = False,
        env: dict[str, str] | None = None,
        budget: str | None = None,
    ) -> str:
        """Starts a graph, or carries on its unfinished run. Returns the run's id, to watch like an epic."""

    @query
    def preview_task(
        self,
        text: str,
        agent: str | None = None,
        template: str | None = None,
        env: dict[str, str] | None = None,
    ) -> TaskPreview:
        """Refuses if `do` would."""

    @remote
    def do(
        self,
        text: str,
        auto: bool = False,
        agent: str | None = None,
        template: str | None = None,
        env: dict[str, str] | None = None,
        budget: str | None = None,
    ) -> str:
        """Starts a task, or carries on its unfinished run. Returns its id, to watch like an epic."""

    @query
    def preview_revert(
        self, ticket: str, token: str | None = None, env: dict[str, str] | None = None
    ) -> RevertPreview:
        """Refuses if `revert` would."""

    @remote
    def revert(self, ticket: str, token: str | None = None, env: dict[str, str] | None = None) -> str:
        """Returns the id of the run that takes the ticket's merge out, to watch like an epic."""

    @remote
    def act(self, verb: Verb, ticket: str, text: str = "", token: str | None = None) -> str:
        """Refuses, saying why, if the verb does not apply or the ticket's `token` has changed."""

    @remote
    def retry(
        self,
        ticket: str,
        fresh: bool = False,
        agent: str | None = None,
        model: str | None = None,
        token: str | None = None,
    ) -> str:
        """The verb `start-over` if it is `fresh`, or else `reassign` if either is named, or else `retry`."""

    @remote
    def hand_in(self, ticket: str, outputs: dict[str, str], token: str | None = None) -> str:
        """Refuses if the step lacks an output, or the folder cannot be committed as it is."""

    @remote
    def drop(
        self, ticket: str, dependants: Dependants = "park", token: str | None = None, preview: bool = False
    ) -> str:
        """A `preview` changes nothing, and says what would become of its work and of its dependants."""

    @query
    def workplace(
        self, ticket: str, command: list[str], outside: bool = False, env: dict[str, str] | None = None
    ) -> WorkplaceView:
        """For use at once. The command runs in the ticket's sandbox if it has one, unless `outside`."""

    @remote
    def approve_always(self, ticket: str, token: str | None = None) -> str:
        """Approves a dialog, and allows such commands from now on. Or refuses, and does neither."""

    @remote
    def comment(self, ticket: str, place: str, text: str, shown: dict[str, str] | None = None) -> str:
        """Keeps a comment for `reject` to send.

        `place` lies between the `old` and `new` of `shown`, or else in the present change.
        """

    @remote
    def edit_comment(self, ticket: str, number: int, text: str) -> str: ...

    @remote
    def delete_comment(self, ticket: str, number: int | None = None) -> str:
        """With no number, all that have not been sent."""

    @remote
    def why_not(self, verb: Verb, ticket: str) -> str:
        """Why a verb is missing from the ticket's `can`, with no advice added; empty if it applies."""

    @remote
    def set_status(self, ticket: str, status: Status) -> str: ...

    @remote
    def create(self, key: str, draft: str) -> CreationView:
        """Creates and commits the epic in a draft's JSON. With the same key, it goes on where it stopped."""

    @remote
    def set_budget(self, epic: str, budget: str) -> str:
        """Of a run that is under way. `epic` may also be one of its tickets."""

    @remote
    def pause(self) -> str: ...

    @remote
    def resume(self) -> str: ...

    @remote
    def clean(self) -> str: ...

    @remote
    def down(self) -> str: ...

    @remote
    def screens(self, tickets: Sequence[str], ansi: bool = False) -> dict[str, str]:
        """The screens of those tickets that have a pane, or the last one of a suspended agent."""

    @remote
    def resume_agent(self, ticket: str) -> None:
        """Before attaching. Returns once a suspended agent is up again."""

    @remote
    def pane(self, ticket: str) -> PaneView:
        """Where the ticket's agent is."""
