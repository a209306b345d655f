"""The questions that a client may ask. An answer that needs git is a function, to be called off the loop."""

from collections.abc import Callable, Mapping

from ...engine.context import Context
from ..api.views import DetailView, EpicView, EventView, Preview, StatusView
from ..diagnostics import preflight
from ..storage.event_log import EventLog
from ..storage.snapshot import Surroundings
from . import ticket_detail
from .epic_status import Overview
from .plan_status import loose_name, plan_targets

QUESTIONS = ("status", "epics", "detail", "diff", "events", "preview")


class Answers:
    def __init__(self, log: EventLog, *, supervised: bool = False) -> None:
        self.overview = Overview()
        self.live_tails: Callable[[], Mapping[int, str]] = dict
        self._log = log
        self._supervised = supervised

    def status(self, cx: Context, around: Surroundings, epic: str | None) -> StatusView:
        view = self.overview.status(cx, epic, supervised=self._supervised)
        view["seq"] = self._log.last_seq()
        return view

    def epics(self, cx: Context, around: Surroundings) -> list[EpicView]:
        return self.overview.epics(cx)

    def detail(self, cx: Context, around: Surroundings, ticket: str) -> DetailView:
        return ticket_detail.detail(cx, ticket_detail.ticket_name(cx, ticket), self._log, self.live_tails())

    def diff(self, cx: Context, around: Surroundings, ticket: str) -> Callable[[], str]:
        name = ticket_detail.ticket_name(cx, ticket)
        run = ticket_detail.find_run(cx, name)
        return lambda: ticket_detail.own_diff(around, name, run)

    def events(self, cx: Context, around: Surroundings, after: int, ticket: str | None) -> list[EventView]:
        return self._log.after(after, ticket and ticket_detail.ticket_name(cx, ticket))

    def preview(
        self, cx: Context, around: Surroundings, targets: list[str], env: object
    ) -> Callable[[], Preview]:
        plan = plan_targets(cx.board, targets, cx.settings)
        status = self.status(cx, around, plan.epic or loose_name(plan))

        def checked() -> Preview:
            if not plan.errors:
                preflight.check_plan(around, plan)
            return {"status": status, "uncommitted": preflight.uncommitted(around, plan)}

        return checked
