"""Follows a run without the console. Leaving, by Ctrl-C or a hang-up, stops nothing."""

import os
import queue
import threading
from collections.abc import Iterable

from ...supervisor.service.api.notice_text import notice_of
from ...supervisor.service.api.reconnect import ReconnectingWatch
from ...supervisor.service.api.views import ENDED, EventView, StatusUpdate, StatusView
from ..text import notification
from . import tables, typed_commands
from .event_lines import choices, event_rows, is_news
from .invocation import DONE, FAILED, INTERRUPTED, NEEDS_PERSON, Invocation, has_keyboard
from .summary_output import show_summary


class Headless:
    """Updates and typed lines arrive on one queue, so that only the main thread prints."""

    def __init__(
        self, invocation: Invocation, name: str, *, as_json: bool = False, aside: bool = False
    ) -> None:
        """An `aside` is part of a longer command: it prints to stderr, and sums nothing up."""
        self.invocation, self.name, self.as_json, self.aside = invocation, name, as_json, aside
        self.out = invocation.err if as_json or aside else invocation.out
        self.bell = invocation.config.written.notify.bell
        self.listening = invocation.client.has_operator = has_keyboard()
        self.status: StatusView | None = None
        self._shown_needs: object = None
        self._inbox: queue.Queue[StatusUpdate | str | Exception] = queue.Queue(maxsize=64)

    def follow(self, after: int) -> int:
        """Prints what happens until the run ends or nobody is there to move it. Returns the exit code."""
        self._feed(ReconnectingWatch(self.invocation.client, self.name, after).until_down())
        over, ending = os.pipe()
        if self.listening:
            self.invocation.err.text("Type a command such as `approve ID`, or `help`.", "dim")
            self._feed(typed_commands.typed_lines(until=over))
        try:
            while True:
                item = self._inbox.get()
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, StatusUpdate):
                    self.status = item.status
                    self._show(item)
                elif not item:
                    self.listening = False
                elif item.strip().lower() in typed_commands.QUIT:
                    return self._leave(DONE)
                else:
                    typed_commands.run_typed(self.invocation, item, self.name, self.status, self.out)
                if self.status and (code := self._ending(self.status)) is not None:
                    return code
        except KeyboardInterrupt:
            return self._leave(INTERRUPTED)
        finally:
            os.close(ending)

    def _show_event(self, event: EventView, status: StatusView) -> None:
        if self.as_json:
            self.invocation.out.json(event)
        elif is_news(event):
            width = max((len(ticket["id"]) for ticket in status["tickets"]), default=0)
            need = next((t["needs"] for t in status["tickets"] if t["id"] == event["ticket"]), None)
            self.out.lines(event_rows(self.out, {**event, "choices": choices(need)}, width))
        terminal = next((out for out in (self.out, self.invocation.err) if out.is_fancy), None)
        if self.bell and terminal and (notice := notice_of(self.invocation.project, event)):
            terminal.raw(notification(notice))

    def _feed(self, items: Iterable[StatusUpdate | str]) -> None:
        def feed() -> None:
            try:
                for item in items:
                    self._inbox.put(item)
            except Exception as error:
                self._inbox.put(error)

        threading.Thread(target=feed, daemon=True).start()

    def _show(self, update: StatusUpdate) -> None:
        for event in update.events:
            self._show_event(event, update.status)
        left = tables.estimate(update.status)
        if left and any(event["type"] == "merged" for event in update.events):
            self.out.text(f"{tables.finished_so_far(update.status)}, {left}", "dim", indent=" " * 10)

    def _ending(self, status: StatusView) -> int | None:
        state = status["run"]["state"] if status["run"] else "finished"
        if state in ENDED:
            self.out.line()
            if self.invocation.is_demo:
                show_summary(self.out, self.invocation.client.summary(self.name))
            elif not self.aside:
                tables.show_results(self.out, status)
            return DONE if state == "finished" else FAILED
        if state == "down":
            self.invocation.err.text("wavedeck was stopped. All work is kept; `wavedeck resume` carries on.")
            return NEEDS_PERSON
        needs = (ticket["needs"]["kind"] for ticket in status["tickets"] if ticket["needs"])
        if state != "stalled" or (self.invocation.is_demo and "approval" in needs):  # The demo gives it.
            return None
        self._show_needs(status)
        return None if self.listening else NEEDS_PERSON

    def _show_needs(self, status: StatusView) -> None:
        needs = [(t["id"], t["token"]) for t in status["tickets"] if t["needs"]], status["paused"]
        if needs == self._shown_needs:
            return
        self._shown_needs = needs
        self.out.lines([(), (("Nothing can move without you.", "bold"),)])
        tables.show_needs(self.out, status)
        tables.show_cost(self.out, status)
        self.invocation.show_faults(status)
        if status["paused"]:
            self.out.text("New work is paused; `wavedeck resume` goes on.", "yellow")

    def _leave(self, code: int) -> int:
        goes_on = "The run goes on. `wavedeck status` shows it, and `wavedeck down` stops it."
        self.invocation.err.text("\n" if self.invocation.is_demo else f"\n{goes_on}")
        return code
