"""A landing that meets the operator's `git switch` to the base."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import until
from wavedeck.supervisor.system.git.base_branch import BaseBranch
from wavedeck.supervisor.system.git.command import Git, GitError


@pytest.fixture
def away(repo, monkeypatch):
    """The checkout is on another branch, and a switch back waits for the file `go`."""
    monkeypatch.setenv("HOME", str(repo.home))
    repo.write(".gitattributes", "slow filter=slow\n")
    repo.write("slow", "on main\n")
    repo.commit()
    old = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "candidate")
    repo.write("landed", "new\n")
    repo.commit()
    new = repo.git("rev-parse", "HEAD")
    repo.git("switch", "-qc", "elsewhere", old)
    repo.write("slow", "elsewhere\n")
    repo.commit()
    repo.git("config", "filter.slow.smudge", "touch ../began; while [ ! -e ../go ]; do sleep 0.02; done; cat")
    yield old, new
    repo.write("../go", "")


def begin_switch(repo):
    switch = subprocess.Popen(["git", "switch", "-q", "main"], cwd=repo.root, env=repo.env)
    until((repo.root / "../began").exists)
    return switch


def test_a_switch_under_way_is_let_finish_first(repo, away):
    with begin_switch(repo):
        try:
            with pytest.raises(GitError, match="is held"):
                BaseBranch(Git(repo.root), "main").advance(*away, lambda name: False, print)
        finally:
            repo.write("../go", "")
    assert repo.git("rev-parse", "main") == away[0]


def test_a_switch_that_missed_the_move_gets_its_files(repo, away, monkeypatch):
    set_tip, switches = BaseBranch._set_tip, []

    def late(self, old, new):
        switches.append(begin_switch(repo))
        set_tip(self, old, new)

    monkeypatch.setattr(BaseBranch, "_set_tip", late)
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(BaseBranch(Git(repo.root), "main").advance, *away, lambda name: False, print)
        until(lambda: repo.git("rev-parse", "main") == away[1])
        repo.write("../go", "")
        assert moving.result() is None and switches[0].wait() == 0
    assert repo.read("landed") == "new\n" and not repo.git("status", "--porcelain")
