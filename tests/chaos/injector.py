"""The faults. Each returns whether it really struck."""

import shutil
import time
from contextlib import suppress

import psutil

from tests.support.faults import failing_disk, fill_disk, frozen, processes_of, reboot, supervisor_of
from tests.support.waiting import until

from .epic import OTHER_BRANCH, QUESTION, TICKETS, merges_on_main, note_own_commit

CRASHES = ("kill_supervisor", "reboot")
OTHERS = (
    "kill_agent", "kill_tmux", "freeze", "delete_worktree", "commit_to_base", "hold_git_lock", "fail_store",
    "fill_disk", "switch_branch", "revert", "edit_ready_ticket", "edit_stopped_ticket", "collect_garbage",
    "wake_agent",
)  # fmt: skip


class Injector:
    def __init__(self, person):
        self.person, self.repo, self.record, self.dice = person, person.repo, person.record, person.dice
        self._unkept = None  # The pid of a supervisor that was killed with its keeper.

    def strike(self, fault):
        with suppress(psutil.NoSuchProcess):
            self.record.counts[f"struck: {fault}"] += bool(getattr(self, fault)())

    def pause(self, most):
        """The instant of a fault, and how long it lasts, are the test's input."""
        time.sleep(self.dice.uniform(0, most))

    def _maybe_crash(self):
        if fault := self.dice.choice([*CRASHES, None, None]):
            self.record.counts[f"drawn: {fault}"] += 1
            self.strike(fault)

    def tidy_up(self):
        """If both died as the epic ended, no run starts another, and only `down` can end the idle tmux."""
        if self.repo.read(".git/wavedeck/lock").strip() == str(self._unkept):
            self.record.counts["`down` was typed, since nothing outlived the epic"] += 1
            self.repo.wavedeck("down")

    def kill_supervisor(self):
        keeper_too = self.dice.random() < 0.3
        if supervisor := supervisor_of(self.repo):
            if keeper_too and (keeper := supervisor.parent()) in processes_of(self.repo):
                keeper.kill()
                self._unkept = supervisor.pid
            supervisor.kill()
        return supervisor

    def reboot(self):
        killed = reboot(self.repo)
        self.person.follow()
        return killed

    def wake_agent(self, ticket):
        """Asks a question of one that was ended while its ticket waited."""

        def state():
            return (self.repo.row(ticket)["agent"] or {}).get("state")

        until(lambda: state() in ("suspended", None), what=state)
        if state():  # Or an earlier fault has ended it.
            question = f"{QUESTION} {len(self.record.questions)}"
            self.repo.wavedeck("send", ticket, question)
            self.record.questions[question] = ticket
            self.record.counts["struck: wake_agent"] += 1
            self.pause(0.5)
            self._maybe_crash()

    def kill_agent(self):
        return self._kill("agent")

    def kill_tmux(self):
        return self._kill("tmux: server")

    def _kill(self, name):
        def kill():
            with suppress(psutil.NoSuchProcess):
                for process in processes_of(self.repo):
                    if process.name().startswith(name):
                        process.kill()
                        return True
            return False

        return self.person.attend(kill)

    def freeze(self):
        if supervisor := supervisor_of(self.repo):
            supervisor.suspend()
            self.pause(1.0)
            supervisor.resume()
        return supervisor

    def delete_worktree(self):
        """Any of git's linked worktrees, but none in which the person would destroy their own edit."""

        def folders():
            lines = self.repo.git("worktree", "list", "--porcelain").splitlines()
            paths = [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]
            return sorted(path for path in paths[1:] if path.split("/")[-1] not in self.record.edits.values())

        found = []
        if self.person.attend(lambda: found.extend(folders()) or found):
            shutil.rmtree(self.dice.choice(found), ignore_errors=True)
        return found

    def commit_to_base(self):
        self.repo.write("by-hand.txt", "by hand\n")
        # `git merge` reads the index before it locks it, and so may undo an `add` of the same instant.
        steps = (("add", "by-hand.txt"), ("commit", "-qm", "By hand", "by-hand.txt"))
        until(lambda: all(self.person.attempt(*step) for step in steps), 30, lambda: self.person.git_said)
        commit = self.repo.git("log", "-1", "--format=%H", "--no-merges", "--grep=^By hand")
        note_own_commit(self.repo, commit, on_main=True)
        return True

    def hold_git_lock(self):
        name = self.dice.choice(["index.lock", "refs/heads/main.lock", "packed-refs.lock"])
        lock = self.repo.root / ".git" / name
        try:
            held = lock.open("x")
        except FileExistsError:
            return False
        with held:
            self.pause(1.5)
            assert lock.exists(), f"the operator's own {name} was removed"
        lock.unlink()
        return True

    def fail_store(self):
        with failing_disk(self.repo):
            self.pause(1.0)
        return True

    def fill_disk(self):
        """A little room is left at first, so that the write that fails may be deep inside a job."""
        filler = self.repo.home / "filler"
        try:
            fill_disk(filler, leave=self.dice.randrange(40) * 4096)
            self.pause(1.0)
            fill_disk(filler)
            self._maybe_crash()
            self.pause(1.0)
        finally:
            filler.unlink()
        return True

    def switch_branch(self):
        self.person.insist("switch", "-q", OTHER_BRANCH)
        self.pause(1.0)
        self._maybe_crash()
        if self.dice.random() < 0.3:
            self.person.follow()
        later = self.person.progress() + self.dice.randrange(25)
        until(lambda: self.person.client.poll() is not None or self.person.progress() >= later, 120)
        self.person.insist("switch", "-q", "main")
        return True

    def revert(self):
        ticket = self.dice.choice(["T-3", "T-4"])  # Reverting T-1 or T-2 would conflict.
        self.person.attend(lambda: (self.repo.root / f"{ticket}.out").exists())
        merge = until(lambda: dict(merges_on_main(self.repo)).get(ticket))
        self.pause(0.5)

        def is_reverted():
            # If wavedeck's git got in between the revert and its commit, the person commits it.
            staged = not self.person.attempt("diff", "--cached", "--quiet", "--", f"{ticket}.out")
            how = ("commit", "--no-edit") if staged else ("revert", "-m1", "--no-edit", merge)
            return self.person.attempt(*how)

        until(is_reverted, 30, lambda: f"the revert: {self.person.git_said}")
        commit = self.repo.git("log", "-1", "--format=%H", f"--grep=This reverts commit {merge}")
        note_own_commit(self.repo, commit, on_main=True)
        self.record.reverted[ticket], self.person.parked = merge, ticket
        return True

    def edit_stopped_ticket(self):
        def at_work():
            return [
                ticket
                for ticket in TICKETS
                if (self.repo.root / f".worktrees/{ticket}/{ticket}.early").exists()
                and not (self.repo.root / f"{ticket}.out").exists()
            ]

        found = []
        if not self.person.attend(lambda: found.extend(at_work()) or found):
            return False
        ticket = self.dice.choice(found)
        if self.repo.wavedeck("stop", ticket, expect=None).returncode:
            return False  # It was landing.
        self.person.leave()
        waits = self.repo.row(ticket)["phase"] == "blocked" and ticket in at_work()
        if waits:
            self.person.edit(ticket)
        self.repo.wavedeck("retry", ticket, expect=0 if waits else None)
        self.person.follow()
        return waits

    def collect_garbage(self):
        """git itself is unsafe if it prunes beside another git, so this picks an instant with none."""

        def collect():
            with frozen(self.repo) as processes:
                if any(process.name().startswith("git") for process in processes):
                    return False
                # It fails on a lock that a crash has left and wavedeck has yet to clear.
                return self.person.attempt("gc", "--quiet", "--prune=now")

        return self.person.attend(collect)
