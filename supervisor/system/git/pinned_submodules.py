"""The submodules that a commit pins, and where this machine has their commits."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from .command import Git
from .packs import present_objects

FETCHING = ("fetch", "--quiet", "--force", "--no-write-fetch-head", "--no-recurse-submodules")


@dataclass(frozen=True)
class PinnedSubmodule:
    name: str
    path: str
    commit: str
    url: str


def git_in_store(store: Path) -> Git:
    """Its URL came from a commit, and not from the user."""
    return Git(store).in_store(store, GIT_PROTOCOL_FROM_USER="0").without_hooks()


def pinned_by(git: Git, commit: str) -> list[PinnedSubmodule]:
    listed = defaultdict[str, dict[str, str]](dict)
    for field in git.attempt("config", "--blob", f"{commit}:.gitmodules", "-z", "--list").fields:
        key, _, value = field.partition("\n")
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        if {"", ".", ".."}.isdisjoint(name.split("/")):
            listed[name][setting] = value
    by_path = {it["path"]: name for name, it in listed.items() if "path" in it and it.get("update") != "none"}
    paths = (f":(literal){path}" for path in by_path)
    entries = git.attempt("ls-tree", "-z", "--full-tree", commit, "--", *paths).fields if by_path else ()
    return [
        PinnedSubmodule(by_path[path], path, facts.split()[2], listed[by_path[path]].get("url", ""))
        for facts, _, path in (entry.partition("\t") for entry in entries)
        if facts.startswith("160000 ") and path in by_path
    ]


def default_remote(git: Git) -> str:
    remotes = git.attempt("remote").text.split()
    followed = git.attempt("config", f"branch.{git.current_branch()}.remote").text
    return next((name for name in (followed, "origin", *remotes) if name in remotes), "")


def url_of(parent: Git, submodule: PinnedSubmodule) -> str:
    """As `git submodule init` would have it."""
    if chosen := parent.attempt("config", f"submodule.{submodule.name}.url").text:
        return chosen
    if not (url := submodule.url).startswith(("./", "../")):
        return url
    start = parent.attempt("config", f"remote.{default_remote(parent)}.url").text or str(parent.folder)
    start = start.rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        start = re.sub(r"[^/:]*/$", "", start) if step == ".." else start
    return start + url


def has_pinned(store: Path, commit: str) -> bool:
    return (store / "HEAD").exists() and bool(present_objects(git_in_store(store), [commit]))


def fetch_pinned(store: Path, url: str, commit: str) -> None:
    """Into a bare repository, which is made if need be. The remote may lack the commit."""
    store.mkdir(parents=True, exist_ok=True)
    if not (store / "HEAD").exists():
        kind = "sha1" if len(commit) == 40 else "sha256"
        Git(store)("init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
    git = git_in_store(store)
    git("config", "--", "remote.origin.url", url)
    git("config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    git(*FETCHING, "--tags", "origin")
    if not has_pinned(store, commit):
        git.attempt(*FETCHING, "origin", f"{commit}:refs/pinned/{commit}")
