"""The console's speed and cost: the installed program, a real supervisor, and tmux as the terminal."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.support.repo import BIN, Repo
from tests.support.terminal import Terminal
from tests.support.waiting import until

SIZE = (140, 40)
AGENTS = 50
PATIENT = '[watch]\nnudge_after = "1h"\nsilent_after = "1h"\nstuck_after = "1h"'
# Busy, it turns a spinner ten times a second and scrolls its screen each second. Idle, it waits at its box.
AGENT = r"""
import itertools, os, time
rule, flag = "─" * 100, os.path.expanduser("~/busy")
for frame in itertools.count():
    busy = os.path.exists(flag)
    lines = [f"\x1b[32m●\x1b[0m Read \x1b[1mfile_{frame // 10 + n}.py\x1b[0m, 120 lines" for n in range(30)]
    screen = "\n".join(["\x1b[H\x1b[J", *lines, "", "", rule, "> ", rule]) * (frame % 10 == 0)
    status = f"\x1b[33m{'◐◓◑◒'[frame % 4]} Working…\x1b[0m ({frame // 10}s · esc to interrupt)" * busy
    os.write(1, f"{screen}\x1b[33H{status}\x1b[35;3H".encode())
    time.sleep(0.1)
    while not busy and not os.path.exists(flag):
        time.sleep(1)
"""


class Stopwatch:
    """Times a key through tmux's control mode, which tells of output and starts no process."""

    def __init__(self, terminal):
        self.tmux = subprocess.Popen(
            ["tmux", "-u", "-S", terminal.socket, "-C", "attach", "-f", "ignore-size"],
            env=terminal.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            errors="replace",
            bufsize=1,
        )
        self.written = False
        self._reply()

    def _reply(self):
        lines = []
        while not (line := self.tmux.stdout.readline()).startswith("%end"):
            assert line, "the terminal closed"
            self.written |= line.startswith("%output")
            lines += [] if line.startswith("%") else [line]
        return "".join(lines)

    def ask(self, command):
        self.tmux.stdin.write(command + "\n")
        return self._reply()

    def time(self, key, *stages):
        """The milliseconds from the key until the screen meets each condition in turn."""
        start, times = time.perf_counter(), []
        self.ask(f"send-keys {key}")
        for reached in stages:
            while not reached(self.ask("capture-pane -p")):
                while not self.written:
                    self.written = self.tmux.stdout.readline().startswith(("%output", "%exit"))
                self.written = False
            times.append((time.perf_counter() - start) * 1000)
        return times

    def close(self):
        self.tmux.communicate()


@contextmanager
def running_epic(tickets, agents):
    with tempfile.TemporaryDirectory(prefix="wd") as home:
        repo = Repo(Path(home).resolve())
        command = json.dumps([sys.executable, "-S", str(repo.write("../agent.py", AGENT)), "{prompt_file}"])
        blockers = {f"T-{n}": [f"T-{n - AGENTS}"] * (n > AGENTS) for n in range(1, tickets + 1)}
        repo.epic(blockers, top=f"max_agents = {agents}", agent=f"command = {command}", tail=PATIENT)
        try:
            repo.detach()
            yield repo
        finally:
            repo.close()


def await_agents(repo, state, number):
    def ready():
        time.sleep(1)
        return (
            sum(row["agent"]["state"] == state for row in repo.status()["tickets"] if row["agent"]) >= number
        )

    until(ready, 600, f"{number} {state} agents")


@contextmanager
def console(repo):
    """Opens it, and gives the terminal, a stopwatch, and the times to the first frame and to the tickets."""
    command = ["sh", "-c", 'echo set; read go; exec "$0"', BIN / "wavedeck"]
    folder = Path(tempfile.mkdtemp(dir=repo.home))
    with Terminal(folder, command, cwd=repo.root, env=repo.env, size=SIZE) as terminal:
        terminal.shows("set")
        watch = Stopwatch(terminal)
        try:
            opening = watch.time("Enter", lambda screen: "q quit" in screen, lambda screen: "T-1" in screen)
            yield terminal, watch, opening
        finally:
            watch.close()


def process_of(terminal):
    shell = psutil.Process(int(terminal.tmux("display-message", "-p", "#{pane_pid}")))
    return shell.children()[0]


def row(work, figure, unit, target=None):
    return {"work": work, "measured": round(figure, 1), "unit": unit, "target": target}


def first_frames(repo, label, runs):
    openings = []
    for _ in range(runs + 1):
        with console(repo) as (_, _, opening):
            openings.append(opening)
    frame, tickets = map(statistics.median, zip(*openings[1:], strict=True))  # The first compiles bytecode.
    return [row(f"first frame, {label}", frame, "ms", 700), row(f"tickets on screen, {label}", tickets, "ms")]


def key_times(repo, label, presses):
    def heading(screen):
        """The tabs' row and the panel's top edge, which names the selected ticket."""
        lines = screen.splitlines()
        at = next((y for y, line in enumerate(lines) if "Now  Screen" in line), 1)
        return at, lines[at - 1][:12], lines[3][:12]

    with console(repo) as (terminal, watch, _):
        times, costs = {}, []
        for name, view, keys in (("board", "1", "j"), ("waves", "2", "j"), ("jumps and views", "2", "G1g2")):
            terminal.press(view, "g")
            times[name], used = [], sum(process_of(terminal).cpu_times()[:2])
            for press in range(presses):
                time.sleep(0.1)
                before = heading(watch.ask("capture-pane -p"))
                key = keys[press % len(keys)]
                times[name] += watch.time(key, lambda screen, before=before: heading(screen) != before)
            used = sum(process_of(terminal).cpu_times()[:2]) - used
            costs.append(row(f"CPU for a key, {label}: {name}", 1000 * used / presses, "ms"))
        memory = process_of(terminal).memory_info().rss / 1e6
    slowest = {name: statistics.quantiles(found, n=20)[-1] for name, found in times.items()}
    rows = [row(f"key to repaint, p95, {label}: {name}", p95, "ms", 30) for name, p95 in slowest.items()]
    return [*rows, *costs, row(f"memory, {label}", memory, "MB")]


def percents_of_a_core(processes, seconds):
    def used():
        return [sum(process.cpu_times()[:2]) for process in processes]

    time.sleep(2)
    before, start = used(), time.monotonic()
    time.sleep(seconds)
    return [100 * (now - then) / (time.monotonic() - start) for now, then in zip(used(), before, strict=True)]


def added_cpu(repo, state, target, seconds):
    """The console's own, and what it adds to the supervisor's and to that of the agents' tmux."""
    await_agents(repo, state, AGENTS)
    status = repo.status()
    asked = ["tmux", "-S", status["tmux"]["socket"], "display-message", "-p", "#{pid}"]
    others = [
        psutil.Process(pid) for pid in (status["supervisor"]["pid"], int(subprocess.check_output(asked)))
    ]
    before, costs = sum(percents_of_a_core(others, seconds)), {}
    with console(repo) as (terminal, _, _):
        process = process_of(terminal)
        for key, view in (("1", "board"), ("4", "wall")):
            terminal.press(key)
            costs[view] = percents_of_a_core([process, *others], seconds)
        rows = [row(f"memory, {AGENTS} {state} agents", process.memory_info().rss / 1e6, "MB", 65)]
    alone = (before + sum(percents_of_a_core(others, seconds))) / 2
    for view, cost in costs.items():
        work = f"{AGENTS} {state} agents, {view}"
        rows.append(row(f"CPU of the console alone, {work}", cost[0], "% of a core"))
        rows.append(row(f"CPU added in all, {work}", sum(cost) - alone, "% of a core", target))
    return rows


def measure(quick: bool) -> list[dict]:
    runs, presses, seconds = (3, 40, 8) if quick else (9, 200, 30)
    with running_epic(10_000, 4) as repo:
        await_agents(repo, "idle", 4)
        rows = first_frames(repo, "10,000 tickets", runs) + key_times(repo, "10,000 tickets", presses)
    with running_epic(AGENTS, AGENTS) as repo:
        rows += added_cpu(repo, "idle", 1, seconds)
        rows += first_frames(repo, f"{AGENTS} agents", runs)
        repo.write("../busy", "")
        return rows + added_cpu(repo, "working", 3, seconds)


if __name__ == "__main__":
    for result in measure(quick="--quick" in sys.argv):
        target = f"  (target {result['target']})" if result["target"] else ""
        print(f"{result['work']:<58}{result['measured']:>8} {result['unit']}{target}")
