"""A ticket's thread, diff and screen, for the commands and for those typed into a headless run."""

import sys
import time

from ...supervisor.errors import Refusal
from ...supervisor.service.api.client import Client
from ...supervisor.service.api.views import CommentView, RevertPreview
from ..text import narrowed, one_line, plain
from .event_lines import event_rows
from .invocation import in_pane
from .output import Printer, wrapped

DIFF_TONES = {"+++": "bold", "---": "bold", "diff ": "bold", "@@": "cyan", "+": "green", "-": "red"}
VOICES = {"told": ("│ ", "dim"), "said": ("", ""), "tool": ("→ ", "cyan"), "screen": ("", "")}


def show_transcript(client: Client, out: Printer, ticket: str) -> None:
    for number, launch in enumerate(launches := client.transcript(ticket)):
        began, last = time.strftime("%a %d %b %H:%M:%S", time.localtime(launch["began"])), ""
        heading = one_line(f"── {launch['agent']} as {launch['role']}, at {launch['step']}")
        out.lines([*[()] * bool(number), ((heading, "bold"), (f"  {began}", "dim"))])
        for entry in launch["entries"]:
            (lead, tone), is_tool = VOICES[entry["voice"]], entry["voice"] == "tool"
            lines = [one_line(entry["text"])] if is_tool else plain(entry["text"]).splitlines()
            if entry["voice"] == "screen" and (width := out.width):
                lines = [narrowed(line, width - len(lead)) for line in lines]
            room = out.width - len(lead) if out.width and entry["voice"] in ("told", "said") else None
            out.lines([()] * (not is_tool or last != "tool"))
            out.lines([((lead + part).rstrip(), tone)] for line in lines for part in wrapped(line, room))
            last = entry["voice"]
        if not launch["entries"]:
            out.text("It printed nothing.", "dim")
    if not launches:
        Printer(sys.stderr).text(
            f"Nothing is kept of what {ticket}'s agents said. See `wavedeck log {ticket}`.", "dim"
        )


def show_log(client: Client, out: Printer, ticket: str) -> None:
    thread = client.detail(ticket)["thread"]
    out.lines(row for event in thread for row in event_rows(out, event, 0, whole=True))
    if not thread:
        Printer(sys.stderr).text(f"Nothing has happened to {ticket} yet.", "dim")


def show_comments(client: Client, out: Printer, ticket: str) -> None:
    review, err = client.review(ticket), Printer(sys.stderr)
    _list_comments(out, review["comments"])
    sends = f"`wavedeck reject {ticket}` sends them."
    err.text(sends if review["comments"] else f"{ticket} has no comments waiting to be sent.", "dim")


def _list_comments(out: Printer, comments: list[CommentView]) -> None:
    for comment in comments:
        out.line((f"{comment['number']:>2}  ", "bold"), (one_line(comment["place"]), "cyan"))
        out.lines(("    ", (f"│ {line}", "dim")) for line in comment["lines"].split("\n"))
        out.remark(["    "], comment["text"])


def show_diff(client: Client, out: Printer, ticket: str, *, since_review: bool = False) -> None:
    from ...supervisor.service.api.diffs import read_patch
    from ...supervisor.service.api.looks import note_look

    review, err = client.review(ticket), Printer(sys.stderr)
    since = review["since"] if since_review else None
    if since:
        seen = f"{'sent back' if since['rejected'] else 'looked at'} {since['seen'][:7]}"
        err.text(f"Since you {seen}, less what came in from the base.", "dim")
        _list_comments(err, review["sent"])
    elif since_review:
        err.text(f"You have not looked at {ticket} before, so this is the whole change.", "dim")
    if not (client.read_only or in_pane()):
        note_look(client.project, review["ticket"], review["change"])
    diff = read_patch(client.project, change := since or review["change"], binary=not out.is_terminal)
    if diff.is_cut and not out.is_terminal:
        diff = read_patch(client.project, change)  # `git apply` would take a patch cut in a binary by halves.
    patch = diff.patch + f"\n{diff.cut_notice}\n".encode() * diff.is_cut
    if not patch:
        err.text(f"{ticket} has changed nothing {'since' if since else 'yet'}.", "dim")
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


def show_revert(out: Printer, preview: RevertPreview) -> None:
    out.line((preview["subject"], "bold"), f"  takes out {preview['commit'][:7]}")
    if others := [name for name in preview["parks"] if name != preview["id"]]:
        out.text(f"That merge also holds {', '.join(others)}, which go out with it.", "yellow")
    if merged := preview["merged_dependants"]:
        out.text("These merged tickets are built on it, and stay:", "yellow")
        out.text("\n".join(f"{name}  {title}" for name, title in merged.items()), indent="  ")
    if running := preview["running_dependants"]:
        out.text(f"Under way on top of it: {', '.join(running)}.", "yellow")
    if conflicts := preview["conflicts"]:
        out.text(
            f"It conflicts with later work in {', '.join(conflicts)}, so it will stop for you.", "yellow"
        )
