"""The part of the user's git configuration that a sandbox is given: no credential, and no signing."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...secret_values import is_secret
from ..sandbox.credentials import shows_secret
from .command import Git

Setting = tuple[str, str]

SENT_CONFIG = "sent.config"  # Only a repository on another host has it.
LENT = re.compile(
    r"(user|author|committer)\.(name|email)|commit\.cleanup|init\.defaultbranch|lfs\.(url|fetch\w+)"
    r"|core\.(?!bare|worktree|repositoryformat|sparse|sshcommand|askpass|gitproxy|fsmonitor|editor|pager).*"
    r"|remote\..*\.(url|fetch|promisor|partialclonefilter)|submodule\..*\.(url|active|update|ignore)"
    r"|(alias|apply|diff|filter|hooks?|i18n|merge|protocol|pull|rebase|rerere)\..*|submodule\.active"
)
FORMAT = ("extensions.objectformat", "extensions.partialclone")
CREDENTIALS = re.compile(r"(?<=://)(?!git@)[^/\s]*@")
# Without the user's ssh keys, what is public on these can still be had.
FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org")
OVER_HTTPS = [
    (f"url.https://{host}/.insteadof", start)
    for host in FORGES
    for start in (f"git@{host}:", f"ssh://git@{host}/")
]


@dataclass(frozen=True)
class LentConfig:
    shared: list[Setting]  # By all of the user's repositories.
    local: list[Setting]
    format: list[Setting]
    lfs_storage: str = ""  # Not lent as a setting, since git LFS would write there.

    @classmethod
    def of(cls, git: Git) -> "LentConfig":
        fields = git.run("config", "--list", "--show-scope", "-z").fields
        shared, local, format = list(OVER_HTTPS), list[Setting](), []
        lfs_storage = ""
        for scope, field in zip(fields[::2], fields[1::2], strict=True):
            key, has_value, value = field.partition("\n")
            setting = key, CREDENTIALS.sub("", value) if has_value else "true"
            if key in FORMAT:
                format.append(setting)
            elif key == "lfs.storage":
                lfs_storage = value
            elif LENT.fullmatch(key) and not (
                _holds_token(*setting) or (scope == "command" and "hook" in key)
            ):
                (local if scope in ("local", "worktree") else shared).append(setting)
        return cls(shared, local, format, lfs_storage)

    def path(self, key: str) -> Path | None:
        value = dict([*self.shared, *self.local]).get(key)
        return Path(os.path.expanduser(value)) if value else None


def _holds_token(key: str, value: str) -> bool:
    """Hooks keep their own settings under `hooks`, and an alias may be any command."""
    if key.startswith("alias."):
        return shows_secret("", value)
    return key.startswith("hooks.") and is_secret(key, value)


def config_text(settings: Iterable[Setting]) -> bytes:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'

    lines = []
    for key, value in settings:
        group, _, name = key.rpartition(".")
        section, has_more, more = group.partition(".")
        lines.append(f"[{section}{f' {quoted(more)}' if has_more else ''}]\n\t{name} = {quoted(value)}\n")
    return os.fsencode("".join(lines))
