"""Reads what launches have spent, on the machine where they run."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from ....agents.profile import ROOT, Profile
from ....errors import Refusal
from ....system.git.places import locate
from ...project.paths import Project
from ...storage.usage_ledger import MeteredLaunch
from ..agent_sandbox import own_folders
from ..exchange import Exchange
from .launch_files import LaunchFiles
from .meter import Meter, UsageReading

READ_EVERY = 0.5


class MeterReader:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._profiles: Mapping[str, Profile] = {}
        self._env: Mapping[str, str] = {}
        self._meters: dict[int, Meter] = {}

    def configure(self, profiles: Mapping[str, Profile], env: Mapping[str, str]) -> None:
        self._profiles, self._env = profiles, env

    def read(self, launches: Sequence[MeteredLaunch], *, ending: bool = False) -> dict[int, UsageReading]:
        """What is new, by launch. Blocks. One that is `ending` is let go once it is no longer behind."""
        readings = {}
        for launch in launches if self._profiles else ():
            with suppress(Refusal, OSError):  # Its folder is lost, or out of reach for now.
                meter = self._meters.get(number := launch.id.number) or self._make_meter(launch)
                for tail in meter.files.tails if ending else ():
                    tail.ending = True
                if (reading := meter.read()) != UsageReading():
                    readings[number] = reading
                if ending and not reading.behind:
                    self._meters.pop(number).close()
        return readings

    def _make_meter(self, launch: MeteredLaunch) -> Meter:
        profile = self._profiles.get(launch.id.agent) or self._profiles[ROOT]
        place = locate(self._project.root, launch.id.folder)
        places = own_folders(place, launch.id.agent, self._env, confined=True) if launch.confined else None
        files = LaunchFiles(launch, profile, Exchange(self._project.root, launch.id), self._env, places)
        self._meters[launch.id.number] = meter = Meter(files)
        return meter
