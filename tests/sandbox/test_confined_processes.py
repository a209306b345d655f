"""Programs, shells and panes behave in a sandbox as they do outside one."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support.waiting import eventually, until
from wavedeck.supervisor.system import shell as shell_module
from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.sandbox.confined import PYTHON
from wavedeck.supervisor.system.tmux import panes
from wavedeck.supervisor.system.tmux.private_server import TmuxServer

from .box import ENV

WAIT = "sleep 600 & touch ready; while :; do wait; done"
DAEMON = "setsid env -i sleep 600 >/dev/null 2>&1 & "
either = pytest.mark.parametrize("online", [False, True])


def inside(box):
    """The processes that work in the folder."""
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if p.info["cwd"] == str(box.work) and p.info["status"] != psutil.STATUS_ZOMBIE]


async def ready(box):
    await eventually((box.work / "ready").exists)


@either
def test_a_program_gets_its_input_folder_and_only_the_described_environment(box, online):
    leaks = 'cat /proc/*/environ /proc/*/cmdline | grep -c "hu[s]h"; ls /proc/$$/fd'
    script = f'cat; pwd; echo "$KEPT"; {leaks}; exit 7'
    outcome = box.sh(script, env={"TOKEN": "hush", "KEPT": "a b\n--c"}, input=b"in\n", online=online)
    assert (outcome.status, outcome.text) == (7, f"in\n{box.work}\na b\n--c\n0\n0\n1\n2")
    assert box.sh("kill -KILL $$", online=online).status == -signal.SIGKILL
    masks = box.sh("grep -E 'SigIgn|SigBlk|CapEff' /proc/self/status | cut -f2", online=online).text.split()
    blocked, ignored, capabilities = (int(mask, 16) for mask in masks)
    # make leaves glibc's own two signals ignored, and no program can change that.
    assert (blocked, ignored & ~(0b11 << 31), capabilities) == (0, 0, 0)


@either
def test_a_process_outside_cannot_be_signalled(box, online):
    with subprocess.Popen(["cat"], stdin=-1) as outsider:
        assert box.sh(f"kill {outsider.pid}", online=online).status and outsider.poll() is None
        assert not box.sh(f"kill {outsider.pid}", confined=False).status and outsider.wait()


@either
def test_a_late_program_may_clean_up_and_nothing_is_left(box, online):
    assert not box.sh(DAEMON, online=online).status
    outcome = box.sh(f"trap 'sleep 0.1; touch clean; exit' TERM; {DAEMON} {WAIT}", timeout=1, online=online)
    assert outcome.exceeded == "time" and (box.work / "clean").exists()
    until(lambda: not inside(box))


@either
def test_a_program_finishes_though_its_caller_is_killed(box, online):
    script = "touch ready; until [ -e go ]; do sleep 0.02; done; echo said; touch done"
    if not (caller := os.fork()):
        try:
            box.sh(script, online=online)
        finally:
            os._exit(0)
    until((box.work / "ready").exists)
    os.kill(caller, signal.SIGKILL)
    os.waitpid(caller, 0)
    (box.work / "go").touch()
    until(lambda: (box.work / "done").exists() and not inside(box))


async def test_a_shells_commands_share_one_sandbox_with_its_own_ports(box, scratch):
    serve = "import socket,time; s = socket.create_server(('', 8000)); open('ready', 'w'); time.sleep(600)"
    call = f"{PYTHON} -ISc \"import socket; socket.create_connection(('127.0.0.1', 8000))\""
    async with box.executor.shell(box.work, ENV, 30) as shell, box.executor.shell(box.work, ENV, 30) as other:
        assert not await shell.first_failure([f'{PYTHON} -ISc "{serve}" &'])
        await ready(box)
        assert await shell.first_failure(["trap 'kill 0' EXIT"]) and shell.tail == "[exit status -15]"
        assert not await shell.first_failure(["kill -TERM 1; kill -INT 1; kill -KILL 1", call])
        assert await other.first_failure([call])
        assert not await shell.first_failure(
            ["mkdir .venv; touch .venv/pyvenv.cfg", "echo $VIRTUAL_ENV $PATH"]
        )
        assert shell.tail == f"{box.work}/.venv {box.work}/.venv/bin:{ENV['PATH']}"
        daemon = f"rm ready; setsid sh -c \"trap 'touch clean; exit' TERM; {WAIT}\" &"
        assert not await shell.first_failure([daemon])
        await ready(box)
    assert not inside(box) and (box.work / "clean").exists() and not list(scratch.glob("shell-*"))


async def test_a_shell_bounds_time_and_output_and_goes_on(box, monkeypatch):
    monkeypatch.setattr(shell_module, "MAX_OUTPUT", 1 << 20)
    async with box.executor.shell(box.work, ENV, 0.001) as shell:
        assert await shell.first_failure([WAIT]) and "gates.timeout" in shell.tail
    async with box.executor.shell(box.work, ENV, 30) as shell:
        assert await shell.first_failure([DAEMON + "yes"]) and "1 MiB of output" in shell.tail
        await eventually(lambda: not inside(box))
        monkeypatch.undo()
        assert not await shell.first_failure(["true"])


async def test_a_sandbox_that_cannot_start_fails_the_command_with_the_reason(box):
    box.mounts.clear()
    async with box.executor.shell(box.work, ENV, 30) as shell:
        assert await shell.first_failure(["true"]) and str(box.work) in shell.tail


async def test_the_next_supervisor_ends_an_orphaned_shell(box, scratch):
    async with box.executor.shell(box.work, ENV, 30) as shell:
        running = asyncio.create_task(shell.first_failure([DAEMON + WAIT]))
        await ready(box)
        await LocalExecutor(str(scratch), scratch).end_orphans()
        assert not inside(box) and await running


class Terminal:
    def __init__(self, box, server):
        self.box, self.server = box, server

    async def start(self, script, **env):
        argv, env = self.box.executor.command(["sh", "-c", script], self.box.work, ENV | env)
        self.pane = await panes.create(self.server, argv, self.box.work, env, panes.Tags(1))
        return self.pane

    async def press(self, *keys):
        await self.server.run(*panes.press(self.pane, *keys))

    async def status(self):
        async with asyncio.timeout(30):
            while (status := (await panes.list_panes(self.server))[0][1].exit_status) is None:
                await asyncio.sleep(0.02)
        return status


@pytest.fixture
async def terminal(box, scratch):
    server = TmuxServer(scratch / "tmux", lambda pane, data: None)
    server.env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "OF_THE_SERVER": "hush"}
    yield Terminal(box, server)
    await server.kill()


async def test_a_pane_has_its_terminal_with_keys_and_resizing(box, terminal):
    traps = "trap 'echo int >> log' INT; trap 'stty size < /dev/tty >> log; go=1' WINCH"
    raw = "stty raw; echo raw >> log; head -c1 | od -An -tx1 >> log; exit 7"
    script = f'env > env; {traps}; sleep 600 & touch ready; until [ "$go" ]; do wait; done; {raw}'
    pane = await terminal.start(script, TOKEN="hush", KEPT="visible", TERM="callers")
    await ready(box)
    assert "hush" not in box.read("env") and "TMUX" not in box.read("env") and "visible" in box.read("env")
    assert "TERM=" in box.read("env") and "callers" not in box.read("env")
    assert "visible" not in str([p.cmdline() for p in (psutil.Process(pane.pid), *inside(box))])
    await terminal.press("C-z")
    await terminal.press("C-c")
    await eventually(lambda: box.read("log") == "int\n")
    await terminal.server.run(("resize-window", "-t", pane.id, "-x", "91", "-y", "33"))
    await eventually(lambda: "raw" in box.read("log"))
    await terminal.press("C-c")
    assert await terminal.status() == 7 and box.read("log").split() == ["int", "33", "91", "raw", "03"]


async def test_it_is_known_from_outside_whether_a_pane_waits_for_typing(box, terminal):
    pane = await terminal.start("head -1 /dev/tty </dev/null; sleep 600")
    for waits in (True, False):
        async with asyncio.timeout(30):
            while await box.local.awaits_input(pane.pid) is not waits:
                await asyncio.sleep(0.05)
        await terminal.press("Enter")


@pytest.mark.parametrize(("script", "status"), [("kill -KILL $$", 137), (DAEMON + "exit 3", 3)])
async def test_a_pane_gives_its_programs_status(box, terminal, script, status):
    await terminal.start(script)
    assert await terminal.status() == status and not inside(box)


async def test_an_ended_agent_is_asked_once_and_has_its_time_even_behind_a_launcher(box, terminal):
    agent = f"trap 'echo asked >> log; sleep 0.2; echo saved >> log; exit' TERM; {WAIT}"
    pane, exited = await terminal.start(f'sh -c "{agent}"; :'), asyncio.Event()
    await ready(box)
    box.local.on_exit(pane.pid, exited.set)
    await box.local.end([pane.pid], [])
    assert box.read("log") == "asked\nsaved\n" and not inside(box)
    assert await terminal.status() == 143 and exited.is_set()


@pytest.mark.parametrize("victim", ["pane", "process", "server"])
async def test_a_killed_pane_or_server_leaves_nothing(box, terminal, victim):
    pane = await terminal.start(f"trap 'touch hung-up; exit' HUP; {DAEMON} {WAIT}")
    await ready(box)
    warden = psutil.Process(pane.pid)
    if victim == "pane":
        await panes.remove(terminal.server, pane)
    else:
        (warden if victim == "process" else warden.parent()).kill()
    await eventually(lambda: not inside(box))
    await eventually(lambda: not warden.is_running() or warden.status() == psutil.STATUS_ZOMBIE)
    assert (box.work / "hung-up").exists() or victim == "process"


async def test_a_pane_is_measured_as_its_agent(box, terminal):
    pane = await terminal.start("exec 5> held; sleep 600 & touch ready; read _; kill $!; wait; exec sh -i")
    await ready(box)
    (tool,) = await eventually(lambda: [p for p in inside(box) if p.name() == "sleep"])
    await eventually(lambda: len(tool.parent().children()) == 1)
    usage = await box.local.usage(pane.pid)
    assert list(usage) == [pane.pid, tool.pid] and usage[tool.pid].parent == pane.pid
    assert await box.local.has_open(pane.pid, box.work / "held")
    assert not await box.local.has_open(pane.pid, box.work / "ready")
    assert not await box.local.shell_waits(pane.pid)
    await terminal.press("Enter")
    async with asyncio.timeout(30):
        while not await box.local.shell_waits(pane.pid):
            await asyncio.sleep(0.02)


def test_a_terminal_that_was_lent_is_given_back(box):
    argv, env = box.executor.command(["true"], box.work, ENV)
    lend = "import os,subprocess,sys; os.login_tty(os.open(sys.argv[1], 2)); subprocess.run(sys.argv[2:])"
    near, far = os.openpty()
    check = [sys.executable, "-ISc", f"{lend}; sys.exit(os.tcgetpgrp(0) != os.getpid())", os.ttyname(far)]
    status = subprocess.run([*check, *argv], env=env).returncode
    os.close(near)
    os.close(far)
    assert status == 0
