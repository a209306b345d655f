"""What a host is never given, and what is never left on it."""

import subprocess

import pytest

from tests.support.waiting import until

from .scene import DRAFT_FIRST, NO_NUDGE, PATIENCE, SLOW_GATE, WAIT, WITH_CONTAINERS, WORK, on
from .ssh_rig import KEYS

pytestmark = pytest.mark.timeout(900)

FORWARDED = "find /tmp -name 'agent.*' -type s"


def alias(name, option):
    with open(KEYS / "config", "a") as config:
        config.write(f"Host {name}\n HostName 10.200.1.2\n User far\n {option}\n")
    return f'[hosts.far]\nssh = "{name}"\n'


@on("ssh")
def test_the_ssh_agent_stays_at_home_whatever_the_config_says(scene, repo, rig):
    repo.env["SSH_AUTH_SOCK"] = socket = str(repo.home / "ssh-agent")
    scene.epic({"T-1": []}, {"T-1": WAIT + WORK}, hosts=alias("forwarding", "ForwardAgent yes"))
    with subprocess.Popen(["ssh-agent", "-Da", socket], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            assert subprocess.check_output(["ssh", "forwarding", FORWARDED], env=repo.env)
            repo.detach("--auto")
            folder = scene.sign("waiting")
            assert not rig.hosts["east"].shell(FORWARDED)
            (folder / "go.sign").touch()
            scene.finish()
        finally:
            agent.terminate()
    assert "SSH_AUTH_SOCK" not in scene.seen("T-1")["variables"]


@on("ssh")
def test_an_unknown_host_key_holds_the_run_until_a_person_accepts_it(scene, repo):
    options = "HostKeyAlias newcomer\n StrictHostKeyChecking accept-new"
    scene.epic({"T-1": []}, hosts=alias("newcomer", options))
    repo.detach("--auto")
    advice = "Its host key is not known. Run `ssh newcomer` once"
    until(lambda: advice in " ".join(repo.wavedeck("status", expect=None).stdout.split()), what=repo.status)
    assert "newcomer" not in (KEYS / "known_hosts").read_text()
    subprocess.run(["ssh", "newcomer", "true"], check=True)
    scene.finish()


@WITH_CONTAINERS
def test_a_gate_sees_nothing_that_an_agent_or_another_gate_left(scene, repo):
    litter = f'Path("/tmp/litter").touch()\n{WORK}'
    gate = "test ! -e /tmp/litter && touch /tmp/litter"
    scene.epic({"T-1": [], "T-2": ["T-1"]}, {"T-1": litter, "T-2": litter}, gate=gate)
    scene.finish()
    assert len(gates := repo.events("gate")) >= 2 and all(event["passed"] for event in gates)


@WITH_CONTAINERS
def test_a_container_stays_for_a_stopped_ticket_and_goes_at_down(scene, repo, rig):
    scene.epic({"T-1": []}, {"T-1": DRAFT_FIRST}, more=NO_NUDGE)
    repo.detach("--auto")
    draft = scene.fetched_draft()
    containers = rig.containers()
    repo.wavedeck("stop", "T-1")
    repo.wavedeck("shell", "T-1", "--", "test", "-e", "draft.txt")
    assert rig.containers() == containers
    repo.wavedeck("down")
    until(lambda: not rig.containers(), what=rig.containers)
    repo.wavedeck("resume")
    repo.wavedeck("retry", "T-1")
    scene.finish()
    assert repo.git("show", "main:draft.txt") == draft


@WITH_CONTAINERS
def test_a_dropped_ticket_leaves_its_work_and_no_container(scene, repo, rig):
    scene.epic({"T-1": []}, {"T-1": f'Path("draft.txt").write_text("half done")\n{WAIT}'})
    repo.detach("--auto")
    scene.sign("waiting")
    repo.wavedeck("drop", "T-1", "--yes")
    until(lambda: not rig.containers(), what=rig.containers)
    commit = repo.git("rev-list", "--branches", "-1", "--", "draft.txt")
    assert repo.git("show", f"{commit}:draft.txt") == "half done"


@WITH_CONTAINERS
def test_down_removes_the_containers_of_a_killed_supervisor(scene, repo, rig):
    repo.write("slow_gate.py", SLOW_GATE)
    turns = {"T-1": f'Path("draft.txt").write_text("half done")\n{WAIT}'}
    scene.epic({"T-1": [], "T-2": []}, turns, gate="test ! -e T-2.out || python3 slow_gate.py")
    repo.detach("--auto")
    scene.sign("waiting"), scene.sign("gating")
    scene.kill_supervisor()
    assert len(rig.containers()) >= 3
    repo.wavedeck("down")
    until(lambda: not rig.containers(), PATIENCE, rig.containers)
    assert scene.fetched_draft() == "half done"
