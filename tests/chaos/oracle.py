"""What must be true once the epic is finished, whatever struck it."""

import re
from collections import Counter

from tests.support import fake_agent
from tests.support.faults import processes_of
from tests.support.waiting import until

from .epic import OTHER_BRANCH, OTHER_TEXT, OWN_EDIT, TICKETS, merges_on_main

CHECKOUT_LOCKS = ("index.lock", "HEAD.lock", "refs/heads/main.lock", "packed-refs.lock")


def assert_whole(repo, record):
    assert_only_checked_code_landed(repo)
    assert_each_merged_once(repo, record)
    assert_other_branch_unused(repo, record)
    assert_no_work_lost(repo, record)
    assert_questions_heard(repo, record)
    assert_checkout_intact(repo, record)
    assert_nothing_left(repo)


def assert_only_checked_code_landed(repo):
    assert (landed := repo.landed()) == set(TICKETS), f"main has the work of {sorted(landed)}"
    assert not repo.git("log", "--format=%h", "-G^<<<<<<<", "-m", "--first-parent", "main"), (
        "conflict markers landed"
    )


def assert_each_merged_once(repo, record):
    merged = [ticket for ticket, _ in merges_on_main(repo)]
    assert Counter(merged) == Counter([*TICKETS, *record.reverted]), f"the merges are {merged}"
    for ticket, blockers in TICKETS.items():
        assert set(blockers) <= set(merged[: merged.index(ticket)]), f"{ticket} landed before its blockers"
    assert not (twice := repo.read("../second-agents").split()), f"two agents worked at once on {twice}"


def assert_other_branch_unused(repo, record):
    assert not repo.read("../wrong-checks"), "the other branch's checks were run"
    told = [path.name for path in repo.home.glob("prompt-*") if OTHER_TEXT in path.read_text()]
    assert not told, f"the other branch's tickets reached {told}"
    assert repo.git("rev-parse", OTHER_BRANCH) == record.other_tip, "the other branch was moved"


def assert_no_work_lost(repo, record):
    repo.git("fsck", "--connectivity-only", "--no-dangling")
    lost = set(repo.read("../commits").split()) - set(repo.git("rev-list", "main").split())
    assert not lost, f"commits are not on main: {lost}"
    for line, ticket in record.edits.items():
        # An edit that shipped may have been reverted with its ticket.
        shipped = ("main", record.reverted.get(ticket, "main"))
        if not any(line in repo.git("diff", repo.start, commit) for commit in shipped):
            assert _is_kept_and_named(repo, ticket, line), f"a hand edit of {ticket} has vanished"
            record.counts["hand edit kept, not shipped"] += 1


def _is_kept_and_named(repo, ticket, line):
    places = [
        name
        for name in (f".worktrees/{ticket}", f".git/wavedeck-kept/{ticket}")
        if any(line.encode() in path.read_bytes() for path in (repo.root / name).rglob("*") if path.is_file())
    ]
    return any(
        name in event["text"] + event.get("detail", "") for name in places for event in repo.events("note")
    )


def assert_questions_heard(repo, record):
    for question, ticket in record.questions.items():
        heard = fake_agent.logged(repo.home, ticket, "message")
        assert any(question in message for message in heard), f"{ticket} shipped with a message unheard"


def assert_checkout_intact(repo, record):
    assert repo.git("branch", "--show-current") == "main", "the checkout has left main"
    changes = repo.git("status", "--porcelain=v2").splitlines()
    assert [(line.split()[1], line.split()[-1]) for line in changes] == [(".M", "notes.txt")], (
        f"the checkout's changes are {changes}"
    )
    assert repo.read("notes.txt") == OWN_EDIT, "the operator's edit was changed"
    for name, text in record.files.items():
        assert repo.read(name) == re.sub("(?m)^status: todo$", "status: done", text), (
            f"{name} ended as {repo.read(name)!r}"
        )
    left = [name for name in (*CHECKOUT_LOCKS, "MERGE_HEAD") if (repo.root / ".git" / name).exists()]
    assert not left, f"git is left with {left}"


def assert_nothing_left(repo, seconds=30):
    until(lambda: not processes_of(repo), seconds, lambda: [p.cmdline() for p in processes_of(repo)])
    for name in (".git/wavedeck/supervisor.log", "../client.log"):
        assert "Traceback" not in (log := repo.read(name)), f"{name} has a traceback:\n{log[-2000:]}"
