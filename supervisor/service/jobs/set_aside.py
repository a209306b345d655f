"""Keeps work that was given up on a branch of its own, and takes the checkout back to before it."""

import itertools
import json
from dataclasses import replace

from ...engine.jobs import Clear, KeepWork, SetAside, WasSetAside
from ...system.files import write_atomically
from ...system.git import commits, setup_files
from ...system.git.command import WRITING, Git
from ...system.git.unfinished_work import restore_unfinished, unfinished_ref
from ...system.git.worktree import Worktree
from ...system.threads import blocking
from .checkouts import forget_last_host
from .job_context import JobContext


async def set_aside(cx: JobContext, job: SetAside) -> WasSetAside:
    kept = await cx.at_folder(_set_aside, job, commits=[job.back_to], how="commits")
    return WasSetAside(await blocking(cx.repo, "rev-parse", f"refs/heads/{job.checkout.branch}"), kept)


async def keep_work(cx: JobContext, job: KeepWork) -> Clear:
    await cx.at_folder(_commit_leftovers, job, how="commits")
    await forget_last_host(cx, job)
    return Clear()


def _set_aside(cx: JobContext, job: SetAside) -> str:
    """Returns the branch that has the work, if there was any."""
    worktree, branch = cx.worktree(job.checkout.folder), job.checkout.branch
    target = job.back_to or cx.see_base(job)
    worktree.ensure_on_branch(branch, target)
    worktree.make_usable(branch)
    if job.settings.placement:
        restore_unfinished(worktree, branch)
    # Until the reset is over, this note tells a repeat that the files are a mix of two commits.
    note = worktree.entry / "wavedeck-set-aside.json"
    last = json.loads(note.read_bytes()) if note.exists() else {}
    kept: str = last["kept"] if last.get("asked") == job.branch and cx.repo.tip(last["kept"]) else ""

    def remember(*, resetting: bool) -> None:
        facts = {"asked": job.branch, "kept": kept, "resetting": resetting}
        write_atomically(note, json.dumps(facts).encode(), durable=True)

    setup_files.keep_unseen_work(worktree)
    if kept and last["resetting"]:
        _add_to(worktree, kept, target, job)
    elif work := _commit_everything(worktree, target, job):
        kept = _name(cx.repo, job.branch, worktree.export(work))
        remember(resetting=True)
    _reset(worktree, branch, target)
    if kept and setup_files.unsaved_work(worktree):  # What only the work's own .gitignore hid.
        _add_to(worktree, kept, target, job)
        _reset(worktree, branch, target)
    if record := worktree.record():  # The reset has undone whatever setup did to tracked files.
        worktree.keep(replace(record, set_up=False))
    if kept:
        remember(resetting=False)
    return kept


def _commit_leftovers(cx: JobContext, job: KeepWork) -> None:
    """The files stay as they are. The branch and the index are brought up to them."""
    worktree, branch = cx.worktree(job.checkout.folder), job.checkout.branch
    if not ((record := worktree.record()) and record.filled):
        if not (job.settings.placement and cx.repo.resolve(unfinished_ref(branch))):
            return
        worktree.ensure_on_branch(branch, cx.see_base(job))  # Its last folder went with its host.
        restore_unfinished(worktree, branch)
    worktree.make_usable(branch)
    setup_files.keep_unseen_work(worktree)
    if work := _commit_everything(worktree, cx.see_base(job), job):
        git = worktree.git
        _quit_operations(git)
        git("update-ref", "-m", "wavedeck", f"refs/heads/{branch}", work)
        git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        git("reset", "--quiet")
        worktree.sync(branch)


def _commit_everything(worktree: Worktree, target: str, job: SetAside | KeepWork) -> str | None:
    """A commit that holds all the work, or None if there is none."""
    git, tree = worktree.git, setup_files.tree_of_work(worktree)
    # In the middle of a rebase the two differ.
    heads = list(dict.fromkeys(filter(None, [git.resolve("HEAD"), git.tip(job.checkout.branch)])))
    if heads[1:] or git.changed(heads[0], tree):
        return _unfinished(git, tree, heads, job)
    return None if git.contains(target, heads[0]) else heads[0]


def _unfinished(git: Git, tree: str, parents: list[str], job: SetAside | KeepWork) -> str:
    return commits.commit_tree(git, tree, parents, f"{job.checkout.ticket}: set aside", lasting=False)


def unused_attempt(repo: Git, branch: str) -> str:
    """Chosen before the job, so that the operator can be told."""
    names = (f"{branch}-attempt-{number}" for number in itertools.count(1))
    return next(name for name in names if not repo("for-each-ref", "--count=1", f"refs/heads/{name}"))


def _name(repo: Git, wanted: str, work: str) -> str:
    """Makes the branch, unless an attempt that was cut short has."""

    def facts(commit: str) -> str:
        return repo("rev-parse", f"{commit}^{{tree}}", f"{commit}^@")

    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
    with WRITING:
        while True:
            ref = f"refs/heads/{(name := next(names))}"
            if (tip := repo.resolve(ref)) and facts(tip) == facts(work):
                return name
            locked = (repo.common_folder() / f"{ref}.lock").exists()
            if not locked and not repo("for-each-ref", "--count=1", ref):
                repo("update-ref", "-m", "wavedeck", ref, work, "")
                return name


def _add_to(worktree: Worktree, kept: str, target: str, job: SetAside) -> None:
    """Keeps the files too that are neither as that branch has them, nor as the target does."""
    git, ref, tree = worktree.git, f"refs/heads/{kept}", setup_files.tree_of_work(worktree)
    tip = worktree.repo("rev-parse", ref)
    if new := set(git.changed(tip, tree)).intersection(git.changed(target, tree)):
        git("read-tree", tip)
        git.stage([name for name in new if (worktree.folder / name).exists()])
        if git.changed(tip, both := git("write-tree")):
            worktree.repo(
                "update-ref", "-m", "wavedeck", ref, worktree.export(_unfinished(git, both, [tip], job))
            )


def _quit_operations(git: Git) -> None:
    if git.unfinished_operation():
        for operation in ("rebase", "am", "cherry-pick"):
            git.attempt(operation, "--quit")


def _reset(worktree: Worktree, branch: str, target: str) -> None:
    git, tree = worktree.git, setup_files.tree_of_work(worktree)
    git("read-tree", tree)  # So that the reset removes new files too.
    setup_files.vacate(worktree, git.changed(tree, target))
    _quit_operations(git)
    git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git("reset", "--quiet", "--hard", target)
    worktree.update_submodules()
    worktree.sync(branch)
