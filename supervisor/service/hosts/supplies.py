"""All that a host is given besides commits: settings, named variables and files, and no credential."""

import fnmatch
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ...agents.profile import ROOT, Profile
from ...errors import Refusal
from ...folders import WORKTREES
from ...settings import NotifySettings, Settings, TrackerSettings
from ...system.git import large_files
from ...system.git.command import Git
from ...system.git.copied_files import MOST_BYTES, MOST_FILES
from ...system.git.hooks_path import hooks_top
from ...system.git.lent_config import OVER_HTTPS, SENT_CONFIG, LentConfig, Setting, config_text
from ...system.git.private_git import hook_files, lies_among_files
from ...system.git.worktree import IGNORED
from ...system.trees import files_under
from ..project.granted_commands import chosen_patterns
from ..project.paths import Project
from ..runners.agent_settings import AgentSetup

# These describe this machine's disk or its remotes' service.
OF_THIS_MACHINE = re.compile(
    r"core\.(filemode|ignorecase|precomposeunicode|symlinks|excludesfile|attributesfile|sharedrepository)"
    r"|remote\..*\.(promisor|partialclonefilter)|extensions\.partialclone"
)
ENCRYPTERS = {"git-crypt": "git-crypt", "crypt": "transcrypt"}  # By their folders in the git folder.
OWN_CONFIG = [("commit.gpgsign", "false"), ("gc.auto", "0"), ("maintenance.auto", "false")]


@dataclass(frozen=True, eq=False)
class Supplies:
    """A new one is made whenever the settings or the environment change."""

    project: Project
    settings: Settings
    profiles: Mapping[str, Profile]
    env: Mapping[str, str]

    def settings_for_host(self) -> Settings:
        """What is granted depends on files of the main checkout, and so is worked out here."""
        settings = self.settings
        agent = replace(settings.agent, allow=chosen_patterns(self.project, settings))
        tracker = TrackerSettings(kind=settings.tracker.kind)
        return replace(settings, agent=agent, tracker=tracker, agents={}, hosts={}, notify=NotifySettings())

    def profiles_of(self, agents: Collection[str]) -> dict[str, Profile]:
        return {name: self.profiles[name] for name in (ROOT, *agents) if name in self.profiles}

    @cached_property
    def variables(self) -> dict[str, str]:
        names = (name for each in self.settings.sandbox.env for name in fnmatch.filter(self.env, each))
        return {name: self.env[name] for name in names}

    def keys_of(self, agent: str) -> dict[str, str]:
        """The variables that its profile names. Blocks."""
        profile = self.profiles.get(agent)
        return AgentSetup(profile, self.env, self.project.root).variables if profile else {}

    def require_sendable(self) -> None:
        for folder, tool in ENCRYPTERS.items():
            if (self.project.git_dir / folder).is_dir():
                raise Refusal(f"the repository is encrypted with {tool}, whose key never leaves this machine")

    def git_files(self) -> dict[str, bytes]:
        """By their names in the git folder. Blocks."""
        repo, git_dir = Git(self.project.root), self.project.git_dir
        lent = LentConfig.of(repo)
        config, hooks = _sent_config(repo, lent), lent.path("core.hookspath")
        if hooks and lies_among_files(repo.folder, hooks):
            config.append(("core.hookspath", str(hooks)))
            hooks = None
        users = Path(self.env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        ignores = (
            repo.folder / (lent.path("core.excludesfile") or users / "ignore"),
            git_dir / "info/exclude",
        )
        attributes = repo.folder / (lent.path("core.attributesfile") or users / "attributes")
        return {
            SENT_CONFIG: config_text(config),
            "info/exclude": _joined(*ignores) + "\n".join(["", *IGNORED, ""]).encode(),
            "info/attributes": _joined(attributes, git_dir / "info/attributes"),
            **hook_files(repo.folder / hooks if hooks else git_dir / "hooks"),
        }

    def named_files(self, patterns: Collection[str], agents: Collection[str]) -> dict[str, os.stat_result]:
        """Those of `gates.copy`, and the hooks and an agent's program if they lie in the checkout. Blocks."""
        root = self.project.root
        named = [path for each in patterns for path in root.glob(each)]
        hooks = Path(Git(root).attempt("config", "--type=path", "core.hooksPath").text)
        if hooks.parts and lies_among_files(root, hooks):
            named.append(root / hooks_top(hooks))
        found = {str(path.relative_to(root)) for path in _files_at(root, named)}
        if found:
            found -= set(Git(root).attempt("ls-tree", "-r", "-z", "--name-only", "HEAD").fields)
        programs = (word for profile in self.profiles_of(agents).values() for word in profile.command[:1])
        found |= {os.path.normpath(word) for word in programs if "/" in word and word[0] not in "/~"}
        files = {
            name: (root / name).stat(follow_symlinks=not _link_within(root, root / name))
            for name in found
            if _is_sendable(root, name)
        }
        if len(files) > MOST_FILES or sum(each.st_size for each in files.values()) > MOST_BYTES:
            raise Refusal(
                f"gates.copy names over {MOST_BYTES >> 20} MiB or {MOST_FILES:,} files, which is too much to "
                "send to another host. Have gates.setup make them there."
            )
        return files

    def read_files(self, files: Mapping[str, os.stat_result]) -> dict[str, tuple[bytes, int]]:
        def content(path: Path, mode: int) -> bytes:
            if stat.S_ISLNK(mode):
                return os.fsencode(os.path.relpath(path.resolve(), path.parent.resolve()))
            return path.read_bytes()

        return {
            name: (content(self.project.root / name, it.st_mode), it.st_mode) for name, it in files.items()
        }


def _sent_config(git: Git, lent: LentConfig) -> list[Setting]:
    config = [
        (key, value)
        for key, value in (*lent.shared, *lent.local)
        if not OF_THIS_MACHINE.fullmatch(key) and (key, value) not in OVER_HTTPS and key != "core.hookspath"
    ]
    for role in ("author", "committer"):
        name, _, rest = git.attempt("var", f"GIT_{role.upper()}_IDENT").text.partition(" <")
        config += [(f"{role}.name", name), (f"{role}.email", rest.partition(">")[0])] * bool(rest)
    keys = dict(config)
    # git passes over a filter whose program is missing, and would commit what the filter takes out.
    for name in [key.removesuffix("clean") for key in keys if re.fullmatch(r"filter\..*\.clean", key)]:
        config += [(f"{name}smudge", keys.get(f"{name}smudge") or "cat"), (f"{name}required", "true")]
    if "filter.lfs.process" in keys and not large_files.fetches_on_checkout(git):
        config.append(("filter.lfs.process", "git-lfs filter-process --skip"))
    return [*config, *OWN_CONFIG]


def submodule_config(git: Git) -> bytes:
    lent = LentConfig.of(git)
    kind = [setting for setting in lent.format if not OF_THIS_MACHINE.fullmatch(setting[0])]
    return config_text([*_sent_config(git, lent), *kind, ("core.repositoryformatversion", "1")])


def _joined(*files: Path) -> bytes:
    return b"\n".join(file.read_bytes() for file in files if file.is_file())


def _link_within(root: Path, path: Path) -> bool:
    return path.is_symlink() and Path(os.path.realpath(path)).is_relative_to(root) and path.exists()


def _files_at(root: Path, named: list[Path]) -> Iterator[Path]:
    """A link within the checkout stays one. Any other is replaced by what it leads to."""
    pending, seen = list(named), set[Path]()
    while pending:
        for path in files_under(pending.pop()):
            end = Path(os.path.realpath(path))
            if _link_within(root, path):
                yield path
                pending += [end] if end.is_file() or (path in named and end not in seen) else []
            elif not path.is_dir():
                yield path
            elif end not in seen and not root.is_relative_to(end):
                pending += path.iterdir()
            seen.add(end)


def _is_sendable(root: Path, name: str) -> bool:
    parts, path = Path(name).parts, root / name
    is_there = path.is_file() or _link_within(root, path)
    return {".git", ".."}.isdisjoint(parts) and parts[0] != WORKTREES and is_there
