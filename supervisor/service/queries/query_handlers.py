"""Answers the queries of `api.calls`. An answer that needs git is a function, to be called off the loop."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from ...engine.context import Context
from ...engine.scheduling.tasks import scope_run
from ...errors import Refusal
from ...system.executor import LocalExecutor
from ..api.views import (
    ChangeView,
    DetailView,
    EpicView,
    LaunchTranscript,
    Preview,
    RevertPreview,
    ReviewView,
    SandboxView,
    StatusView,
    SummaryView,
    TaskPreview,
    UsageReport,
    WorkplaceView,
)
from ..diagnostics import preflight
from ..diagnostics.sandbox_outlook import NOTHING_STARTS
from ..storage.event_log import EventLog
from ..storage.kept_transcripts import read_transcripts
from ..storage.snapshot import Snapshot
from .epic_status import EpicStatus
from .one_off_previews import revert_preview, task_preview
from .plan_status import loose_name, plan_targets
from .review_round import review_view
from .story import tell_story
from .ticket_change import change_to_ship, own_change
from .ticket_detail import detail, find_run, ticket_name
from .usage_report import report_usage
from .workplace import workplace_of


class QueryHandlers:
    def __init__(self, log: EventLog, executor: LocalExecutor, *, supervised: bool = False) -> None:
        self.epic_status = EpicStatus()
        self.live_tails: Callable[[], Mapping[int, str]] = dict
        self._log, self._executor = log, executor
        self._supervised = supervised

    def status(self, cx: Context, snapshot: Snapshot, epic: str | None) -> StatusView:
        view = self.epic_status.status(cx, epic, supervised=self._supervised)
        view["seq"] = self._log.last_seq()
        return view

    def epics(self, cx: Context, snapshot: Snapshot) -> list[EpicView]:
        return self.epic_status.epics(cx, supervised=self._supervised)

    def detail(self, cx: Context, snapshot: Snapshot, ticket: str) -> DetailView:
        return detail(cx, snapshot.config, ticket_name(cx, ticket), self._log, self.live_tails())

    def change(
        self, cx: Context, snapshot: Snapshot, ticket: str, to_ship: bool = False
    ) -> Callable[[], ChangeView | None]:
        name = ticket_name(cx, ticket)
        run = find_run(cx, name)
        own = partial(own_change, snapshot, self._executor, name, run)
        return (lambda: change_to_ship(snapshot, run) or own()) if to_ship else own

    def review(
        self, cx: Context, snapshot: Snapshot, ticket: str, to_ship: bool = False
    ) -> Callable[[], ReviewView]:
        change = self.change(cx, snapshot, ticket)
        run = find_run(cx, ticket_name(cx, ticket))
        return lambda: review_view(snapshot, change(), run, to_ship)

    def summary(
        self, cx: Context, snapshot: Snapshot, epic: str | None = None, since: float | None = None
    ) -> Callable[[], SummaryView]:
        return tell_story(cx, snapshot, partial(self.status, cx, snapshot), epic, since)

    def usage(self, cx: Context, snapshot: Snapshot, epic: str | None = None) -> Callable[[], UsageReport]:
        status = self.status(cx, snapshot, epic) if epic else None
        return report_usage(cx, snapshot.config.project.store, status)

    def transcript(
        self, cx: Context, snapshot: Snapshot, ticket: str
    ) -> Callable[[], list[LaunchTranscript]]:
        return partial(read_transcripts, snapshot.config.project, ticket_name(cx, ticket))

    def workplace(
        self,
        cx: Context,
        snapshot: Snapshot,
        ticket: str,
        command: list[str],
        env: dict[str, str] | None,
        outside: bool = False,
    ) -> Callable[[], WorkplaceView]:
        run = find_run(cx, name := ticket_name(cx, ticket))
        if run is None:
            way = "It is queued." if name in cx.state.queued else f"`wavedeck queue {name}` starts it."
            raise Refusal(f"{name} has not started, so it has no work folder. {way}")
        return partial(workplace_of, snapshot, self._executor, name, run, command, outside, env or {})

    def preview(
        self, cx: Context, snapshot: Snapshot, targets: list[str], env: object
    ) -> Callable[[], Preview]:
        if run := scope_run(cx, targets):
            shown = self.status(cx, snapshot, run.id)
            return lambda: {"status": shown, "uncommitted": [], "sandbox": NOTHING_STARTS}
        plan = plan_targets(cx.board, targets, cx.settings)
        status = self.status(cx, snapshot, plan.epic or loose_name(plan))
        began = preflight.begun(cx.state)

        def checked() -> Preview:
            sandbox = NOTHING_STARTS if plan.errors else preflight.check_plan(snapshot, plan, began)
            return {
                "status": status,
                "uncommitted": preflight.uncommitted(snapshot, plan),
                "sandbox": sandbox,
            }

        return checked

    def preview_task(
        self,
        cx: Context,
        snapshot: Snapshot,
        text: str,
        agent: str | None = None,
        template: str | None = None,
        env: object = None,
    ) -> Callable[[], TaskPreview]:
        return task_preview(cx, snapshot, text, agent, template)

    def preview_revert(
        self, cx: Context, snapshot: Snapshot, ticket: str, token: str | None = None, env: object = None
    ) -> Callable[[], RevertPreview]:
        return revert_preview(cx, snapshot, ticket_name(cx, ticket), token)

    def preview_workflow(
        self, cx: Context, snapshot: Snapshot, path: str, env: object
    ) -> Callable[[], SandboxView]:
        from ...workflow.loading import load_graph

        began = preflight.begun(cx.state)
        return lambda: preflight.check_graph(snapshot, load_graph(Path(path)), began)
