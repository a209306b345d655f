"""What can be known of an agent program without a request to its model, or a change to its settings."""

import shlex
from collections.abc import Iterator

from ...agents.profile import PLACEHOLDER, Profile
from ...system.versions import Version, dotted, parse_version, program_says
from ..project.paths import Project
from ..runners.profile_fit import installed_version, recorded_misfit, unlisted_options
from .remarks import Remark


def release_findings(project: Project, profile: Profile, path: str) -> Iterator[Remark]:
    version, tried = installed_version(profile, path), parse_version(profile.tried_on)
    release = f"{profile.name} {dotted(version)}".rstrip()
    if not profile.version_command:
        yield "ok", f"{profile.name}: {path}"
    elif not version:
        yield "warning", f"`{shlex.join(profile.version_command)}` gives no version. Check that it starts."
    elif not tried or version == tried:
        yield "ok", release
    else:
        age = "newer" if version > tried else "older"
        advice = "If its state is misread, `wavedeck detect` names the rule to change."
        advice = "If it fails, install that release." if profile.protocol == "acp" else advice
        yield (
            "warning",
            f"{release} is {age} than {profile.tried_on}, which its profile was tried on.\n{advice}",
        )
        if lacks := _lacks(profile, path, version):
            mend = f"Install {profile.tried_on}, or set its arguments under [agents.{profile.name}]."
            yield "warning", f"{release} may not start: its --help does not list {', '.join(lacks)}.\n{mend}"
    if rule := recorded_misfit(project, profile, version):
        seen = f"The profile does not fit {release}: in a run here, only structure read its screen ({rule})."
        install = f"install {profile.tried_on}, or " if profile.tried_on else ""
        mend = f"That is less sure, so {install}mend `screen.box` under [agents.{profile.name}]."
        yield "warning", f"{seen}\n{mend}"


def _lacks(profile: Profile, path: str, version: Version) -> list[str]:
    if any(map(PLACEHOLDER.search, profile.command)):  # Then none of the profile's arguments is passed.
        return []
    usage = program_says([path, "--help"])
    return unlisted_options(profile, version, usage) if "--help" in usage else []
