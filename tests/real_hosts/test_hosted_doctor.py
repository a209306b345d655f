"""What `doctor` says of real hosts."""

import json

import pytest

from tests.real_agents.programs import KEY
from tests.support.waiting import until
from wavedeck.supervisor.system.hosts.pod_manifest import BUILT_IN

from .installs import IMAGE
from .scene import EVERY_RIG, on, processes

pytestmark = pytest.mark.timeout(600)


def diagnose(scene, *flags, expect):
    """What it found, by level. It must leave nothing on the hosts."""
    found = json.loads(scene.repo.wavedeck("doctor", "--json", *flags, expect=expect).stdout)
    until(lambda: not scene.rig.containers(), what=scene.rig.containers)
    until(lambda: not processes("wavedeck-worker"))
    assert not scene.exposed
    return {level: [it["text"] for it in found if it["level"] == level] for level in ("ok", "fault")}


@EVERY_RIG
def test_doctor_runs_the_gates_there_and_names_a_tool_that_only_home_has(scene, repo):
    repo.env["ANTHROPIC_API_KEY"] = KEY
    scene.epic({"T-1": []})
    passed = [text for text in diagnose(scene, "--gates", expect=0)["ok"] if "the gates pass" in text]
    assert [text.split(":")[0] for text in passed] == scene.host_names

    scene.epic({"T-1": []}, gate="pytest -q")
    faults = diagnose(scene, expect=1)["fault"]
    assert [text.split(",")[0] for text in faults] == [
        f"{name}: pytest is not on PATH" for name in scene.host_names
    ]


@on("kubernetes")
def test_doctor_says_why_each_pod_has_not_started(scene, repo):
    manifest = BUILT_IN.read_text()
    repo.write("huge.yaml", manifest.replace("512Mi", "512Ti"))
    repo.write("loose.yaml", manifest.replace("allowPrivilegeEscalation: false", ""))
    reasons = {
        "huge": (IMAGE, 'namespace = "agents", manifest = "huge.yaml"', "Insufficient memory"),
        "loose": (IMAGE, 'namespace = "agents", manifest = "loose.yaml"', "violates PodSecurity"),
        "absent": ("localhost/absent:1", 'namespace = "agents"', "localhost/absent:1"),
        "foreign": (IMAGE, 'namespace = "default"', "forbidden"),
    }
    hosts = "".join(
        f'[hosts.{name}]\nkubernetes = {{ image = "{image}", {more} }}\n'
        for name, (image, more, _) in reasons.items()
    )
    scene.epic({"T-1": []}, hosts=hosts)
    faults = dict(text.split(": ", 1) for text in diagnose(scene, expect=1)["fault"])
    assert faults.keys() == reasons.keys()
    for name, (*_, reason) in reasons.items():
        assert reason in faults[name]
