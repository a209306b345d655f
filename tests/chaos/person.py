"""The operator: follows the run, and types what it asks for when it stalls."""

import json
import subprocess

from tests.support.repo import BIN
from tests.support.waiting import until

from .epic import merges_on_main, note_own_commit

MOST_STALLS = 12
PATIENCE = 120


class Person:
    def __init__(self, repo, record, dice, edits_when_ready=None):
        """With a ticket to edit, they merge by hand until that one waits, and only then go to auto mode."""
        self.repo, self.record, self.dice, self.to_edit = repo, record, dice, edits_when_ready
        self.to_wake = None  # What they do to the first ticket that waits, before they merge it.
        self.parked = None
        self.stalls = 0
        self.client = None

    def follow(self):
        """Types `run`. A client that was following is closed first."""
        self.leave()
        by_hand = self.to_edit or self.to_wake
        command = [BIN / "wavedeck", "run", "E-1", "--json", "--yes", *([] if by_hand else ["--auto"])]
        home = self.repo.home
        with (home / "client.events").open("a") as out, (home / "client.log").open("a") as err:
            self.seen_from = out.tell()
            self.client = subprocess.Popen(
                command,
                cwd=self.repo.root,
                env=self.repo.env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def leave(self):
        if self.client:
            self.client.kill()
            self.client.wait()

    def events(self, start=0):
        lines = (self.repo.home / "client.events").read_bytes()[start:].split(b"\n")[:-1]
        return [json.loads(line) for line in lines]

    def progress(self):
        """The number of the last event that was shown."""
        return max((event["seq"] for event in self.events()), default=0)

    @property
    def is_finished(self):
        return self.client.poll() == 0 and not self.parked

    def attend(self, wanted=lambda: False):
        """Keeps the run moving until `wanted()`. Returns False if it finishes first."""

        def look():
            if self.client.poll() is not None and not self.is_finished:
                self._step_in()
            return self.is_finished or wanted()

        until(look, PATIENCE, self._standing)
        return not self.is_finished

    def _standing(self):
        rows = self.repo.status()["tickets"]
        return {row["id"]: (row["phase"], (row["needs"] or row)["reason"]) for row in rows}

    def _step_in(self):
        self.stalls += 1
        assert self.stalls <= MOST_STALLS, f"it keeps stalling: {self._standing()}"
        if self.client.returncode == 0:  # It had not seen the revert when it finished.
            self._assert_still_out()
            if self.repo.row(self.parked)["phase"] != "backlog":
                return self.follow()
        rows = {row["id"]: row for row in self.repo.status()["tickets"]}
        needs = {ticket: row["needs"] for ticket, row in rows.items() if row["needs"]}
        merges = [ticket for ticket, need in needs.items() if need["code"] == "merge"]
        if faults := {ticket: need for ticket, need in needs.items() if ticket not in merges}:
            for ticket, need in faults.items():
                assert need["verb"] == "retry", f"{ticket} cannot go on: {need}"
                self._count_call(need["code"], need["reason"])
                self.repo.wavedeck("retry", ticket, expect=None)  # It may have cleared by itself.
        elif merges:
            self._merge(merges)
        elif self.parked and rows[self.parked]["phase"] == "backlog":
            self._assert_still_out()
            assert self.parked in [e["ticket"] for e in self.repo.events("need") if e["code"] == "reverted"]
            self.repo.wavedeck("queue", self.parked)
            self.parked = None
        else:
            last = [event["text"] for event in self.events(self.seen_from) if event["type"] == "need"]
            self._count_call("run again", (last or self.repo.read("../client.log").splitlines() or [""])[-1])
        return self.follow()

    def _count_call(self, code, reason):
        self.record.counts[f"needed a person: {code}"] += 1
        with (self.repo.home / "calls").open("a") as file:
            print(reason, file=file)

    def _assert_still_out(self):
        merged = [ticket for ticket, _ in merges_on_main(self.repo)]
        assert merged.count(self.parked) == 1 and self.parked not in self.repo.landed(), (
            f"{self.parked} was reverted, and came back without being queued"
        )

    def _merge(self, tickets):
        if wake := self.to_wake:
            self.to_wake = None
            wake(tickets[0])
        if self.to_edit in tickets and (self.repo.root / ".worktrees" / self.to_edit / ".git").exists():
            self.edit(self.to_edit)
            self.record.counts["struck: edit_ready_ticket"] += 1
        if self.to_edit in tickets:
            self.to_edit = None
        for ticket in tickets:
            self.repo.wavedeck("merge", ticket, expect=None)

    def edit(self, ticket):
        """Adds a line to a new file or to one of the agent's, and may commit it."""
        folder, line = f".worktrees/{ticket}", f"Hand edit {len(self.record.edits)} of {ticket}."
        name = self.dice.choice([f"{ticket}.early", f"{ticket}.by-hand"])
        with (self.repo.root / folder / name).open("a") as file:
            print(line, file=file)
        self.record.edits[line] = ticket
        if self.dice.random() < 0.5:
            # In the middle of a merge git refuses, and the edit stays uncommitted.
            self.attempt("add", name, cwd=folder)
            if self.attempt("commit", "-qm", line, name, cwd=folder):
                commit = self.repo.git("log", "-1", "--format=%H", f"--grep={line}", cwd=folder)
                note_own_commit(self.repo, commit, on_main=False)

    def attempt(self, *args, cwd="."):
        done = subprocess.run(
            ["git", *args], cwd=self.repo.root / cwd, env=self.repo.env, text=True, capture_output=True
        )
        self.git_said = done.stdout + done.stderr
        return done.returncode == 0

    def insist(self, *args):
        """Types it again while wavedeck's git is in the way."""
        until(lambda: self.attempt(*args), 30, lambda: f"git {args}: {self.git_said}")
