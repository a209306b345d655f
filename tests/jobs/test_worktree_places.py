"""Where worktrees lie, and how they are found and mended."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.job_bench import TICKET, JobBench
from tests.support.repo import Repo
from tests.support.waiting import eventually
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.agent_jobs import LaunchId
from wavedeck.supervisor.service.jobs.dispatch import run_job
from wavedeck.supervisor.service.jobs.gates import remove_gate_worktrees
from wavedeck.supervisor.service.project.paths import Project
from wavedeck.supervisor.service.runners.exchange import HOOK_BACKLOG, Exchange, read_end

LAUNCH = LaunchId(1, "T-1", "ticket", "any", TICKET.folder)


@pytest.fixture
def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


def add_submodule(repo):
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "--quiet", "add", str(Repo(repo.home / "library").root), "vendor")
    repo.commit()


async def test_folders_lie_in_private_data_and_leave_nothing_behind(bench, repo):
    folder = await bench.prepare()
    assert folder.is_relative_to(bench.data) and folder.parent.stat().st_mode & 0o777 == 0o700
    assert await bench.sh("printenv PWD") == str(folder) and Project.find(folder).root == repo.root
    assert Path(await bench.gate("pwd -P")).is_relative_to(bench.data)
    assert os.listdir(repo.root / ".worktrees") == ["T-1"]
    await bench.clean()
    await remove_gate_worktrees(bench.cx)
    assert not bench.data.exists() and not (repo.root / ".worktrees").exists()
    assert not list(repo.root.glob(".git/w*")) and not bench.notes


async def test_two_repositories_of_one_name_share_no_folder(bench, repo):
    first = await bench.prepare()
    bench.repo = Repo(repo.home / "elsewhere")
    assert (await bench.prepare()).parent != first.parent


async def test_a_data_folder_in_the_checkout_is_passed_over(bench, repo, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(repo.root / "data"))
    assert (await bench.prepare()).is_relative_to(bench.data)


async def test_a_folder_is_found_without_its_link_and_with_another_data_folder(bench, repo, monkeypatch):
    folder = await bench.prepare()
    (folder / "half").touch()
    repo.git("clean", "-xffdq")
    monkeypatch.setenv("XDG_DATA_HOME", str(repo.home / "other"))
    assert (await bench.hand_in()).files == ("half",) and (repo.root / TICKET.folder).resolve() == folder


@pytest.mark.parametrize("then", ["true", "git init -q", 'git -C "$HOME/shop" worktree prune'])
async def test_without_its_git_file_a_folder_reaches_no_repository_and_is_mended(bench, repo, then):
    repo.git("init", "-q", cwd="..")
    bench.configure(setup=("touch made",))
    await bench.sh(f'touch half; rm .git; ! env -i PATH="$PATH" git rev-parse --git-dir && {then}')
    assert (await bench.hand_in()).files == ("half",)


async def test_a_deleted_folder_is_not_taken_for_a_change(bench, repo):
    shutil.rmtree(folder := await bench.prepare())
    folder.mkdir()
    (folder / "late").touch()
    assert (await bench.hand_in()).files == ("late",)
    shutil.rmtree(folder)
    refused = await bench.do(jobs.HandIn(TICKET, "Mend", None, ends_turn=True))
    assert "folder was lost" in refused.reason  # And with it whatever the agent has just reported.
    assert (await bench.hand_in()).files == ("late",)


async def test_a_moved_repository_keeps_its_folder_and_a_copy_gets_its_own(bench, repo):
    add_submodule(repo)
    ((folder := await bench.prepare()) / "half").touch()
    copy = shutil.copytree(repo.root, repo.home / "copy", symlinks=True)
    moved, repo.root = repo.root.rename(repo.home / "moved"), copy
    assert await bench.prepare() != folder and (await bench.hand_in()).files == ("half",)
    repo.git("merge", "-q", "t-1")
    assert await bench.clean() == jobs.Clear()
    repo.root = moved
    assert await bench.prepare() == folder and (await bench.hand_in()).files == ("half",)


async def test_a_ticket_begun_in_the_checkout_ends_there_but_gates_move_out(bench, repo):
    for options in (("-b", "t-1", TICKET.folder), ("--detach", ".worktrees/.gates/0")):
        repo.git("worktree", "add", "-q", *options)
        record = json.dumps({"filled": True, "set_up": True})
        repo.write(f".git/worktrees/{Path(options[-1]).name}/wavedeck.json", record)
    repo.write(".worktrees/T-1/half", "")
    assert Exchange(repo.root, LAUNCH).worktree == repo.root / TICKET.folder
    assert (await bench.hand_in()).files == ("half",)
    assert Path(await bench.gate("pwd -P")).is_relative_to(bench.data)
    repo.git("merge", "-q", "t-1")
    assert await bench.clean() == jobs.Clear() and not (repo.root / ".worktrees").exists()


async def test_half_written_records_are_mended_with_the_work_kept(bench, repo):
    bench.configure(setup=("touch made",))
    await bench.sh("echo more >> notes.txt")
    for name in ("wavedeck.json", "index"):
        repo.write(f".git/worktrees/T-1/{name}", "")
    assert (await bench.hand_in()).files == ("notes.txt",)


async def test_a_half_made_worktree_and_our_own_locks_are_cleared(bench, repo):
    repo.write(".git/wavedeck-shared-locks.json", '["packed-refs.lock"]')
    for name in ("packed-refs.lock", "refs/heads/t-1.lock", "worktrees/T-1/locked"):
        os.utime(repo.write(f".git/{name}", ""), (1e9, 1e9))
    await bench.prepare()
    assert os.listdir(repo.root / ".git/worktrees") == ["T-1"] and await bench.clean() == jobs.Clear()


async def test_a_lock_that_is_not_ours_is_left(bench, repo):
    os.utime(lock := repo.write(".git/config.lock", ""), (1e9, 1e9))
    await bench.prepare()
    assert lock.exists()


async def test_a_live_lock_is_left(bench, repo):
    command, lock = ["git", "update-ref", "--stdin"], repo.root / ".git/refs/heads/t-1.lock"
    with subprocess.Popen(command, cwd=repo.root, stdin=subprocess.PIPE, text=True) as git:
        print(f"start\ncreate refs/heads/t-1 {repo.start}\nprepare", file=git.stdin, flush=True)
        await eventually(lock.exists)
        result = await run_job(bench.cx, jobs.Prepare(TICKET, None, settings=bench.settings))
        assert result.transient and lock.exists()


async def test_only_what_holds_the_whole_repository_is_shared(bench, repo):
    repo.git("branch", "t-1")
    assert not (await bench.do(jobs.Inspect(TICKET))).shared
    repo.write(".git/MERGE_HEAD", repo.start)
    assert (await bench.do(jobs.Inspect(TICKET))).shared
    bench.configure(base="trunk")
    assert "trunk" in (held := await bench.do(jobs.Inspect(TICKET))).reason and held.shared


async def test_exchange_files_are_read_within_bounds_and_not_through_links(bench, repo):
    await bench.prepare()
    exchange = Exchange(repo.root, LAUNCH)
    exchange.write(exchange.hooks, "")
    os.truncate(exchange.hooks, 8 * HOOK_BACKLOG)
    assert 0 < sum(map(len, iter(exchange.new_hooks, b""))) <= HOOK_BACKLOG + 1
    shutil.rmtree(exchange.folder)
    exchange.folder.symlink_to((other := repo.write("../other/report.json", "{}")).parent)
    assert read_end(exchange.report) == ""
    exchange.discard(exchange.report)
    assert other.exists()


async def test_a_submodules_own_work_folder_leads_back_to_its_checkout(bench, repo):
    add_submodule(repo)
    repo.root /= "vendor"
    assert Project.find(await bench.prepare()).root == repo.root


async def test_a_gate_activates_no_virtual_environment_that_the_commit_brings(repo, monkeypatch):
    repo.write("env/pyvenv.cfg", "")
    repo.commit()
    assert await JobBench(repo, monkeypatch).gate('echo "<$VIRTUAL_ENV>"') == "<>"
