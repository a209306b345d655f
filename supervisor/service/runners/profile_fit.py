"""How well a profile fits the release of its program that is installed."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...agents.profile import Profile
from ...system.files import write_atomically
from ...system.versions import Version, dotted, parse_version, program_version
from ..project.paths import Project

OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
# As clap, commander, yargs, argparse and click say it.
UNKNOWN_OPTION = re.compile(
    r"(?:unexpected|unknown|unrecognized|no such) (?:argument|option)s?:? (.+)", re.IGNORECASE
)


def installed_version(profile: Profile, path: str, env: Mapping[str, str] | None = None) -> Version:
    return program_version([path, *profile.version_arguments], env) if profile.version_arguments else ()


def too_new(profile: Profile, version: Version) -> set[str]:
    """The arguments that this release lacks and can do without."""
    return {word for word, first in profile.since.items() if version and version < parse_version(first)}


def for_release(profile: Profile, path: str, env: Mapping[str, str]) -> Profile:
    """The profile without those arguments. Only one that has such arguments runs the program to know."""
    if not (profile.since and (lacks := too_new(profile, installed_version(profile, path, env)))):
        return profile
    lists = ("start", "resume", "arguments", "author", "reviewer")
    kept: dict[str, Any] = {
        name: [word for word in getattr(profile, name) if word not in lacks] for name in lists
    }
    return replace(profile, **kept)


def unlisted_options(profile: Profile, version: Version, usage: str) -> list[str]:
    """Those that the profile passes, and that the program's `--help` does not list."""
    words = [*profile.start, *profile.resume, *profile.arguments, *profile.author, *profile.reviewer]
    passed = (OPTION.match(word) for word in [*words, *profile.prompt_arguments])
    known = {*OPTION.findall(usage), *too_new(profile, version)}
    return list(dict.fromkeys(found[0] for found in passed if found and found[0] not in known))


def refused_options(command: str, output: str) -> str:
    """Why a program did not start, if its output names options of its command line as unknown."""
    named = set(re.findall(r"\w[\w-]*", " ".join(UNKNOWN_OPTION.findall(output))))
    refused = [option for option in dict.fromkeys(OPTION.findall(command)) if option[2:] in named]
    if not refused:
        return ""
    return f"this release does not know {', '.join(refused)}; update it, or see `wavedeck doctor`"


def record_misfit(project: Project, profile: Profile, version: Version, rule: str) -> None:
    """Keeps, for `doctor`, that only the generic rules could read a screen of this release."""
    with suppress(OSError):
        (path := _misfit_file(project, profile, version)).parent.mkdir(exist_ok=True)
        write_atomically(path, rule.encode())


def recorded_misfit(project: Project, profile: Profile, version: Version) -> str:
    """The rule that read the screen instead. A change of the release or of the profile's rules forgets it."""
    try:
        return _misfit_file(project, profile, version).read_text(errors="replace")
    except OSError:
        return ""


def _misfit_file(project: Project, profile: Profile, version: Version) -> Path:
    rules = json.dumps(
        [profile.name, profile.command, profile.screen.by_key(), profile.dialog.by_key()],
        default=lambda regex: regex.pattern,
    )
    return project.state / "misfits" / hashlib.sha256(f"{dotted(version)} {rules}".encode()).hexdigest()[:16]
