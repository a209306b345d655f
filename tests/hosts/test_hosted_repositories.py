"""One ticket on a host, in a repository that uses nearly all that git has."""

import shutil
import sys

import pytest

from wavedeck.supervisor.system.sandbox.availability import trouble

from .far_repositories import VAULT, commit_in, hook, in_vault, on_host

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="A worker on another system needs psutil.")

HAS_LFS = bool(shutil.which("git-lfs"))
ALL_THERE = "grep -q new own && grep -q deep lib/deep/own && grep -q large old.bin && test -e .env"
WORK = f"{ALL_THERE}; test -L tools/bin; cp .env T-1.out; echo seen > run.log; echo fresh > new.bin"
SETTINGS = 'gates.copy = [".env", "tools"]\ngates.setup = ["touch made"]\nship.method = "squash"'


def clone_thinly(repo):
    """A shallow, partial clone whose submodules are not checked out. Returns a file that it lacks."""
    deep, lib, shop = (in_vault(repo, name) for name in ("deep", "lib", "shop"))
    commit_in(repo, deep, "deep")
    for outer, inner in ((lib, "deep"), (shop, "lib")):
        repo.git("submodule", "-q", "add", f"{VAULT}/{inner}", inner, cwd=outer)
        commit_in(repo, outer, "oldest")
    commit_in(repo, shop, "old")
    commit_in(repo, shop, "new")
    repo.git("config", "uploadpack.allowFilter", "true", cwd=shop)
    shutil.rmtree(repo.root)
    repo.root.mkdir()
    repo.git("clone", "-q", "--filter=blob:none", "--depth=2", f"{VAULT}/shop", ".")
    return repo.git("rev-parse", "HEAD^:own")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
@pytest.mark.slow
def test_a_host_has_all_that_a_checkout_needs_and_its_work_comes_home_to_be_signed(repo):
    repo.env |= {"GIT_DEFAULT_HASH": "sha256", "GIT_DEFAULT_REF_FORMAT": "reftable"}  # If git has that.
    unneeded = clone_thinly(repo)
    if HAS_LFS:
        repo.git("lfs", "install")
        repo.git("lfs", "track", "*.bin")
    repo.write("old.bin", "large\n")
    repo.write(".gitignore", "tools\n.env\n*.log\n")
    repo.write(".env", "copied\n")
    hook(repo, "tools/lint/main", 'grep -q "^chore" "$1"')
    (repo.root / "tools/bin").symlink_to("lint")
    on_host(
        repo, WORK, gate=f"{ALL_THERE} && grep -q fresh new.bin", confined=not trouble(), settings=SETTINGS
    )
    hook(repo, ".git/hooks/pre-commit", "pwd > hooked; git add hooked")
    hook(repo, ".git/hooks/commit-msg", 'test -e made && tools/bin/main "$1"')
    repo.git("-c", "alias.key=!ssh-keygen -qt ed25519 -N '' -f ../key", "key")
    for setting in ("gpg.format=ssh", f"user.signingKey={repo.home}/key", "commit.gpgsign=true"):
        repo.git("config", *setting.split("="))

    repo.wavedeck("run", "T-1", "--headless", "--yes", "--auto")

    assert repo.read("T-1.out") == "copied\n" and repo.read("hooked").startswith(f"{repo.home}/far/")
    landed = repo.git("cat-file", "commit", "main")
    assert "gpgsig" in landed and "\nchore: " in landed and landed.count("\nparent ") == 1
    assert repo.read("new.bin") == "fresh\n" and ("oid" in repo.git("show", "main:new.bin")) == HAS_LFS
    assert repo.read(".git/wavedeck-kept/T-1/run.log") == "seen\n"
    assert f"?{unneeded}" in repo.git("rev-list", "--objects", "--missing=print", "main")
