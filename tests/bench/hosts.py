"""Watching agents over ssh, and what a ticket costs on each kind of host, on the rigs of tests/real_hosts."""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.real_hosts.installs import CACHE
from tests.real_hosts.kubernetes_rig import KubernetesRig
from tests.real_hosts.lab import LAB, PROGRAMS
from tests.real_hosts.podman_rig import PodmanRig
from tests.real_hosts.ssh_rig import SshRig
from tests.support.repo import Repo
from tests.support.waiting import until

from . import watching_tools as tools
from .watching import cpu_percent, latencies, megabytes

TARGET_AGENTS = 200
NOT_HERE = "[hosts.local]\nmax_agents = 0\n"
STAND_IN = ["-IS", "watching_agent.py"]
WATCHED = f'like = "claude"\ncommand = {json.dumps(["python3", *STAND_IN])}'
WORKING = 4  # Seconds. A real agent takes far longer, and a gate's container starts meanwhile.
BRIEF_AGENT = f"""sleep {WORKING}; echo work > "$WAVEDECK_TICKET.out"
echo '{{"status": "done"}}' > "$WAVEDECK_REPORT"
"""


@contextmanager
def scratch_repo():
    with tempfile.TemporaryDirectory(prefix="wd", ignore_cleanup_errors=True) as home:
        repo = Repo(Path(home).resolve())
        repo.env["PATH"] = f"{PROGRAMS}{os.pathsep}{repo.env['PATH']}"
        try:
            yield repo
        finally:
            repo.close()


def watch_over_ssh(rig, agents, seconds, probes):
    hosts, names = rig.hosts.values(), [f"T-{n:03}" for n in range(1, agents + 1)]

    def set_load(load):
        for host in hosts:
            (host.home / "load").write_text(load)

    def started():
        return [file for host in hosts for file in host.home.glob("pid-*")]

    with scratch_repo() as repo:
        repo.write("watching_agent.py", Path(tools.AGENT[-1]).read_text())
        settings = rig.settings.replace("ssh =", f"max_agents = {-(-agents // len(hosts))}\nssh =")
        repo.epic({name: [] for name in names}, agent=WATCHED, tail=f"{tools.PATIENT}\n{NOT_HERE}{settings}")
        set_load("idle")
        began = time.monotonic()
        repo.detach()
        until(lambda: len(started()) == agents, 600, lambda: f"the agents to start: {len(started())} have")
        yield f"{agents} agents on {len(hosts)} hosts, seconds to start", time.monotonic() - began, None
        for file in started():
            drawn = file.name.replace("pid", "drawn")
            (repo.home / drawn).symlink_to(file.with_name(drawn))
        every = psutil.process_iter(["cmdline", "cwd"])  # The files hold the hosts' own process ids.
        pids = {
            Path(it.info["cwd"]).name: it.pid for it in every if (it.info["cmdline"] or [])[1:3] == STAND_IN
        }
        assert sorted(pids) == names
        supervisor = psutil.Process(repo.status()["supervisor"]["pid"])
        at_home = [supervisor, supervisor.parent(), *supervisor.children()]
        with tools.relaying_dialogs(repo):
            for load in ("idle", "quiet"):
                set_load(load)
                for pid in pids.values():
                    os.kill(pid, signal.SIGUSR1)
                time.sleep(5)
                yield f"{agents} {load} agents, CPU % at home", cpu_percent(at_home, seconds), 25
            yield f"{agents} quiet agents, memory MB at home", megabytes(at_home), None
            times = latencies(repo, pids, probes)
            yield f"{agents} quiet agents, dialog, median ms", statistics.median(times), 200
            yield f"{agents} quiet agents, dialog, worst ms", max(times), None


def seconds_a_ticket(settings, env, tickets):
    """In a chain, so that nothing overlaps. The agents' own time is left out."""
    with scratch_repo() as repo:
        repo.env |= env
        repo.write("agent.sh", BRIEF_AGENT)
        chain = {f"T-{n}": [f"T-{n - 1}"] * (n > 1) for n in range(1, tickets + 1)}
        agent = 'command = ["sh", "agent.sh"]\ninteractive = false'
        repo.epic(chain, agent=agent, tail=f"[sandbox]\nuse = true\n{settings}")
        began = time.monotonic()
        repo.run("--auto")
        assert len(repo.events("merged")) == tickets
        return (time.monotonic() - began) / tickets - WORKING


def measure_in_lab(agents, tickets, quick):
    ssh = SshRig(("east", "west", "north", "south"))
    if agents:
        yield from watch_over_ssh(ssh, agents, *((5, 8) if quick else (15, 25)))
    if tickets:
        yield "A confined ticket at home, seconds", seconds_a_ticket("", {}, tickets), None
        for kind, make in {"ssh": lambda: ssh, "podman": PodmanRig, "kubernetes": KubernetesRig}.items():
            rig = make()
            seconds = seconds_a_ticket(NOT_HERE + rig.settings, rig.env, tickets)
            yield f"A ticket by {kind}, seconds", seconds, None


def measure(quick: bool, agents=None, tickets=None):
    if os.geteuid() or not CACHE.exists():
        print("Left out: it needs root, and the rigs that `make test-hosts` installs.", file=sys.stderr)
        return
    agents = (20 if quick else TARGET_AGENTS) if agents is None else agents
    tickets = (2 if quick else 5) if tickets is None else tickets
    inside = [
        "python",
        "-m",
        __spec__.name,
        f"--agents={agents}",
        f"--tickets={tickets}",
        *["--quick"] * quick,
    ]
    command = [sys.executable, "-m", "tests.real_hosts.up", "--", *inside]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as lab:
        yield from map(json.loads, lab.stdout)
    assert not lab.returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="20 agents, and fewer repeats")
    parser.add_argument("--agents", type=int, help="to watch; 0 leaves that out")
    parser.add_argument("--tickets", type=int, help="to land on each kind; 0 leaves that out")
    options = parser.parse_args()
    if LAB.exists():
        for work, measured, target in measure_in_lab(options.agents, options.tickets, options.quick):
            target = target if options.agents == TARGET_AGENTS else None
            print(json.dumps({"work": work, "measured": round(measured, 1), "target": target}), flush=True)
    else:
        for row in measure(options.quick, options.agents, options.tickets):
            target = f", target: {row['target']}" if row["target"] else ""
            print(f"{row['work']:<48} measured: {row['measured']}{target}", flush=True)
