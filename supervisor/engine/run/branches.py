"""Which branch a new run gets. It keeps that one, whatever becomes of the setting."""

from dataclasses import replace

from ...board.ticket import Ticket
from ...errors import Refusal
from ..context import Context
from ..job_base import Checkout
from ..ship_names import branch_name, names_clash


def new_checkout(cx: Context, ticket: Ticket) -> Checkout:
    """A run with no ticket has a stand-in for one, whose title need not be its own. Its id is."""
    template = cx.settings.ship.branch
    if template is None and ticket.type == "task" and ticket.id not in cx.board.tickets:
        template = "{{ id }}-{{ slug }}"  # A teammate's tasks have the same ids.
    branch = branch_name(template, ticket, cx.settings.base or "")
    if ticket.id not in cx.board.tickets and ticket.id.lower() not in branch.lower():
        branch += f"-{ticket.id}"
    return require_free(cx, Checkout.of(ticket.id, branch))


def require_free(cx: Context, checkout: Checkout) -> Checkout:
    """Another run may have been accepted, and not have made its branch yet."""
    for run in cx.state.runs.values():
        if run.id != checkout.ticket and names_clash(checkout.branch, run.checkout.branch):
            raise Refusal(
                f"Its branch {checkout.branch} would collide with {run.checkout.branch}, which {run.id} has. "
                "Put {{ id }} in ship.branch."
            )
    return checkout


def checkout_to_inspect(cx: Context, name: str, resuming: bool) -> Checkout:
    return cx.state.past[name].checkout if resuming else new_checkout(cx, cx.board.tickets[name])


def note_inspected(cx: Context, name: str, branch: str) -> None:
    cx.state.queued[name] = replace(cx.state.queued[name], branch=branch)
