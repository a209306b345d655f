"""Pods, through kubectl."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...settings import KubernetesSettings
from .container_commands import OWNER_LABEL, WITH_HOME, call_engine
from .pod_manifest import MAIN_CONTAINER, SPEC_DIGEST, pod_manifest
from .transport import Prefix, Unreachable

START_SECONDS = 300
SCHEDULE_SECONDS = 15  # The pod then stays in the queue, since a node may yet be added for it.
LEAVE_SECONDS = 30  # A pod on a lost node never ends by itself.
FIRST_PAUSE, LONGEST_PAUSE = 0.2, 3.0
HOPELESS = {
    "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName",
    "CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff",
}  # fmt: skip

PodStage = Literal["running", "starting", "unschedulable", "hopeless", "ended", "leaving"]


def pod_stage(pod: Mapping[str, Any]) -> tuple[PodStage, str]:
    """How far a pod is, and the cluster's reason."""
    status, main = pod.get("status", {}), pod["metadata"].get("annotations", {}).get(MAIN_CONTAINER)
    if "deletionTimestamp" in pod["metadata"]:
        return "leaving", "the pod before it is still ending"
    states = {it["name"]: it.get("state", {}) for it in status.get("containerStatuses", ())}
    ended = states.get(main, {}).get("terminated")
    if ended or status.get("phase") in ("Failed", "Succeeded"):
        return "ended", _reason(status) or _reason(ended or {}) or status["phase"]
    if "running" in states.get(main, {}):
        return "running", ""
    every = [*(it.get("state", {}) for it in status.get("initContainerStatuses", ())), *states.values()]
    waits = [state["waiting"] for state in every if "waiting" in state]
    for wait in waits:
        if wait.get("reason") in HOPELESS:
            return "hopeless", _reason(wait)
    for condition in status.get("conditions", ()):
        if condition.get("reason") == "Unschedulable":
            return "unschedulable", _reason(condition)
    return "starting", _reason(waits[0]) if waits else "Pending"


def _reason(state: Mapping[str, Any]) -> str:
    return ": ".join(filter(None, (state.get("reason"), state.get("message"))))


@dataclass(frozen=True)
class PodTransport:
    settings: KubernetesSettings
    python: str
    label: str
    root: Path
    env: Mapping[str, str]

    def prefix(self, container: str) -> Prefix:
        words, rest = (*self._kubectl, "exec", "--quiet"), (container, "--", *WITH_HOME)
        return Prefix((*words, "-i", *rest), (*words, "-it", *rest))

    def start(self, container: str) -> None:
        began, pause, made = time.monotonic(), FIRST_PAUSE, False
        while True:
            pod = self._find(container)
            if pod is None and made:
                raise Unreachable(f"The pod {container} was deleted as it started.")
            stage, reason = pod_stage(pod) if pod else ("starting", "Pending")
            if stage == "running":
                return
            waited, fault = time.monotonic() - began, f"The pod {container} has not started: {reason}"
            if pod is None:
                self._create(container)
                made = True
            elif stage == "leaving":
                if waited > LEAVE_SECONDS:
                    self._delete(container, "--force", "--grace-period=0")
            elif not made and (stage == "ended" or self._is_outdated(pod)):
                self.remove(container)
            elif stage in ("ended", "hopeless"):
                self.remove(container)
                raise Unreachable(fault)
            elif stage == "unschedulable" and waited > SCHEDULE_SECONDS:
                raise Unreachable(fault)
            if waited > START_SECONDS:
                raise Unreachable(f"{fault}. `kubectl describe pod {container}` may say more.")
            time.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE)

    def wake(self, container: str) -> bool:
        return (pod := self._find(container)) is not None and pod_stage(pod)[0] == "running"

    def containers(self) -> list[str]:
        names = self._call("get", "pods", *self._ours(), "--output=name").split()
        return [name.removeprefix("pod/") for name in names]

    def remove(self, container: str) -> None:
        self._delete(container, "--now")

    @property
    def _kubectl(self) -> list[str]:
        given = {"context": self.settings.context, "namespace": self.settings.namespace}
        return ["kubectl", *(f"--{name}={value}" for name, value in given.items() if value)]

    def _ours(self, container: str = "") -> list[str]:
        named = [f"--field-selector=metadata.name={container}"] if container else []
        return [f"--selector={OWNER_LABEL}={self.label}", *named]

    def _find(self, container: str) -> dict[str, Any] | None:
        said = self._call("get", "pods", *self._ours(container), "--output=json")
        try:
            return next(iter(json.loads(said)["items"]), None)
        except (ValueError, LookupError, TypeError):
            raise Unreachable(f"kubectl gave no list of pods, but {said[:200]!r}") from None

    def _manifest(self, container: str) -> dict[str, Any]:
        return pod_manifest(self.settings, self.root, container, self.label, self.python)

    def _is_outdated(self, pod: Mapping[str, Any]) -> bool:
        """What kept it from starting may have been corrected since."""
        wanted = self._manifest(pod["metadata"]["name"])["metadata"]["annotations"][SPEC_DIGEST]
        return bool(pod["metadata"].get("annotations", {}).get(SPEC_DIGEST) != wanted)

    def _create(self, container: str) -> None:
        try:
            self._call("create", "--filename=-", input=json.dumps(self._manifest(container)))
        except Unreachable:
            if not self._find(container):  # Or another call has made it meanwhile.
                raise

    def _delete(self, container: str, *how: str) -> None:
        self._call("delete", "pods", *self._ours(container), "--ignore-not-found", "--wait=false", *how)

    def _call(self, *words: str, input: str = "") -> str:
        return call_engine([*self._kubectl, *words], self.root, self.env, input=input)
