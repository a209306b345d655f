"""Notices that an agent's profile no longer fits its screen, and says so once."""

from ....agents.profile import Profile
from ....agents.screen.reading import Reading
from ....engine.inputs import Noted
from ....system.threads import blocking
from ...project.program_path import locate_program
from ..profile_fit import installed_version, record_misfit
from .resources import Resources

HOLDS = 1.0  # A frame that is half drawn can look like another program's.


class MisfitWatch:
    def __init__(self, resources: Resources, ticket: str) -> None:
        self._resources, self._ticket = resources, ticket
        self._since: float | None = None

    def saw(self, profile: Profile, reading: Reading | None, now: float) -> None:
        resources = self._resources
        if not (reading and reading.fell_back):
            self._since = None
        elif self._since is None:
            self._since = now
        elif now - self._since >= HOLDS and profile.name not in resources.misfits:
            resources.misfits.add(profile.name)
            note = f"The profile {profile.name} does not fit this screen, which is read by its structure"
            resources.tell(Noted(self._ticket, f"{note} instead. See `wavedeck doctor`"))
            resources.spawn(blocking(self._record, profile, reading.rule))

    def _record(self, profile: Profile, rule: str) -> None:
        project, env = self._resources.project, self._resources.env
        path = locate_program(project.root, env, profile.command[0])
        record_misfit(project, profile, installed_version(profile, path, env) if path else (), rule)
