"""Whole epics under seeded faults at random instants: `python -m tests.chaos [RUNS [FIRST_SEED]]`."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.faults import failing_disk, processes_of, supervisor_of
from tests.support.repo import Repo
from tests.support.waiting import until

TICKETS = {"T-1": [], "T-2": [], "T-3": ["T-1"], "T-4": ["T-1", "T-2"], "T-10": ["T-3", "T-4"]}
# It commits some of its work itself, and leaves the rest for the hand-in.
WORK = """
[ -e .git ] || exit 1
git diff --name-only --diff-filter=U | grep -q . && echo resolved > shared.txt && git add shared.txt
case $WAVEDECK_TICKET in T-1|T-2) [ -e shared.txt ] || echo "$WAVEDECK_TICKET" > shared.txt;; esac
echo "$$" >> "$WAVEDECK_TICKET.early"
export GIT_DIR="$PWD/.git"
git add -A && git commit -qm "Early work" && git rev-parse HEAD >> "$HOME/commits"
sleep 0.2
"""


class Storm:
    def __init__(self, repo, seed):
        self.repo, self.dice = repo, random.Random(seed)
        self.over = threading.Event()
        self.struck = Counter()

    def rage(self):
        until(lambda: self.over.is_set() or (self.repo.root / ".worktrees").exists())
        others = [self.kill_agent, self.kill_tmux, self.freeze, self.delete_worktree]
        others += [self.commit_to_base, self.hold_git_lock, self.fail_disk]
        faults = [self.kill_supervisor, *self.dice.sample(others, 3)]
        self.dice.shuffle(faults)
        for fault in faults:
            if not self.pause(1.0):
                with suppress(psutil.Error):
                    self.struck[fault.__name__] += bool(fault())

    def pause(self, most):
        """The instant of a fault, and how long it lasts, are the test's input."""
        return self.over.wait(self.dice.uniform(0, most))

    def kill_supervisor(self):
        if supervisor := supervisor_of(self.repo):
            if self.dice.random() < 0.3:
                supervisor.parent().kill()
            supervisor.kill()
        return supervisor

    def kill_agent(self):
        return self._kill(lambda process: process.name() == "agent")

    def kill_tmux(self):
        return self._kill(lambda process: process.name().startswith("tmux: server"))

    def _kill(self, chosen):
        while not self.over.wait(0.02):
            for process in filter(chosen, processes_of(self.repo)):
                process.kill()
                return True
        return False

    def freeze(self):
        if supervisor := supervisor_of(self.repo):
            supervisor.suspend()
            self.pause(1.0)
            supervisor.resume()
        return supervisor

    def delete_worktree(self):
        if folders := [*self.repo.root.glob(".worktrees/T-*"), *self.repo.root.glob(".worktrees/.gates/*")]:
            shutil.rmtree(self.dice.choice(sorted(folders)), ignore_errors=True)
        return folders

    def commit_to_base(self):
        self.repo.write("by-hand.txt", "by hand\n")
        script = "git add by-hand.txt && git commit -qm 'By hand' by-hand.txt"
        done = subprocess.run(script, shell=True, cwd=self.repo.root, env=self.repo.env, capture_output=True)
        if done.returncode == 0:
            commit = self.repo.git("log", "-1", "--format=%H", "--", "by-hand.txt")
            for log in ("commits", "passed"):
                with (self.repo.home / log).open("a") as file:
                    print(commit, file=file)
        return done.returncode == 0

    def hold_git_lock(self):
        lock = (
            self.repo.root
            / ".git"
            / self.dice.choice(["index.lock", "refs/heads/main.lock", "packed-refs.lock"])
        )
        with suppress(FileExistsError):
            lock.touch(exist_ok=False)
            self.pause(1.5)
            lock.unlink()
            return True

    def fail_disk(self):
        with failing_disk(self.repo):
            self.pause(1.0)
        return True


def weather(repo, seed):
    """Returns the faults that struck, and how many times the operator had to step in."""
    storm = Storm(repo, seed)
    top = f'schedule = "{storm.dice.choice(["flow", "flow", "waves"])}"'
    repo.epic(TICKETS, gate="sleep 0.1", top=top)
    for ticket in TICKETS:
        repo.script(ticket, WORK)
    repo.write("notes.txt", "my own edit\n")
    with ThreadPoolExecutor() as pool:
        raging = pool.submit(storm.rage)
        try:
            first = repo.run("--auto", expect=None)
        finally:
            storm.over.set()
        raging.result()
    if first.returncode:
        causes = [row["needs"]["reason"] for row in repo.status()["tickets"] if row["needs"]]
        storm.struck[f"needed a person: {causes or first.stderr[-200:]}"] += 1
        for ticket, phase in repo.phases().items():
            if phase == "blocked":
                repo.wavedeck("retry", ticket)
        repo.run("--auto")
    assert_whole(repo)
    return storm.struck


def assert_whole(repo):
    assert repo.landed() == set(TICKETS)
    subjects = repo.git("log", "--first-parent", "--format=%s", "main").splitlines()
    merges = [subject.split()[1].rstrip(":") for subject in subjects if subject.startswith("Merge ")]
    assert sorted(merges) == sorted(TICKETS), merges
    assert set(repo.read("../commits").split()) <= set(repo.git("rev-list", "main").split())
    assert all("status: done" in repo.read(f"tickets/{name}.md") for name in (*TICKETS, "E-1"))
    changes = {line[2:].strip() for line in repo.git("status", "--porcelain").splitlines()} - {"by-hand.txt"}
    assert changes == {"notes.txt"} and repo.read("notes.txt") == "my own edit\n", changes
    until(lambda: not processes_of(repo), what=lambda: [p.cmdline() for p in processes_of(repo)])
    assert "Traceback" not in repo.read(".git/wavedeck/supervisor.log")


def trial(seed):
    repo = Repo(Path(tempfile.mkdtemp(prefix="wd")).resolve())
    try:
        struck = weather(repo, seed)
    except Exception:
        print(
            f"seed {seed} FAILED; its repository is {repo.root}\n{traceback.format_exc()[-3000:]}", flush=True
        )
        repo.close()
        return Counter(failed=1)
    shutil.rmtree(repo.home)
    print(f"seed {seed}: {', '.join(+struck)}", flush=True)
    return struck


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=int, nargs="?", default=200)
    parser.add_argument("first_seed", type=int, nargs="?", default=0)
    runs, first = vars(parser.parse_args()).values()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(pool.map(trial, range(first, first + runs)), Counter())
    print(f"{runs - total['failed']} of {runs} runs lost nothing.", dict(total))
    sys.exit(bool(total["failed"]))
