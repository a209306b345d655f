"""A ticket's thread, diff and screen, for the commands and for those typed into a headless run."""

import sys

from ...supervisor.errors import Refusal
from ...supervisor.service.api.client import Client
from ..text import plain
from .event_lines import event_rows
from .output import Printer

DIFF_TONES = {"+++": "bold", "---": "bold", "diff ": "bold", "@@": "cyan", "+": "green", "-": "red"}


def show_log(client: Client, out: Printer, ticket: str) -> None:
    thread = client.detail(ticket)["thread"]
    out.lines(row for event in thread for row in event_rows(out, event, 0, whole=True))
    if not thread:
        Printer(sys.stderr).text(f"Nothing has happened to {ticket} yet.", "dim")


def show_diff(client: Client, out: Printer, ticket: str) -> None:
    from ...supervisor.service.api.diffs import read_patch

    diff = read_patch(client.project, change := client.change(ticket), binary=not out.is_terminal)
    if diff.is_cut and not out.is_terminal:
        diff = read_patch(client.project, change)  # `git apply` would take a patch cut in a binary by halves.
    patch = diff.patch + f"\n{diff.cut_notice}\n".encode() * diff.is_cut
    if not patch:
        Printer(sys.stderr).text(f"{ticket} has changed nothing yet.", "dim")
    elif out.is_terminal:
        out.lines([(line, _diff_tone(line))] for line in plain(patch.decode(errors="replace")).splitlines())
    else:
        out.binary(patch)  # Untouched, so that it applies.


def _diff_tone(line: str) -> str:
    return next((tone for start, tone in DIFF_TONES.items() if line.startswith(start)), "")


def show_screen(client: Client, out: Printer, ticket: str) -> None:
    screens = client.screens([ticket])
    if not screens:
        client.detail(ticket)  # Refuses if there is no such ticket.
        raise Refusal(f"{ticket} has no pane. `wavedeck log {ticket}` shows what it did.")
    out.text(text := "\n".join(screens.values()).rstrip())
    if not text:
        Printer(sys.stderr).text(f"The screen of {ticket}'s agent is blank.", "dim")
