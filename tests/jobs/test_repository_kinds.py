"""Repositories as people have them: links, hooks, encryption, reftable and odd line endings."""

import os
import shutil
import subprocess

import pytest

from tests.support.job_bench import TICKET, JobBench
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.system.git import setup_files


@pytest.fixture
def bench(repo, monkeypatch):
    return JobBench(repo, monkeypatch)


async def test_copied_links_stay_links_and_never_lead_to_the_users_files(bench, repo):
    repo.write("deps/real", "real\n")
    repo.write("private/local.env", "A=1\n")
    repo.write("../shared.env", "B=1\n")
    repo.write("notes.txt", "uncommitted\n")
    links = {
        "deps/near": "real",
        "deps/source": repo.root / "notes.txt",
        "deps/round": "../../shop/notes.txt",
        "deps/shell": "/bin/sh",
        ".env": "private/local.env",
        ".env.shared": "../shared.env",
    }
    for name, target in links.items():
        (repo.root / name).symlink_to(target)
    bench.configure(copy=("deps", ".env*"))
    check = f"for n in {' '.join(links)}; do test -L $n || exit; done; cat deps/[nr]* deps/source .env*"
    assert (await bench.gate(check)).split() == ["real", "real", "kept", "kept", "A=1", "B=1"]
    await bench.gate("echo gate | tee -a .env .env.shared")
    assert repo.read(".env") + repo.read(".env.shared") == "A=1\nB=1\n"
    assert (await bench.hand_in()).files == () and await bench.clean() == jobs.Clear() and not bench.notes


async def test_copying_does_not_bring_back_a_file_that_the_commit_deleted(bench, repo):
    bench.configure(copy=("*.txt",))
    await bench.sh("rm notes.txt")
    await bench.gate("test ! -e notes.txt", (await bench.hand_in()).head)


@pytest.mark.parametrize("path", [".husky/_", "hooks", ".git/hooks", "../hooks"])
async def test_hooks_in_a_relative_path_run_on_every_commit(bench, repo, path):
    repo.write(".git/info/exclude", ".husky/\n")
    repo.write(f"{path}/pre-commit", '#!/bin/sh\necho ran >> "$HOME/ran"\n').chmod(0o755)
    repo.git("config", "core.hooksPath", path)
    await bench.sh("touch a b; git add a; git commit -qm Own")
    assert (await bench.hand_in()).files == ("a", "b") and repo.read("../ran") == "ran\nran\n"
    repo.git("merge", "-q", "t-1")
    assert await bench.clean() == jobs.Clear() and not bench.notes


@pytest.mark.skipif(not shutil.which("git-crypt"), reason="git-crypt is not installed")
async def test_git_crypt(bench, repo):
    repo.git("crypt", "init")
    repo.write(".gitattributes", "secret filter=git-crypt\n")
    repo.write("secret", "one\n")
    repo.commit()
    await bench.sh("echo two >> secret")
    assert await bench.gate("cat secret", (await bench.hand_in()).head) == "one\ntwo"
    assert b"two" not in subprocess.check_output(["git", "cat-file", "blob", "t-1:secret"], cwd=repo.root)


async def test_reftable(bench, repo):
    shutil.rmtree(repo.root / ".git")
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable"], cwd=repo.root).returncode:
        pytest.skip("this git has no reftable")
    repo.commit()
    await bench.sh("touch new")
    repo.write(".git/worktrees/T-1/reftable/tables.list.lock", "")
    await bench.gate("test -e new", (await bench.hand_in()).head)
    repo.git("merge", "-q", "t-1")
    assert await bench.clean() == jobs.Clear() and not bench.notes


async def test_a_line_ending_artefact_is_no_change_and_in_nobodys_way(bench, repo):
    for name, content in {"a.bat": b"a\r\nb\r\n", "mixed.bat": b"a\r\nb\n"}.items():
        (repo.root / name).write_bytes(content)
        os.utime(repo.root / name, (1e9, 1e9))
    repo.commit()
    repo.write(".gitattributes", "*.bat text eol=crlf\n")
    repo.commit()
    assert await bench.sh("git add -A; git status --porcelain") == ""
    assert "mixed.bat" in await bench.sh("touch *.bat; git status --porcelain")
    assert setup_files.unsaved_work(bench.cx.worktree(TICKET.folder)) == []
    assert (await bench.hand_in()).files == ()
    repo.write("a.bat", "newer\n")
    repo.commit()
    assert not (await bench.do(jobs.Update(TICKET))).conflicts
    assert await bench.sh("cat a.bat; touch *.bat") == "newer" and await bench.clean() == jobs.Clear()
