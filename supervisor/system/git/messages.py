"""Words wavedeck's own commits as the repository's history and its commit-msg hook want them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ...errors import Refusal, last_lines
from ..guarded_files import read_below, write_below
from .command import Git, GitError, readable

KINDS = ("feat", "fix", "chore", "docs", "refactor", "test", "perf", "build", "ci", "style", "revert")
KIND_OF_TYPE = {
    **{kind: kind for kind in KINDS},
    **dict.fromkeys(("feature", "story", "enhancement", "improvement"), "feat"),
    **dict.fromkeys(("bug", "bugfix", "defect", "hotfix", "regression"), "fix"),
    **dict.fromkeys(("doc", "documentation"), "docs"),
    "tests": "test",
    "performance": "perf",
}
CONVENTIONAL = re.compile(rf"(?P<kind>{'|'.join(KINDS)})(?:\((?P<scope>[^)]+)\))?(?P<breaks>!?): +")
HISTORY = 30
LONGEST = 1 << 20  # Of a message that a hook has written.
WIDTH, NARROW = 72, 50


class MessageRefused(Refusal):
    """The commit-msg hook takes none of the wordings."""


@dataclass(frozen=True)
class CommitMessage:
    plain: str  # The subject where the repository asks for nothing else.
    summary: str  # The same with no ticket's id before it.
    ticket: str = ""
    type: str = ""  # The ticket's, if the commit holds its work.
    body: str = ""
    trailers: tuple[str, ...] = ()
    like: str = ""  # A commit whose message is borrowed if no other passes.
    chosen: str = ""  # The operator's own wording, which comes first.
    only_chosen: bool = False

    @classmethod
    def routine(cls, plain: str, ticket: str = "", like: str = "") -> "CommitMessage":
        return cls(plain, plain, ticket, like=like)


def wordings(repo: Git, base: str, message: CommitMessage) -> Iterator[str]:
    """The likeliest first. `base` is the commit whose history shows the convention."""
    conventional, usual_scope = _convention(repo.folder, base)
    typed, plain = _typed(message, usual_scope), _plain(message)
    forms = [*typed, *plain] if conventional else [plain[0], *typed, *plain]
    if message.chosen:
        forms = [(message.chosen, ""), *([] if message.only_chosen else forms)]
    forms = list(dict.fromkeys(forms))

    def text(subject: str, *footers: str) -> str:
        foot = "\n".join(filter(None, (*message.trailers, *footers)))  # git reads only the last paragraph.
        return "\n\n".join(filter(None, [subject, message.body, foot]))

    yield from (text(*form) for form in forms)
    signer = repo.attempt("var", "GIT_COMMITTER_IDENT").text.rsplit(" ", 2)[0]
    yield from (text(*form, f"Signed-off-by: {readable(signer)}") for form in forms[:2])
    if message.like and not message.only_chosen:
        theirs = readable(repo("log", "-1", "--no-show-signature", "--format=%B", message.like, "--"))
        subject, _, rest = re.sub(r"(?m)^Change-Id: .*", "", theirs).partition("\n")
        yield "\n\n".join(filter(None, [subject, _fitted("", message.plain), rest.strip()]))


@lru_cache(maxsize=4)
def _convention(folder: Path, base: str) -> tuple[bool, str]:
    """Whether most recent commits are Conventional Commits, and the scope that they name most."""
    log = ("log", f"-{HISTORY}", "-z", "--no-merges", "--no-show-signature", "--format=%p:%s", base, "--")
    rows = (row.split(":", 1) for row in Git(folder).run(*log).fields)
    # A first commit is often a tool's, and so is a revert's subject.
    found = [
        match
        for parent, subject in rows
        if (match := CONVENTIONAL.match(subject)) or (parent and not subject.startswith('Revert "'))
    ]
    scopes = Counter(readable(match["scope"]) for match in found if match and match["scope"])
    return 2 * sum(map(bool, found)) > len(found), max(scopes, key=scopes.__getitem__, default="")


def _typed(message: CommitMessage, usual_scope: str) -> list[tuple[str, str]]:
    """Subjects and footers."""
    ticket, summary = message.ticket, message.summary
    kind = KIND_OF_TYPE.get(message.type.casefold(), "chore")
    start = f"{kind}: "
    if titled := CONVENTIONAL.match(summary):
        kind, start, summary = titled["kind"], titled[0], summary[titled.end() :]
    lowered = re.sub(r"\w+", lambda word: word[0].lower(), summary, count=1)
    named = f" ({ticket})" if ticket and ticket not in lowered else ""
    refs = f"Refs: {ticket}" if ticket else ""
    forms = [(_fitted(start, lowered, named), "")]
    if ticket:
        starts = (f"{kind}({ticket}): ", f"{kind}: {ticket} ", f"{kind}: [{ticket}] ")
        forms += [
            (_fitted(each, lowered), "") for each in (*starts, f"[{ticket}] {start}", f"{ticket} {start}")
        ]
    scopes = [f"({scope})" for scope in (usual_scope, ticket.lower()) if scope]
    strict = [f"{kind}: ", *(f"{kind}{scope}: " for scope in scopes), "chore: ", "fix: "]
    forms += [(_fitted(each, summary.lower(), width=NARROW), refs) for each in strict]
    return [*forms, (_fitted(start, summary[:1].upper() + summary[1:], named), "")]


def _plain(message: CommitMessage) -> list[tuple[str, str]]:
    ticket, summary = message.ticket, message.summary[:1].upper() + message.summary[1:]
    starts = (f"{ticket}: ", f"[{ticket}] ", f"{ticket} ") if ticket else ()
    short = (_fitted("", summary, width=NARROW), f"Refs: {ticket}" if ticket else "")
    return [(message.plain, ""), *((_fitted(s, summary, width=NARROW), "") for s in starts), short]


def _fitted(start: str, summary: str, end: str = "", width: int = WIDTH) -> str:
    room, text = max(width - len(start) - len(end), 12), " ".join(summary.split())
    if len(text) > room:
        text = text[: room + 1].rpartition(" ")[0] or text[:room]
    return f"{start}{text.rstrip(' .,;:!?…。') or 'update'}{end}"


def first_accepted(git: Git, texts: Iterator[str]) -> tuple[str, str]:
    """The first wording that the hooks take: as it was offered, and as they left it."""
    refusals: list[str] = []
    for text in texts:
        with git.scratch() as scratch:
            file = scratch / "COMMIT_EDITMSG"
            write_below(scratch.parent, file, f"{text}\n".replace("\0", "").encode())
            try:
                git("hook", "run", "--ignore-missing", "prepare-commit-msg", "--", str(file), "message")
                git("hook", "run", "commit-msg", "--", str(file))
            except GitError as error:
                if error.transient:
                    raise
                refusals.append(f"To `{text.partition(chr(10))[0]}` it said:\n{last_lines(error.said, 1000)}")
                continue
            return text, read_below(scratch.parent, file, LONGEST).decode(errors="replace").strip() or text
    raise MessageRefused(
        f"The repository's commit-msg hook refused all {len(refusals)} wordings of wavedeck's commit. "
        "Mend the hook, or let it take one of them, or set ship.message to a wording that it takes.\n"
        + "\n".join(refusals[:2])
    )


def worded(
    repo: Git, base: str, message: CommitMessage, places: Sequence[Git] = (), checkout: Git | None = None
) -> str:
    """For a commit that git runs no hook on. A hook may need a ticket's branch, or the checkout's tools.

    `checkout` is the main checkout in a sandbox, where hooks are not to run unconfined.
    """
    refusal = None
    for git in (git for git in [*places, checkout or repo] if git.has_hook("commit-msg")):
        try:
            offered, left = first_accepted(git, wordings(repo, base, message))
            # Agents read messages, and a hook that a ticket changed could put the checkout's secrets in one.
            return offered if git is checkout else left
        except MessageRefused as refused:
            refusal = refused
    if refusal:
        raise refusal
    return next(wordings(repo, base, message))
