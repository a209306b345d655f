"""The history that a ticket leaves: squashes, rebases, and the names of branches and commits."""

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.job_base import Checkout
from wavedeck.supervisor.system.git.command import Git
from wavedeck.supervisor.system.git.linear_history import landed_on

BOT = "Bot <bot@example.com>"


@pytest.fixture
def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


async def two_commits_on_a_moved_base(bench):
    await bench.prepare()
    for name, author in (("a", BOT), ("b", "Ann <ann@example.com>"), ("a", BOT)):
        bench.write(name, bench.repo.read(f"{TICKET.folder}/{name}") + "line\n")
        bench.git("add", name)
        bench.git("commit", "-qm", f"Write {name}", f"--author={author}")
    bench.repo.write("other", "mine\n")
    bench.repo.commit()
    return await bench.candidate(None)


async def test_a_squash_is_one_commit_by_the_agent_and_lands_once(bench):
    bench.configure(method="squash", message="{{ kind }}: {{ title }} ({{ id }})")
    bench.hook("commit-msg", 'echo "Seen-by: hook" >> "$1"')
    land = await two_commits_on_a_moved_base(bench)
    assert await bench.do(land) == await bench.do(land) == jobs.Landing("landed")
    assert bench.repo.git("log", "--format=%H %P %an %cn%n%B", f"{land.onto}..main").splitlines() == [
        f"{land.commit} {land.onto} Bot Tester",
        "fix: Mend the Till. (T-1)",
        "",
        "Co-authored-by: Ann <ann@example.com>",
        "Seen-by: hook",
    ]
    assert await bench.do(jobs.Clean(TICKET, land.head)) == jobs.Clear()
    assert bench.repo.git("branch", "--format=%(refname:short)") == "main"


async def test_a_rebase_keeps_the_commits_and_its_start_can_be_found(bench):
    bench.configure(method="rebase")
    land = await two_commits_on_a_moved_base(bench)
    log = bench.repo.git("log", "--format=%an %s", f"{land.onto}..{land.commit}")
    assert log.splitlines() == ["Bot Write a", "Ann Write b", "Bot Write a"]
    git = Git(bench.repo.root)
    assert landed_on(git, land.commit, land.head) == land.onto
    assert landed_on(git, land.commit, land.commit, land.onto) == land.onto


async def test_a_rebase_that_needs_a_resolved_conflict_is_squashed(bench):
    bench.configure(method="rebase")
    await bench.hand_in({"notes.txt": "theirs\n"})
    bench.repo.write("notes.txt", "mine\n")
    bench.repo.commit()
    assert (await bench.do(jobs.Update(TICKET))).conflicts
    land = await bench.candidate({"notes.txt": "both\n"})
    assert bench.repo.git("rev-parse", f"{land.commit}^@") == land.onto
    assert bench.repo.git("show", f"{land.commit}:notes.txt") == "both"


async def test_work_on_top_of_a_squashed_commit_does_not_conflict_with_it(bench):
    bench.configure(method="squash")
    await bench.hand_in({"a": "a\n"})
    first = await bench.candidate({"notes.txt": "first\n"})
    await bench.do(first)
    head = (await bench.hand_in({"notes.txt": "second\n"})).head
    assert (await bench.build(head)).outcome == "conflict"
    shipped = {first.head: first.commit}
    built = await bench.do(jobs.Build(TICKET, first.commit, head, (), "Merge T-1: x", (first.head,), shipped))
    assert bench.repo.git("show", f"{built.commit}:notes.txt") == "second"
    assert not (await bench.do(jobs.Update(TICKET, shipped=shipped))).conflicts


async def test_a_message_that_the_hook_refuses_is_not_replaced_in_silence(bench):
    bench.configure(method="squash", message="wip {{ id }}")
    bench.hook("commit-msg", 'if grep -q wip "$1"; then echo "no wip here"; exit 1; fi')
    assert "no wip here" in (await bench.build((await bench.hand_in({"a": "a\n"})).head)).reason


async def test_a_worktree_is_taken_up_on_the_branch_that_it_began_on(bench):
    await bench.do(jobs.Prepare(Checkout.of("T-1", "agent/T-1"), None))
    bench.write(".git", "")
    (bench.repo.root / TICKET.folder / ".git").unlink()
    bench.repo.git("worktree", "prune")
    assert await bench.do(jobs.Inspect(TICKET, adopts=True)) == jobs.Adopted("agent/T-1")


@pytest.mark.parametrize("existing", ["agent", "agent/T-1", "agent/T-1/old"])
async def test_a_branch_in_the_way_is_named(bench, existing):
    bench.repo.git("branch", existing)
    assert f"named {existing} " in (await bench.do(jobs.Inspect(Checkout.of("T-1", "agent/T-1")))).reason
