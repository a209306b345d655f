"""With stand-ins for the engines' programs. `make test-hosts` tries the real ones."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wavedeck.supervisor.settings import HostSettings
from wavedeck.supervisor.system.hosts import pods
from wavedeck.supervisor.system.hosts.container_commands import WITH_HOME
from wavedeck.supervisor.system.hosts.pod_manifest import MAIN_CONTAINER, pod_manifest
from wavedeck.supervisor.system.hosts.transport import Unreachable
from wavedeck.supervisor.system.hosts.transports import transport_for

# It logs each call, and answers it with the next line of `replies`. One that starts with ! is a failure.
STAND_IN = """#!/bin/sh
echo "$*" | head -n 1 >> calls
reply=$(sed -n "$(grep -c '' calls)p" replies)
case $reply in !*) echo "$reply" >&2; exit 1;; *) printf '%s\\n' "$reply";; esac
"""
CLUSTER = {"kubernetes": {"image": "box", "namespace": "agents"}}


def transport(root, **host):
    return transport_for(HostSettings.validate(host), "ours", root, {"PATH": f"{root}:{os.defpath}"})


def stand_in(root, name, *replies):
    (root / name).write_text(STAND_IN)
    (root / name).chmod(0o755)
    (root / "replies").write_text("\n".join(replies) + "\n")
    return lambda: (root / "calls").read_text().splitlines()


@pytest.mark.skipif(not shutil.which("ssh"), reason="ssh is not installed")
def test_the_users_ssh_config_applies_but_forwards_nothing_and_trusts_no_new_key(tmp_path):
    (config := tmp_path / "config").write_text(
        "User me\nForwardAgent yes\nForwardX11 yes\nRemoteForward 9 localhost:9\nStrictHostKeyChecking no\n"
        "RequestTTY force\nRemoteCommand tmux\nControlMaster auto\nControlPath ~/master\nBatchMode no\n"
    )
    program, *words = transport(tmp_path, ssh="big").prefix("").argv(["echo", "a b"])
    said = subprocess.check_output([program, "-G", "-F", config, *words], text=True)
    options = dict(line.split(" ", 1) for line in said.splitlines())

    assert words[-1] == "echo 'a b'"
    assert options.items() >= {"user": "me", "batchmode": "yes", "stricthostkeychecking": "true"}.items()
    assert {options[name] for name in ("forwardagent", "forwardx11", "requesttty")} <= {"no", "false"}
    assert not options.keys() & {"remoteforward", "remotecommand", "controlpath"}


@pytest.mark.parametrize(
    ("host", "plain", "terminal"),
    [
        ({"prefix": ["bin/go", "x/y"]}, "/r/bin/go|x/y|a b", "/r/bin/go|x/y|a b"),
        ({"prefix": ["docker", "exec", "-i", "c"]}, "docker|exec|-i|c|a b", "docker|exec|-it|c|a b"),
        ({"prefix": ["ssh", "-T", "h"]}, "ssh|-T|h|'a b'", "ssh|-tt|h|'a b'"),
        ({"prefix": ["srun"], "terminal_prefix": ["srun", "--pty"]}, "srun|a b", "srun|--pty|a b"),
    ],
)
def test_a_prefix_of_the_users_own(host, plain, terminal):
    prefix = transport(Path("/r"), **host).prefix("")
    assert ["|".join(prefix.argv(["a b"], terminal=it)) for it in (False, True)] == [plain, terminal]


def test_an_images_own_home_is_kept(tmp_path):
    command = [*WITH_HOME, sys.executable, "-ISc", "import os; print(os.getcwd())"]
    assert subprocess.check_output(command, env={"HOME": tmp_path}, text=True).strip() == str(
        tmp_path.resolve()
    )


def test_a_container_is_made_once_with_no_privileges(tmp_path):
    calls = stand_in(tmp_path, "podman", "", "", "id", "one")
    boxes = transport(tmp_path, container={"image": "box", "engine": "podman", "options": ["--memory=1g"]})
    boxes.start("one")
    boxes.start("one")
    (made,) = (call.split() for call in calls() if call.startswith("run"))
    assert {"--cap-drop=ALL", "--security-opt=no-new-privileges", "--label=wavedeck/owner=ours"} < set(made)
    assert made.index("--memory=1g") < made.index("box")


def test_anothers_container_of_that_name_is_neither_adopted_nor_removed(tmp_path):
    calls = stand_in(tmp_path, "docker", "", "", "!the name is in use")
    with pytest.raises(Unreachable, match=r"docker: .*the name is in use"):
        transport(tmp_path, container={"image": "box"}).start("one")
    assert {call.split()[0] for call in calls()} == {"ps", "run"}


def listed(state=None, metadata=(), **status):
    status["containerStatuses"] = [{"name": "work", "state": state}] if state else []
    about = {"name": "one", "annotations": {MAIN_CONTAINER: "work"}, **dict(metadata)}
    return json.dumps({"items": [{"metadata": about, "status": status}]})


NONE, RUNNING = '{"items": []}', listed({"running": {}})
LEAVING = listed({"running": {}}, {"deletionTimestamp": "now"})
NO_IMAGE = listed({"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})
NO_ROOM = listed(conditions=[{"reason": "Unschedulable", "message": "Insufficient memory"}])
NO_PYTHON = listed({"terminated": {"reason": "StartError", "message": "python3 not found"}})


@pytest.mark.parametrize(
    ("replies", "verbs", "fault"),
    [
        ([RUNNING], "get", None),
        ([NONE, "!AlreadyExists", listed(), RUNNING], "get create get get", None),
        (
            [listed(phase="Failed", reason="Evicted"), "", NONE, "", RUNNING],
            "get delete get create get",
            None,
        ),
        ([LEAVING, NONE, "", RUNNING], "get get create get", None),
        ([NO_ROOM, "", NONE, "", RUNNING], "get delete get create get", None),  # Of an older manifest.
        ([NONE, "", NO_IMAGE], "get create get delete", "ImagePullBackOff: no such image"),
        ([NONE, "", NO_PYTHON], "get create get delete", "python3 not found"),
        ([NONE, "", NO_ROOM], "get create get", "Insufficient memory"),
        ([NONE, "!exceeded quota", NONE], "get create get", "exceeded quota"),
        (["Please log in"], "get", "no list of pods"),
    ],
    ids=lambda value: "" if isinstance(value, list) else None,
)
def test_starting_a_pod(tmp_path, monkeypatch, replies, verbs, fault):
    monkeypatch.setattr(pods, "FIRST_PAUSE", 0)
    monkeypatch.setattr(pods, "SCHEDULE_SECONDS", 0)
    calls = stand_in(tmp_path, "kubectl", *replies)
    if fault:
        with pytest.raises(Unreachable, match=fault):
            transport(tmp_path, **CLUSTER).start("one")
    else:
        transport(tmp_path, **CLUSTER).start("one")
    assert [call.split()[1] for call in calls()] == verbs.split()
    assert all("--selector=wavedeck/owner=ours" in call for call in calls() if "create" not in call)


def manifest(root, text, **more):
    (root / "pod.yaml").write_text(text)
    settings = HostSettings.validate({"kubernetes": {"manifest": "pod.yaml", **more}}).kubernetes
    return pod_manifest(settings, root, "one", "ours", "python3")


def test_the_users_manifest_keeps_all_but_its_name_and_image(tmp_path):
    text = "kind: Pod\nmetadata: {name: x, labels: {team: a}}\nspec: {containers: [{name: c, image: old}]}"
    pod = manifest(tmp_path, text, image="new")
    (main,) = pod["spec"]["containers"]
    assert pod["metadata"]["labels"] == {"team": "a", "wavedeck/owner": "ours"}
    assert (pod["metadata"]["name"], main["image"], main["command"][0]) == ("one", "new", "python3")
    assert (pod["spec"]["restartPolicy"], pod["spec"]["automountServiceAccountToken"]) == ("Never", False)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("kind: Job", "not a Job"),
        ("kind: [", "YAML"),
        ("", "named container"),
        ("kind: Pod\nspec: {containers: [{name: c}]}", "names no image"),
        ("kind: Pod\nmetadata: {namespace: n}\nspec: {containers: [{name: c}]}", "names a namespace"),
    ],
)
def test_a_fault_in_a_manifest_is_named(tmp_path, text, said):
    with pytest.raises(Unreachable, match=f"pod.yaml .*{said}"):
        manifest(tmp_path, text)
