"""What watching costs and how soon a dialog is reported, beside ccmanager and a plain poller."""

import argparse
import os
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import psutil

from tests.support.repo import Repo
from tests.support.shared import SHARED
from tests.support.waiting import until

from . import watching_tools as tools

CAST = SHARED / "data" / "casts" / "claude--normal-turn--80x24.cast"
LOADS = ("idle", "quiet", "cast", "chatty") if CAST.exists() else ("idle", "quiet", "chatty")
PEERS = ("ccmanager", "poller", "tmux")
MISSED_AFTER = 30


def of_the_living(processes, measure):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            yield measure(process)


def cpu_percent(processes, seconds):
    """With the commands that they ran. The agents are children too, but are counted only once they end."""

    def used():  # One that has exited is counted by its parent from then on.
        return sum(sum(times[:4]) for times in of_the_living(processes, psutil.Process.cpu_times))

    before, start = used(), time.monotonic()
    time.sleep(seconds)
    return 100 * (used() - before) / (time.monotonic() - start)


def megabytes(processes):
    """Resident. On Linux a library that several of them have loaded is counted once."""
    if sys.platform != "linux":
        return sum(memory.rss for memory in of_the_living(processes, psutil.Process.memory_info)) / 1e6
    own, files = 0, {}
    for region in chain.from_iterable(of_the_living(processes, psutil.Process.memory_maps)):
        own += region.anonymous
        files[region.path] = max(files.get(region.path, 0), region.rss - region.anonymous)
    return (own + sum(files.values())) / 1e6


def latencies(repo, pids, probes):
    dice, found = random.Random(1), []
    for _, name in zip(range(probes), dice.sample(list(pids), len(pids)) * probes, strict=False):
        time.sleep(dice.uniform(0.1, 0.6))
        repo.write("../reported", "")
        os.kill(pids[name], signal.SIGUSR2)

        def reported(name=name):
            lines = [line.split() for line in repo.read("../reported").splitlines()]
            return next((float(at) for who, at in lines if who == name), None)

        try:
            found.append(until(reported, MISSED_AFTER) - float(repo.read(f"../drawn-{name}")))
        except AssertionError:
            found.append(MISSED_AFTER)
            break
        finally:
            os.kill(pids[name], signal.SIGUSR1)
    return [1000 * seconds for seconds in found]


def trial(tool, agents, loads, seconds, probes):
    """Figures by load and name."""
    names, figures = [f"T-{n:03}" for n in range(1, agents + 1)], {}
    with tempfile.TemporaryDirectory(prefix="wd", ignore_cleanup_errors=True) as home:
        repo = Repo(Path(home).resolve())
        repo.write("../load", "idle")
        if "cast" in loads:
            shutil.copy(CAST, repo.home / "cast")
        try:
            with tool(repo, names) as processes:
                pids = {name: int(repo.read(f"../pid-{name}")) for name in names}
                for load in loads:
                    repo.write("../next", load).replace(repo.home / "load")
                    for pid in pids.values():
                        os.kill(pid, signal.SIGUSR1)
                    time.sleep(3)
                    figures[load, "CPU %"] = cpu_percent(processes, seconds)
                    figures[load, "memory MB"] = megabytes(processes)
                    if load != "idle" and tool is not tools.tmux_alone:
                        times = latencies(repo, pids, probes)
                        figures[load, "median ms"], figures[load, "worst ms"] = (
                            statistics.median(times),
                            max(times),
                        )
        finally:
            repo.close()
    return figures


def measure(quick: bool, sizes=None, loads=LOADS, peers=PEERS) -> list[dict]:
    seconds, probes = (5, 8) if quick else (15, 25)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        watchers = {"wavedeck": tools.wavedeck}
        if "ccmanager" in peers and (program := tools.install_ccmanager(folder)):
            watchers["ccmanager"] = partial(tools.ccmanager, program)
        elif "ccmanager" in peers:
            print("npm could not install ccmanager, so it is left out", file=sys.stderr)
        if "poller" in peers:
            watchers["poller"] = tools.poller
        if "tmux" in peers:
            watchers["tmux"] = tools.tmux_alone
        for agents in sizes or ((50,) if quick else (10, 50, 200)):
            results = {}
            for name, tool in watchers.items():
                try:
                    results[name] = trial(tool, agents, loads, seconds, probes)
                except AssertionError as error:
                    if name == "wavedeck":
                        raise
                    print(f"{name} is left out at {agents} agents: {error}", file=sys.stderr)
            for (load, figure), ours in results.pop("wavedeck").items():
                row = {"work": f"{agents} {load} agents, {figure}", "measured": round(ours, 1)}
                for name, theirs in results.items():
                    if (its := theirs.get((load, figure))) is None:
                        continue
                    row[name] = round(its, 1)
                    if name == "tmux":
                        row["wavedeck / tmux"] = round(ours / its, 2) if its else None
                    else:
                        row[f"{name} / wavedeck"] = round(its / ours, 1) if ours else None
                rows.append(row)
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="50 agents only, and fewer repeats")
    parser.add_argument("--agents", type=int, nargs="+")
    parser.add_argument("--loads", choices=LOADS, nargs="+", default=LOADS)
    parser.add_argument("--peers", choices=PEERS, nargs="*", default=PEERS)
    options = parser.parse_args()
    for row in measure(options.quick, options.agents, options.loads, options.peers):
        figures = (f"{name}: {value}" for name, value in row.items() if name != "work" and value is not None)
        print(f"{row['work']:<32}", ", ".join(figures))
