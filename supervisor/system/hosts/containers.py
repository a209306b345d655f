"""Containers of docker or podman."""

import contextlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ...settings import ContainerSettings
from .container_commands import CALL_SECONDS, OWNER_LABEL, WITH_HOME, call_engine, first_process
from .transport import Prefix, Unreachable

PULL_SECONDS = 15 * 60
CONFINEMENT = ("--cap-drop=ALL", "--security-opt=no-new-privileges")


@dataclass(frozen=True)
class ContainerTransport:
    settings: ContainerSettings
    python: str
    label: str
    root: Path
    env: Mapping[str, str]

    @property
    def engine(self) -> str:
        found = (name for name in ("docker", "podman") if shutil.which(name, path=self.env.get("PATH")))
        return self.settings.engine or next(found, "docker")

    def prefix(self, container: str) -> Prefix:
        # podman looks for its detach keys even in a stream that is no terminal.
        words = (self.engine, "exec", *self._for_podman("--detach-keys="))
        return Prefix((*words, "-i", container, *WITH_HOME), (*words, "-it", container, *WITH_HOME))

    def start(self, container: str) -> None:
        if self._runs(container):
            return
        if container in self.containers():
            if self._start_again(container):
                return
            self.remove(container)
        program, *arguments = first_process(self.python)
        try:
            self._call(
                *("run", "--detach", f"--name={container}", f"--label={OWNER_LABEL}={self.label}"),
                *CONFINEMENT,
                *self._for_podman("--http-proxy=false"),  # A proxy's address may hold a password.
                *self.settings.options,
                *(f"--entrypoint={program}", self.settings.image, *arguments),
                timeout=PULL_SECONDS,
            )
        except Unreachable:
            if not self._runs(container):  # Or another call has made it meanwhile.
                self.remove(container)
                raise

    def containers(self) -> list[str]:
        return self._list()

    def remove(self, container: str) -> None:
        if container in self.containers():
            self._call("rm", "--force", "--volumes", container)

    def wake(self, container: str) -> bool:
        return self._runs(container) or (container in self.containers() and self._start_again(container))

    def _start_again(self, container: str) -> bool:
        with contextlib.suppress(Unreachable):  # A restart of the engine stops it, but keeps its files.
            self._call("start", container)
        return self._runs(container)

    def _runs(self, container: str) -> bool:
        return container in self._list("--filter=status=running", "--filter=status=paused")

    def _list(self, *filters: str) -> list[str]:
        ours = f"--filter=label={OWNER_LABEL}={self.label}"
        return self._call("ps", "--all", ours, *filters, "--format={{.Names}}").split()

    def _for_podman(self, option: str) -> list[str]:
        return [option] if self.engine == "podman" else []

    def _call(self, *words: str, timeout: float = CALL_SECONDS) -> str:
        return call_engine([self.engine, *words], self.root, self.env, timeout=timeout)
