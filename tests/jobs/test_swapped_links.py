"""An agent may be at work while its files are copied, and put a link in a folder's place after any look."""

import math
import os
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.system import trees
from wavedeck.supervisor.system.git import salvage, saved_work
from wavedeck.supervisor.system.git.copied_files import Copier


def copy_in(worktree):
    (worktree.folder / "conf/a").unlink()
    return lambda: Copier(worktree).copy(Path("conf/a"))


def save(worktree):
    return lambda: saved_work.save_work(worktree, [worktree.folder / "conf/b"])


def put_back(worktree):
    saved_work.save_work(worktree, [worktree.folder / "conf/a"])
    (worktree.folder / "conf/a").unlink()
    return lambda: saved_work.put_work_back(worktree, math.inf)


def keep(worktree):
    git = worktree.git
    return lambda: salvage.keep_files(git, [worktree.folder / "conf/b"], worktree.kept_folder())


def delete(worktree):
    return lambda: trees.delete_tree(worktree.folder / "conf")


@pytest.mark.parametrize("act", [copy_in, save, put_back, keep, delete])
async def test_nothing_outside_is_read_or_changed(repo, monkeypatch, act):
    bench = JobBench(repo, monkeypatch)
    folder, outside = await bench.prepare() / "conf", repo.write("../outside/b", "private").parent
    repo.write("conf/a", "the checkout's")
    worktree, left = bench.cx.worktree(TICKET.folder), [math.inf]

    def then_swap(look):
        def looking(path, *args, **named):
            try:
                return look(path, *args, **named)
            finally:
                left[0] -= "conf" in str(path)
                if not left[0]:
                    left[0] = -1
                    with suppress(FileNotFoundError):
                        os.rename(folder, folder.with_name(f"moved-{looks}"))
                    os.symlink(outside, folder)

        return looking

    for name in ("stat", "lstat", "open"):
        monkeypatch.setattr(os, name, then_swap(getattr(os, name)))
    for looks in count(1):
        for old in (folder, worktree.kept_folder()):
            trees.delete_tree(old)
        for name in "ab":
            bench.write(f"conf/{name}", "work")
        do = act(worktree)
        left[0] = looks
        with suppress(OSError):
            do()
        swapped, left[0] = left[0] < 0, math.inf
        assert {path.name: path.read_text() for path in outside.iterdir()} == {"b": "private"}
        kept = trees.files_under(worktree.kept_folder())
        assert "private" not in [path.read_text() for path in kept if path.is_file()]
        if not swapped:
            break
    assert looks > 2
