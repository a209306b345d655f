"""`status --all`, and the console over all repositories."""

from contextlib import suppress

from ...supervisor.errors import Refusal
from ...supervisor.service.api.views import RepositoryView
from ...supervisor.service.project.known_repositories import remember_repository
from ...supervisor.service.queries.all_repositories import command_in, list_repositories
from ..text import epic_heading, one_line
from . import tables
from .invocation import Invocation
from .output import Printer
from .stall_causes import causes_of


def show_all(invocation: Invocation, as_json: bool, in_console: bool = False) -> None:
    invocation.reminds, out = False, invocation.out
    with suppress(Refusal):
        if invocation.project.store.exists():  # It may have moved, or its runs be an earlier version's.
            remember_repository(invocation.project)
    views = list_repositories()
    if in_console and views:
        invocation.open_console_over(views)
        return
    if as_json:
        out.json({"repositories": views})
    elif not views:
        invocation.err.text("None of your repositories has a run.", "dim")
    for number, view in enumerate([] if as_json else views):
        out.lines([()] * bool(number))
        _show_repository(out, view)


def _show_repository(out: Printer, view: RepositoryView) -> None:
    out.line((one_line(view["name"]), "bold"), "  ", (one_line(view["root"]), "dim"))
    status = view["status"]
    for error in status["errors"] if status else [view["fault"]]:
        out.remark([("  error: ", "bold red")], error)
    if not (status and (run := status["run"])):
        return
    state = tables.RUN_STATES.get(run["state"], run["state"])
    facts = [epic_heading(status["epic"], status["title"], " "), tables.finished_so_far(status)]
    facts += [state * (state != "finished"), "paused" * status["paused"], tables.estimate(status)]
    out.remark(["  "], one_line(" · ".join(filter(None, facts))))
    causes = {} if run["ended"] else causes_of(status)
    if run["state"] == "down" or (status["paused"] and not run["ended"]):
        causes[""] = "To carry on:", "wavedeck resume"
    for ticket, (cause, command) in causes.items():
        out.remark(["  ", (f"{ticket}  " * bool(ticket), "bold yellow")], one_line(cause))
        out.line("    ", (command_in(view["root"], command), "cyan"))
