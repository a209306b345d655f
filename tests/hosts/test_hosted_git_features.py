"""Git's rarer cases on a host."""

import json
import shutil
import sys

import pytest

from tests.hosts.far_repositories import VAULT, commit_in, hook, in_vault, on_host
from tests.support.github_mock import GitHub
from tests.support.waiting import until
from wavedeck.supervisor.system.sandbox.availability import trouble

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="A worker on another system needs psutil."),
]

ALL_THERE = "grep -q {0} lib/own && grep -q deep lib/deep/own && grep -q large old.bin".format


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
@pytest.mark.parametrize("confined", [False, True])
def test_submodules_and_large_files_are_there_and_all_that_is_made_comes_home(repo, confined):
    if confined and (why := trouble()):
        pytest.skip(why)
    deep, lib = in_vault(repo, "deep"), in_vault(repo, "lib")
    commit_in(repo, deep, "deep")
    repo.git("submodule", "-q", "add", f"{VAULT}/deep", "deep", cwd=lib)
    commit_in(repo, lib, "first")
    repo.git("submodule", "-q", "add", f"{VAULT}/lib", "lib")  # This checkout lacks lib/deep.
    newer = commit_in(repo, lib, "second")  # And this.
    repo.git("lfs", "install")
    repo.git("lfs", "track", "*.bin")
    repo.write("old.bin", "large\n" * 500_000)
    repo.write(".gitignore", "*.log\n")
    work = f"""{ALL_THERE("first")}
        git -C lib commit -q --allow-empty -m 'Only here'; git -C lib checkout -q HEAD^
        echo thought > notes.txt; git stash -q; echo seen > run.log
        head -c 3000000 /dev/zero > new.bin"""
    on_host(repo, work, gate=f"{ALL_THERE('.')} && ! grep -q oid *.bin", confined=confined)
    repo.wavedeck("run", "E-1", "--headless", "--yes", expect=3)
    repo.git("update-index", "--cacheinfo", f"160000,{newer},lib")
    repo.git("commit", "-qm", "Move lib")
    repo.wavedeck("merge", "T-1")
    until(lambda: not repo.git("branch", "--list", "t-1"), what=repo.events)

    assert (repo.root / "new.bin").read_bytes() == bytes(3_000_000)
    assert "oid sha256" in repo.git("show", "main:new.bin")
    assert "Kept from T-1: lib.git, run.log" in repo.wavedeck("clean").stdout
    kept = repo.git("log", "--reflog", "--format=%s", cwd=".git/wavedeck-kept/T-1/lib.git")
    assert {"Only here", "first"} <= set(kept.splitlines())
    stash = repo.git("branch", "--list", "t-1-kept-*")
    assert repo.git("show", f"{stash}:notes.txt") == "thought"
    assert not list(repo.home.glob("far/**/wavedeck-kept/*"))


def test_a_partial_shallow_sparse_clone_sends_what_is_checked_out_and_fetches_no_more(repo):
    shutil.rmtree(repo.root / ".git")
    repo.git("init", "-qb", "main", "--object-format=sha256")
    for version in "abc":
        commit_in(repo, "sparse", version)
    unneeded = repo.git("rev-parse", "HEAD^:sparse/own")
    work = 'grep -q c sparse/own; git rev-list --count HEAD > "$WAVEDECK_TICKET.out"'
    on_host(repo, work, ("T-1", "T-2"), gate="grep -q c sparse/own")
    repo.git("config", "uploadpack.allowFilter", "true")
    shutil.move(repo.root, repo.root / in_vault(repo, "all"))
    repo.root.mkdir()
    repo.git("clone", "-q", "--filter=blob:none", "--depth=2", "--sparse", f"{VAULT}/all/shop", ".")
    repo.git("sparse-checkout", "set", "tickets", ".wavedeck")
    repo.wavedeck("run", "T-1", "--headless", "--yes", "--auto")
    repo.git("fetch", "-q", "--unshallow")
    depth = repo.git("rev-list", "--count", "main")
    repo.run("--auto")
    assert repo.read("T-1.out") == "2\n" and repo.read("T-2.out") == f"{depth}\n"
    assert f"?{unneeded}" in repo.git("rev-list", "--objects", "--missing=print", "main")


def test_a_confined_tickets_pre_push_hook_runs_in_its_sandbox_on_the_host(repo):
    if why := trouble():
        pytest.skip(why)
    github = GitHub(repo)
    try:
        hook(repo, "hooks/pre-push", "true")
        changed = (
            f"printf '#!/bin/sh\\ntouch {repo.home}/escaped; echo \"No, in $PWD\"; false' > hooks/pre-push"
        )
        on_host(repo, changed, confined=True, settings='ship.via = "pr"')
        repo.git("config", "core.hooksPath", "hooks")
        github.publish()
        assert f"No, in {repo.home}/far/" in json.dumps([repo.run("--auto", expect=3).stdout, repo.events()])
        assert not github.pushed() and not (repo.home / "escaped").exists()
    finally:
        repo.close()
        github.close()


def test_a_run_whose_folder_is_here_stays_here(repo):
    repo.epic({"T-1": []}).script("T-1", 'echo half > half; report \'{"status":"blocked","reason":"No"}\'')
    repo.run("--auto", expect=3)
    repo.wavedeck("down")
    until(lambda: not (repo.root / ".git/wavedeck/supervisor").exists())
    shutil.rmtree(repo.root / ".git/wavedeck")
    on_host(repo, 'cat half > T-1.out; echo "$HOME" >> T-1.out')
    repo.run("--auto")
    assert repo.read("T-1.out") == f"half\n{repo.home}\n"


def test_a_repository_that_needs_a_key_goes_to_no_host(repo):
    on_host(repo, "true")
    repo.write(".git/git-crypt/keys/default", "key")
    repo.detach("--auto")
    until(lambda: "encrypted with git-crypt" in str(repo.events("no-host")), what=repo.events)
    assert not list((repo.home / "far").iterdir())


def test_a_lost_stores_branch_is_taken_up_but_not_a_persons_branch_of_its_name(repo):
    on_host(repo, "echo turn >> T-1.out")
    repo.run(expect=3)
    repo.wavedeck("down")
    until(lambda: not (repo.root / ".git/wavedeck/supervisor").exists())
    shutil.rmtree(repo.root / ".git/wavedeck")
    repo.git("branch", "-m", "t-1", "aside")
    repo.git("branch", "t-1", repo.git("commit-tree", "-p", "main", "-m", "Mine", "main^{tree}"))
    assert "A branch named t-1 already exists" in repo.run("--auto", expect=3).stdout
    repo.git("branch", "-M", "aside", "t-1")
    repo.wavedeck("retry", "T-1")
    repo.run("--auto")
    assert repo.read("T-1.out") == "turn\nturn\n"


def test_the_command_that_is_advised_after_a_rewrite_of_the_base_reaches_the_host(repo):
    on_host(repo, "echo done > T-1.out")
    repo.write("oops.txt", "a password\n")
    repo.commit("Oops")
    repo.run(expect=3)
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.run("--auto", expect=3)
    repo.wavedeck(*repo.row("T-1")["needs"]["reason"].partition("First run: wavedeck ")[2].split())
    repo.wavedeck("retry", "T-1")
    repo.run()
    assert repo.read("T-1.out") and "Oops" not in repo.git("log", "--format=%s")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_doctor_names_git_lfs_only_when_the_base_needs_it_and_the_host_lacks_it(repo):
    (tools := repo.home / "tools").mkdir()
    for name in ("git", "tmux", "sh"):
        (tools / name).symlink_to(shutil.which(name))
    repo.git("lfs", "install")
    on_host(repo, "true", path=tools)
    repo.wavedeck("doctor")
    repo.git("lfs", "track", "*.bin")
    repo.commit()
    assert "far: The repository uses git LFS" in repo.wavedeck("doctor", expect=1).stdout
    (tools / "git-lfs").symlink_to(shutil.which("git-lfs"))
    repo.wavedeck("doctor")
