"""The commands that a person types into a headless run."""

import os
import re
import select
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, cast, get_args

import click

from ...supervisor.codes import FLAGGED, Verb
from ...supervisor.errors import Refusal
from ...supervisor.service.api.views import StatusView
from . import tables
from .flagged_orders import drop, hand_in, queue, retry
from .invocation import Invocation
from .output import Printer
from .summary_output import show_summary
from .ticket_output import show_comments, show_diff, show_log, show_revert, show_screen, show_transcript
from .usage_output import show_usage

QUIT = ("q", "quit", "exit")
ALWAYS = "--always"
HELP = (
    ("approve ID", "a plan, a checkpoint or an agent's dialog"),
    ("approve ID --always", "and allow such commands from now on"),
    ("reject ID: why", "send it back, or deny the dialog"),
    ("comment ID PATH:LINE text", "keep a comment, for `reject ID` to send"),
    ("comment ID", "list them; also --edit N text, --delete N, --clear"),
    ("answer ID: text", "answer its question"),
    ("send ID: text", "message its agent"),
    ("merge ID", "let it ship"),
    ("retry ID, restart ID", "resume a blocked run; relaunch its agent"),
    ("stop ID, queue ID", "stop its agent; let it start"),
    ("do TEXT", "start a task that has no ticket"),
    ("revert ID, revert ID --yes", "see what taking its merge out means; do that"),
    ("retry ID --fresh", "start it over; also --agent NAME and --model NAME"),
    ("queue ID --next", "start it before all others"),
    ("hand-in ID", "take its folder as the step's result; --output NAME=VALUE"),
    ("drop ID --yes", "give it up; --dependants park, keep or drop"),
    ("log ID, diff ID, screen ID", "look at it; also transcript ID"),
    ("budget N", 'set the run\'s budget, in dollars or as "20M tokens"'),
    ("usage", "tokens and cost so far"),
    ("status, summary, pause, resume, down", "the whole run"),
    ("quit", "leave; the run goes on"),
)
TYPED = re.compile(r"""('[^']*'|"[^"]*"|.+?:-?\d+(?:-\d+)?):?\s+(.+)""")
TYPED_CHANGE = re.compile(r"--clear|--delete\s+(\d{1,9})|--edit\s+(\d{1,9}):?\s+(.+)")
QUOTED = re.compile(r"""(['"])((?:(?!\1).)*)\1""", re.DOTALL)
# Flags come first, or after a quoted text. Among bare words, they are what the task is about.
TASK_FLAGS = re.compile(r"""--(?:agent|template|budget|auto|yes)\b|(['"]).*\1\s+-""")
TASK = click.Command("do", params=[click.Argument(["words"], nargs=-1, required=True)])
TASK.params += [click.Option([flag]) for flag in ("--agent", "--template", "--budget")]
TASK.params += [click.Option(flags, is_flag=True) for flags in (["--auto"], ["--yes", "-y"])]
RAISE = click.Command("run", params=[click.Argument(["targets"], nargs=-1), click.Option(["--budget"])])
WITH_FLAGS = {command.name: command for command in (retry, queue, hand_in, drop)}
VIEWS = {
    "log": show_log,
    "diff": show_diff,
    "screen": show_screen,
    "transcript": show_transcript,
    "comment": show_comments,
}


def typed_lines(until: int) -> Iterator[str]:
    """The terminal's lines, then an empty one. Lets go of the terminal when the pipe `until` is closed."""
    with suppress(OSError):
        while until not in select.select([0, until], [], [])[0] and (line := os.read(0, 1 << 16)):
            yield line.decode(errors="replace")
    yield ""


def _verb_and_rest(line: str) -> tuple[str, str]:
    verb, _, rest = line.strip().removeprefix("wavedeck ").strip().partition(" ")
    return verb.lower(), rest.strip()


def parse_typed(line: str) -> tuple[str, str, str]:
    verb, rest = _verb_and_rest(line)
    ticket, _, text = rest.partition(" ")
    if ":" in ticket and not ticket.endswith(":"):
        ticket, _, text = rest.partition(":")
    return verb, ticket.removesuffix(":"), _unquoted(text.strip().removeprefix(": ").strip())


def run_typed(invocation: Invocation, line: str, name: str, status: StatusView | None, out: Printer) -> None:
    try:
        verb, rest = _verb_and_rest(line)
        if verb in ("do", "revert"):
            reply = _start_run(invocation, verb, rest, status, out)
        elif verb == "budget":
            reply = invocation.client.set_budget(name, _unquoted(rest))
        elif verb == "run" and "--budget" in rest:  # As a need shows it.
            given = _parsed(RAISE, rest)
            reply = invocation.client.set_budget(",".join(given["targets"]) or name, given["budget"] or "")
        elif verb in WITH_FLAGS and rest:
            reply = _run_with_flags(invocation, status, verb, rest)
        else:
            reply = _run_plain(invocation, name, status, out, *parse_typed(line))
        invocation.err.text(reply, "green")
    except Refusal as refusal:
        invocation.err.text(str(refusal), "red")


def _start_run(invocation: Invocation, verb: str, text: str, status: StatusView | None, out: Printer) -> str:
    """A task is in auto mode if the run that it is typed into is."""
    client, words = invocation.client, text.split()
    if verb == "do":
        auto = bool(status and status["run"] and status["run"]["auto"])
        if TASK_FLAGS.match(text):
            given = _parsed(TASK, text)
            name = client.do(
                " ".join(given["words"]),
                auto or given["auto"],
                given["agent"],
                given["template"],
                budget=given["budget"],
            )
        else:
            name = client.do(_unquoted(text), auto, None, None)
    else:
        named = [word for word in words if word not in ("--yes", "-y")]
        if len(named) != 1:
            raise Refusal("Say which ticket: revert ID")
        show_revert(out, preview := client.preview_revert(*_as_shown(status, named[0])))
        if named == words:
            return f"To go ahead, type `revert {preview['id']} --yes`."
        name = client.revert(preview["id"], preview["token"])
    return f"Started {name}. `log {name}` shows how it goes."


def _as_shown(status: StatusView | None, ticket: str) -> tuple[str, str | None]:
    """The token ties a decision to what was on the screen when it was typed."""
    row = next((t for t in (status["tickets"] if status else ()) if t["id"].lower() == ticket.lower()), None)
    return (row["id"], row["token"]) if row else (ticket, None)


def _parsed(command: click.Command, text: str) -> dict[str, Any]:
    try:
        return command.make_context(command.name, shlex.split(text), help_option_names=[]).params
    except (click.UsageError, ValueError) as fault:
        said = fault.format_message() if isinstance(fault, click.UsageError) else f"{fault}."
        raise Refusal(f"`{command.name}`: {said}") from None


def _run_with_flags(invocation: Invocation, status: StatusView | None, verb: str, rest: str) -> str:
    if not re.search(r"(?:^|\s)-", rest):
        rest = shlex.quote(parse_typed(f"{verb} {rest}")[1])  # Any words after the id are a remark.
    given = _parsed(WITH_FLAGS[verb], rest)
    client, (ticket, token) = invocation.client, _as_shown(status, given["ticket"])
    token = given["token"] or token
    if verb == "retry":
        return client.retry(ticket, given["fresh"], given["agent"], given["model"], token)
    if verb == "queue":
        return client.act("queue-next" if given["first"] else "queue", ticket, "", token)
    if verb == "hand-in":
        return client.hand_in(ticket, given["outputs"], token)
    said = client.drop(ticket, given["dependants"], token, preview=not given["yes"])
    if not given["yes"]:
        raise Refusal(f"{said} To drop {ticket}, type it again with --yes.".strip())
    return said


def _run_plain(
    invocation: Invocation,
    name: str,
    status: StatusView | None,
    out: Printer,
    verb: str,
    ticket: str,
    text: str,
) -> str:
    client = invocation.client
    switches = {"pause": client.pause, "resume": client.resume, "down": client.down}
    if verb in switches:
        return switches[verb]()
    if verb in ("help", "?"):
        out.table((), [((command, "cyan"), meaning) for command, meaning in HELP])
    elif verb == "status":
        tables.show_status(out, client.status(name))
    elif verb == "summary":
        show_summary(out, client.summary(ticket or name))
    elif verb == "usage":
        show_usage(out, client.usage(ticket or name))
    elif verb == "comment" and ticket:
        return _comment(invocation, out, ticket, text)
    elif verb == "diff" and text == "--since-review":
        show_diff(client, out, ticket, since_review=True)
    elif verb in VIEWS or (verb in get_args(Verb) and verb not in FLAGGED):
        if verb == "approve" and ticket == ALWAYS:
            ticket, text = text, ticket
        if not ticket:
            raise Refusal(f"Say which ticket: {verb} ID")
        if verb not in VIEWS:
            ticket, token = _as_shown(status, ticket)
            if verb == "approve" and text == ALWAYS:
                return client.approve_always(ticket, token)
            if verb == "approve" and text.startswith("--"):
                raise Refusal(f"`approve` has no option {text}. Did you mean {ALWAYS}?")
            return client.act(cast(Verb, verb), ticket, text, token)
        VIEWS[verb](client, out, ticket)
    elif verb in ("shell", "edit"):
        raise Refusal(
            f"That needs a terminal of its own. In another, type `wavedeck {verb} {ticket or 'ID'}`."
        )
    elif verb:
        raise Refusal(f"There is no command {verb!r} here. Type `help`.")
    return ""


def _comment(invocation: Invocation, out: Printer, ticket: str, text: str) -> str:
    """No shell has split the words, so a path may hold spaces with or without quotes."""
    client = invocation.client
    if not text:
        show_comments(client, out, ticket)
        return ""
    if change := TYPED_CHANGE.fullmatch(text):
        if change[2]:
            return client.edit_comment(ticket, int(change[2]), _unquoted(change[3]))
        return client.delete_comment(ticket, int(change[1]) if change[1] else None)
    if new := TYPED.fullmatch(text):
        return client.comment(ticket, _unquoted(new[1]), _unquoted(new[2]))
    raise Refusal("Write comment ID PATH:LINE text, or after the ID: --edit N text, --delete N or --clear.")


def _unquoted(text: str) -> str:
    return quoted[2] if (quoted := QUOTED.fullmatch(text)) else text
