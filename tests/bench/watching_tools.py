"""Sets each tool to watch a number of agents, named T-001 and up.

Each gives its own processes, and adds a line `NAME TIME` to `$HOME/reported` when it reports a dialog.
"""

import json
import platform
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until
from wavedeck.supervisor.system.tmux.private_server import CONFIG

AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("watching_agent.py"))]
CCMANAGER = "4.4.3"
PATIENT = '[watch]\nnudge_after = "1d"\nsilent_after = "1d"\nstuck_after = "1d"'
POLLER = """
import os, subprocess, sys, time
socket, *names = sys.argv[1:]
asking = set()
while True:
    began = time.monotonic()
    for name in names:
        screen = subprocess.check_output(["tmux", "-S", socket, "capture-pane", "-p", "-t", f"=all:={name}"])
        if b"Do you want" not in screen:
            asking.discard(name)
        elif name not in asking:
            asking.add(name)
            with open(os.path.expanduser("~/reported"), "a") as file:
                print(name, time.time(), file=file)
    time.sleep(max(0, began + 0.5 - time.monotonic()))
"""


def tmux_server(socket, env):
    asked = ["tmux", "-S", socket, "display-message", "-p", "#{pid}"]
    return psutil.Process(int(subprocess.check_output(asked, env=env)))


def await_agents(repo, names, seconds=600):
    until(lambda: all(repo.read(f"../pid-{name}") for name in names), seconds, lambda: "the agents to start")


@contextmanager
def relaying_dialogs(repo):
    """A dialog counts as reported when its event comes out of `wavedeck events --follow`."""
    follow = [BIN / "wavedeck", "events", "--follow", "--json"]

    def relay(lines):
        for event in map(json.loads, lines):
            if event["type"] == "agent" and event["state"] == "prompt":
                with open(repo.home / "reported", "a") as file:
                    print(event["ticket"], time.time(), file=file)

    with subprocess.Popen(follow, cwd=repo.root, env=repo.env, stdout=subprocess.PIPE) as events:
        reader = threading.Thread(target=relay, args=[events.stdout])
        reader.start()
        try:
            yield
        finally:
            events.terminate()
            reader.join()


@contextmanager
def wavedeck(repo, names):
    agent = f'like = "claude"\ncommand = {json.dumps(AGENT)}'
    repo.epic({name: [] for name in names}, top=f"max_agents = {len(names)}", agent=agent, tail=PATIENT)
    repo.detach()
    await_agents(repo, names)
    with relaying_dialogs(repo):
        status = repo.status()
        supervisor = psutil.Process(status["supervisor"]["pid"])
        server = tmux_server(status["tmux"]["socket"], repo.env)
        yield [supervisor, supervisor.parent(), server, *supervisor.children()]


@contextmanager
def tmux_alone(repo, names):
    """Nothing watches, so it reports no dialog."""
    socket = str(repo.home / "tmux")
    tmux = ["tmux", "-S", socket, "-f", CONFIG]
    subprocess.run(
        [*tmux, "new-session", "-ds", "all", "-x", "120", "-y", "40", "cat"], env=repo.env, check=True
    )
    try:
        for name in names:
            (folder := repo.home / name).mkdir()
            subprocess.run([*tmux, "new-window", "-dn", name, "-c", folder, *AGENT], env=repo.env, check=True)
        await_agents(repo, names)
        yield [tmux_server(socket, repo.env)]
    finally:
        subprocess.run([*tmux, "kill-server"], env=repo.env)


@contextmanager
def poller(repo, names):
    command = [sys.executable, "-c", POLLER, repo.home / "tmux", *names]
    with tmux_alone(repo, names) as server, psutil.Popen(command, env=repo.env) as process:
        try:
            yield [process, *server]
        finally:
            process.terminate()


def install_ccmanager(folder):
    """Its native program, or None if npm cannot provide it."""
    chip = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64"
    package = f"@kodaikabasawa/ccmanager-{sys.platform}-{chip}"
    command = ["npm", "install", "--ignore-scripts", "--prefix", folder, f"{package}@{CCMANAGER}"]
    try:
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return Path(folder, "node_modules", package, "bin", "ccmanager")


@contextmanager
def ccmanager(program, repo, names):
    """A dialog counts as reported when its status hook starts. Its terminal is not counted."""
    stamp = (
        "perl -MTime::HiRes=time -e 'print qq($ENV{CCMANAGER_WORKTREE_DIR} ), time, qq(\\n)' >> ~/reported"
    )
    preset = {
        "id": "1",
        "name": "Main",
        "command": AGENT[0],
        "args": AGENT[1:],
        "detectionStrategy": "claude",
    }
    config = {
        "commandPresets": {"presets": [preset], "defaultPresetId": "1"},
        "statusHooks": {"waiting_input": {"enabled": True, "command": stamp}},
    }
    repo.write("../.config/ccmanager/config.json", json.dumps(config))
    for name in names:
        repo.git("worktree", "add", "-qb", name, f"../{name}")
    with Terminal(repo.home, [program], cwd=repo.root, env=repo.env, size=(120, 40)) as terminal:
        terminal.shows("Controls:")
        (process,) = psutil.Process(int(terminal.tmux("display-message", "-p", "#{pane_pid}"))).children()
        try:
            for name in names:
                _open_session(terminal, name)
            await_agents(repo, names, 30)
            yield [process]
        finally:
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def _open_session(terminal, name):
    def press(keys, shown, hidden):
        """It drops keys for a moment after each change of view."""
        for _ in range(10):
            time.sleep(0.1)
            terminal.press(keys)
            with suppress(AssertionError):
                return terminal.shows(shown, without=hidden, seconds=3)
        raise AssertionError(f"ccmanager does not take {keys}:\n{terminal.screen()}")

    press("/", "Search:", None)
    press(name, f"Search: {name}", "(main)")
    press("Enter", f"0 ❯ {name}", "Search:")
    press("0", "", "Controls:")
    press("C-e", "(main)", None)
