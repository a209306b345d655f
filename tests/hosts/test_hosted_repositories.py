"""Repositories of every kind, with their tickets on a host that can reach none of their remotes."""

import json
import shutil
import sys

import pytest

from tests.support.github_mock import GitHub
from tests.support.waiting import until
from wavedeck.supervisor.system.sandbox.availability import trouble

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="A worker on another system needs psutil.")

VAULT = "file:///no/such/vault"  # Only home's settings say where it is.
DONE = """echo '{"status":"done"}' > "$WAVEDECK_REPORT\""""
ALL_THERE = "grep -q {0} lib/own && grep -q deep lib/deep/own && grep -q large old.bin".format


def on_host(repo, work, tickets=("T-1",), gate="true", confined=False, settings=""):
    """Commits an epic whose agent runs the shell lines `work`."""
    (far := repo.home / "far").mkdir(exist_ok=True)
    repo.write("../agent", f"#!/bin/sh\nset -e\n{work}\n{DONE}\n")
    prefix = ["env", "-i", f"HOME={far}", f"PATH={repo.env['PATH']}"]
    repo.ticket("E-1", epic=None, extra="type: epic")
    for place, name in enumerate(tickets):
        repo.ticket(name, tickets[:place])
    repo.write(
        ".wavedeck/config.toml",
        f'template = "chore"\nagent.use = "a"\nsandbox.use = {json.dumps(confined)}\n'
        f'agents.a = {{ command = ["{repo.home}/agent"], interactive = false }}\n'
        f"gates.check = [{json.dumps(gate)}]\n{settings}\nhosts.local.max_agents = 0\n"
        f'hosts.far = {{ prefix = {json.dumps(prefix)}, python = "{sys.executable}" }}\n',
    )
    repo.commit()


def in_vault(repo, name):
    """Makes a remote. Returns its folder."""
    repo.git("config", "--global", f"url.file://{repo.home}/vault.insteadOf", VAULT)
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("init", "-qb", "main", folder := f"../vault/{name}")
    return folder


def commit_in(repo, folder, text):
    repo.write(f"{folder}/own", text)
    repo.git("add", "-A", cwd=folder)
    repo.git("commit", "-qm", text, cwd=folder)
    return repo.git("rev-parse", "HEAD", cwd=folder)


def hook(repo, name, text):
    repo.write(name, f"#!/bin/sh\n{text}\n").chmod(0o755)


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


def test_hooks_and_copies_work_there_and_commits_are_signed_here(repo):
    if not shutil.which("ssh-keygen"):
        pytest.skip("needs ssh-keygen")
    repo.git("-c", "alias.key=!ssh-keygen -qt ed25519 -N '' -f ../key", "key")
    repo.write(".gitignore", "tools\n.env\n")
    repo.write(".env", "copied\n")
    hook(repo, "tools/lint/main", 'grep -q "^chore" "$1"')
    (repo.root / "tools/bin").symlink_to("lint")
    hook(repo, ".git/hooks/pre-commit", 'echo "$HOME" > hooked; git add hooked')
    hook(repo, ".git/hooks/commit-msg", 'test -e made && tools/bin/main "$1"')
    settings = 'gates.copy = [".env", "tools"]\ngates.setup = ["touch made"]\nship.method = "squash"'
    (hooks := repo.root / ".git/hooks").rename(repo.root / ".git/later")
    on_host(repo, "test -L tools/bin; cp .env T-1.out", gate="test -e .env", settings=settings)
    (repo.root / ".git/later").rename(hooks)
    for key, value in {
        "gpg.format": "ssh",
        "user.signingKey": f"{repo.home}/key",
        "commit.gpgsign": "true",
    }.items():
        repo.git("config", key, value)
    repo.run("--auto")
    assert repo.read("T-1.out") == "copied\n" and repo.read("hooked") == f"{repo.home}/far\n"
    landed = repo.git("cat-file", "commit", "main")
    assert "gpgsig" in landed and "\nchore: " in landed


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
