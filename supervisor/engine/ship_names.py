"""Fills in the templates `ship.branch` and `ship.message`."""

import re
from collections.abc import Mapping

from ..board.ticket import Ticket
from ..errors import Refusal
from ..workflow.faults import suggest

SLUG_LENGTH, TITLE_LENGTH = 40, 200
MAX_BRANCH_BYTES = 200  # Room is left for the endings of the branches that keep work.
EXAMPLE = Ticket("T-1", "An example", type="feature", epic="E-1")
# The rules of `git check-ref-format --branch`, and no start that git would read as another kind of ref.
NO_BRANCH = re.compile(
    r"[\0-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(?=/|$)|^(@|HEAD)$|^(refs|heads|remotes|tags)/"
)


def slug_of(title: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", title.lower()))
    cut = words[: SLUG_LENGTH + 1].rpartition("-")[0] or words[:SLUG_LENGTH]
    return (words if len(words) <= SLUG_LENGTH else cut) or "untitled"


def _values_of(ticket: Ticket) -> dict[str, str]:
    return {
        "id": ticket.id,
        "title": " ".join(ticket.title.split())[:TITLE_LENGTH],
        "slug": slug_of(ticket.title),
        "type": ticket.type or "task",
        "epic": ticket.epic or "",
    }


def _filled(setting: str, template: str, values: Mapping[str, str]) -> str:
    from ..workflow.jinja import render_template, uses

    try:
        for use in uses(template):
            if use.name not in values or use.field:
                name = ".".join(filter(None, (use.name, use.field)))
                raise Refusal(f"it has no value {name}{suggest(name, values, 'use ' + ', '.join(values))}")
        if text := render_template(template, values).strip():
            return text
        raise Refusal(f"it comes to nothing for {values['id']}")
    except Refusal as fault:
        raise Refusal(f"ship.{setting} cannot be filled in: {fault}. Correct it under [ship].") from None


def branch_name(template: str | None, ticket: Ticket, base: str) -> str:
    name = ticket.id.lower()
    if template is not None:
        values = _values_of(ticket)
        name = _filled("branch", template, values | {key: slug_of(values[key]) for key in ("title", "type")})
        if not ticket.epic:  # So that "{{ epic }}/{{ id }}" serves for a ticket with none.
            name = re.sub("//+", "/", name).strip("/-")
    lead = f"The branch of {ticket.id} would be {name!r}"
    mend = "Change its id." if template is None else "Change ship.branch."
    if (bad := NO_BRANCH.search(name)) or not name:
        raise Refusal(f"{lead}, which git refuses for its {bad[0] if bad else ''!r}. {mend}")
    if len(name.encode()) > MAX_BRANCH_BYTES:
        raise Refusal(f"{lead}, which is over the limit of {MAX_BRANCH_BYTES} bytes. {mend}")
    if names_clash(name, base):
        raise Refusal(f"{lead}, which collides with the base, {base}. {mend}")
    return name


def names_clash(one: str, other: str) -> bool:
    """git keeps a branch as a file, so none can lie below another, and some disks ignore case."""
    one, other = f"{one.casefold()}/", f"{other.casefold()}/"
    return one.startswith(other) or other.startswith(one)


def commit_text(template: str, ticket: Ticket, kind: str) -> str:
    """`kind` is the ticket's type in the words of Conventional Commits."""
    return _filled("message", template, _values_of(ticket) | {"kind": kind})
