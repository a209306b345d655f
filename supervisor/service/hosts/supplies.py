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
from ...system.git.command import Git
from ...system.git.copied_files import MOST_BYTES, MOST_FILES
from ...system.git.lent_config import OVER_HTTPS, LentConfig, config_text
from ..project.granted_commands import chosen_patterns
from ..project.paths import Project
from ..runners.agent_settings import AgentSetup
from .mirror import SENT_CONFIG

# These describe this machine's disk or its remotes' service.
OF_THIS_MACHINE = re.compile(
    r"core\.(filemode|ignorecase|precomposeunicode|symlinks|excludesfile|attributesfile|sharedrepository)"
    r"|remote\..*\.(promisor|partialclonefilter)"
)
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

    @cached_property
    def git_files(self) -> dict[str, bytes]:
        """By their names in the git folder. Blocks."""
        repo, git_dir = Git(self.project.root), self.project.git_dir
        lent = LentConfig.of(repo)
        config = [
            (key, value)
            for key, value in (*lent.shared, *lent.local)
            if not OF_THIS_MACHINE.fullmatch(key)
            and (key, value) not in OVER_HTTPS
            and not (key == "core.hookspath" and value.startswith(("/", "~", "..", ".git/")))
        ]
        for role in ("author", "committer"):
            name, _, rest = repo.attempt("var", f"GIT_{role.upper()}_IDENT").text.partition(" <")
            config += [(f"{role}.name", name), (f"{role}.email", rest.partition(">")[0])] * bool(rest)
        users = Path(self.env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
        ignores = (
            repo.folder / (lent.path("core.excludesfile") or users / "ignore"),
            git_dir / "info/exclude",
        )
        attributes = repo.folder / (lent.path("core.attributesfile") or users / "attributes")
        return {
            SENT_CONFIG: config_text([*config, *OWN_CONFIG]),
            "info/exclude": _joined(*ignores),
            "info/attributes": _joined(attributes, git_dir / "info/attributes"),
            "shallow": _joined(git_dir / "shallow"),
        }

    def named_files(self, patterns: Collection[str], agents: Collection[str]) -> dict[str, os.stat_result]:
        """Those of `gates.copy`, and an agent's program if it lies in the checkout. Blocks."""
        root = self.project.root
        found = {str(path.relative_to(root)) for each in patterns for path in _matching(root, each)}
        if found:
            found -= set(Git(root).attempt("ls-tree", "-r", "-z", "--name-only", "HEAD").fields)
        programs = (word for profile in self.profiles_of(agents).values() for word in profile.command[:1])
        found |= {os.path.normpath(word) for word in programs if "/" in word and word[0] not in "/~"}
        files = {name: (root / name).stat() for name in found if _is_sendable(root, name)}
        if len(files) > MOST_FILES or sum(each.st_size for each in files.values()) > MOST_BYTES:
            raise Refusal(
                f"gates.copy names over {MOST_BYTES >> 20} MiB or {MOST_FILES:,} files, which is too much to "
                "send to another host. Have gates.setup make them there."
            )
        return files

    def read_files(self, files: Mapping[str, os.stat_result]) -> dict[str, tuple[bytes, int]]:
        root = self.project.root
        return {name: ((root / name).read_bytes(), stat.S_IMODE(it.st_mode)) for name, it in files.items()}


def _joined(*files: Path) -> bytes:
    return b"\n".join(file.read_bytes() for file in files if file.is_file())


def _matching(root: Path, pattern: str) -> Iterator[Path]:
    for path in root.glob(pattern):
        yield from path.rglob("*") if path.is_dir() else [path]


def _is_sendable(root: Path, name: str) -> bool:
    parts = Path(name).parts
    return {".git", ".."}.isdisjoint(parts) and parts[0] != WORKTREES and (root / name).is_file()
