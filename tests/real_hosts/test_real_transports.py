"""The transports alone, on the real engines."""

import os
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.waiting import until
from wavedeck.supervisor.settings import HostSettings
from wavedeck.supervisor.system.hosts import container_commands, pods
from wavedeck.supervisor.system.hosts.pod_manifest import BUILT_IN
from wavedeck.supervisor.system.hosts.transport import Unreachable
from wavedeck.supervisor.system.hosts.transports import transport_for

from .installs import IMAGE
from .lab import PROGRAMS
from .scene import EVERY_RIG, WITH_CONTAINERS
from .ssh_rig import KEYS

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def reach(scratch):
    made = []

    def reach(rig, label="ours", **changed):
        host, *_ = tomllib.loads(rig.settings)["hosts"].values()
        env = {"PATH": f"{PROGRAMS}:{os.defpath}", "HOME": str(scratch), **rig.env}
        made.append(transport_for(HostSettings.validate(host | changed), label, scratch, env))
        return made[-1]

    yield reach
    for transport in made:
        for name in transport.containers():
            transport.remove(name)
        until(lambda transport=transport: not transport.containers())


def there(transport, script, name="one", terminal=False, **options):
    argv = transport.prefix(name).argv(["sh", "-c", script], terminal=terminal)
    return subprocess.run(argv, env=transport.env, capture_output=True, timeout=60, **options)


@EVERY_RIG
def test_bytes_pass_whole_and_a_terminal_can_be_had(rig, reach):
    (transport := reach(rig)).start("one")
    noise = os.urandom(1 << 20) + b"\n~.\x10\x11"
    done = there(transport, 'cat > "$HOME/a b"; cat "a b"; exit 3', input=noise)
    assert (done.returncode, done.stdout == noise) == (3, True)
    near, far = os.openpty()
    assert b"/dev/pts" in there(transport, "tty", terminal=True, stdin=far).stdout
    os.close(near), os.close(far)


def test_ssh_works_under_a_wayward_config_and_accepts_no_new_key(ssh, reach):
    with open(KEYS / "config", "a") as config:
        config.write(
            "Host wayward stranger\n HostName 10.200.1.2\n User far\n RequestTTY force\n RemoteCommand bash\n"
            " ControlMaster auto\n ControlPath ~/%C\n ControlPersist yes\n StrictHostKeyChecking accept-new\n"
            " PermitLocalCommand yes\n LocalCommand echo hello\nHost stranger\n HostKeyAlias stranger\n"
        )
    assert there(reach(ssh, ssh="wayward"), "hostname", input=b"").stdout == b"east\n"
    assert b"Host key verification failed" in there(reach(ssh, ssh="stranger"), "true", input=b"").stderr
    assert "stranger" not in (KEYS / "known_hosts").read_text()


def test_ssh_notices_a_silent_cut(ssh, reach):
    transport = reach(ssh)
    argv = transport.prefix("").argv(["sh", "-c", "echo here; cat"])
    with subprocess.Popen(argv, env=transport.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as link:
        assert link.stdout.readline() == b"here\n"
        ssh.hosts["east"].cut()
        try:
            assert link.wait(60) == 255
        finally:
            ssh.hosts["east"].mend()


@WITH_CONTAINERS
def test_a_container_is_adopted_made_anew_and_removed_only_by_its_owner(rig, reach):
    transport, other = reach(rig), reach(rig, "theirs")
    with ThreadPoolExecutor() as pool:
        list(pool.map(transport.start, ["one", "one"]))
    status = there(transport, "touch kept; (true &); cat /proc/self/status", text=True).stdout
    assert "CapEff:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
    with pytest.raises(Unreachable, match="already"):
        other.start("one")
    other.remove("one")
    transport.start("one")
    assert (transport.containers(), other.containers()) == (["one"], [])
    assert there(transport, "ls kept; ps -eo stat= | grep Z").stdout == b"kept\n"

    rig.delete("one")
    transport.start("one")
    assert there(transport, "ls kept || echo new").stdout == b"new\n"
    transport.remove("one")
    transport.remove("one")
    until(lambda: not rig.containers())


def test_a_container_that_was_stopped_keeps_its_files(podman, reach):
    (transport := reach(podman)).start("one")
    there(transport, "touch kept")
    podman.podman("stop", "one")
    transport.start("one")
    assert there(transport, "ls kept").stdout == b"kept\n"


@WITH_CONTAINERS
def test_a_container_ends_by_itself_only_when_no_worker_is_there(rig, reach, monkeypatch):
    monkeypatch.setattr(container_commands, "ABANDONED_SECONDS", 8)
    (transport := reach(rig)).start("one")
    assert there(transport, "tmux new -d cat; sleep 12; echo stayed").stdout == b"stayed\n"
    until(lambda: '"exited"' in rig.specs() or '"Succeeded"' in rig.specs())
    transport.start("one")
    assert there(transport, "echo back").stdout == b"back\n"


@WITH_CONTAINERS
def test_an_image_with_no_python_says_so_and_leaves_nothing(rig, reach):
    with pytest.raises(Unreachable, match=r"python9.* not found"):
        reach(rig, python="python9").start("one")
    until(lambda: not rig.containers())


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("name: work", "name: work\n      imagePullPolicy: Always", "ErrImagePull|ImagePullBackOff"),
        ("512Mi", "512Ti", "Unschedulable.*Insufficient memory"),
        ("allowPrivilegeEscalation: false", "", "violates PodSecurity"),
    ],
)
def test_a_pod_that_cannot_start_says_why_and_starts_once_that_is_corrected(
    kubernetes, reach, scratch, monkeypatch, old, new, said
):
    monkeypatch.setattr(pods, "SCHEDULE_SECONDS", 2)
    (scratch / "pod.yaml").write_text(BUILT_IN.read_text().replace(old, new))
    transport = reach(kubernetes, kubernetes={"image": IMAGE, "namespace": "agents", "manifest": "pod.yaml"})
    with pytest.raises(Unreachable, match=said):
        transport.start("one")
    (scratch / "pod.yaml").write_text(BUILT_IN.read_text())
    transport.start("one")
