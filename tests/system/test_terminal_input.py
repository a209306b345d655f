import os
import pty
import select
import shutil
import signal
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.support.waiting import until
from wavedeck.supervisor.system import terminal_input
from wavedeck.supervisor.system.terminal_input import awaits_input

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")


def python(code):
    imports = "import os, select, socket, threading, time, tty; say = lambda: os.write(1, b'ready:')"
    return [sys.executable, "-ISc", f"{imports}\n{code}"]


def shell(code):
    return ["sh", "-c", f"printf ready:; {code}"]


# What each comes to, and what it does where a process's system call may not be seen.
PROGRAMS = {
    "read": (shell("read answer"), True, True),
    "a tool, from /dev/tty": (shell("head -1 /dev/tty </dev/null; exit"), True, True),
    "readline": (["bash", "-c", "read -ep ready: answer"], True, True),
    "select": (python("say(); select.select([0], [], [])"), True, None),
    "poll": (python("p = select.poll(); p.register(0, select.POLLIN); say(); p.poll()"), True, None),
    "an event loop with nothing else to wait for": (
        python(
            "tty.setraw(0); p = select.epoll(); p.register(0, 1); p.register(os.pipe()[0]); say(); p.poll()"
        ),
        True,
        True,
    ),
    "sleep": (shell("sleep 600; exit"), False, False),
    "a pipe": (shell("sleep 600 | cat"), False, False),
    "a server's answer": (
        python("a, b = socket.socketpair(); a.settimeout(600); say(); a.recv(1)"),
        False,
        None,
    ),
    "keys and a server's answer": (
        python("a, b = socket.socketpair(); tty.setraw(0); say(); select.select([0, a], [], [])"),
        None,
        None,
    ),
    "keys until a timer ends": (python("say(); select.select([0], [], [], 600)"), None, None),
    "keys in a second thread": (
        python("threading.Thread(target=os.read, args=(0, 1)).start(); say(); time.sleep(600)"),
        None,
        None,
    ),
    "a raw terminal, between two looks at it": (python("tty.setraw(0); say(); time.sleep(600)"), None, None),
}


@contextmanager
def on_a_terminal(argv):
    ours, theirs = pty.openpty()
    opened = [(os.POSIX_SPAWN_OPEN, 0, os.ttyname(theirs), os.O_RDWR, 0)]
    copied = [(os.POSIX_SPAWN_DUP2, 0, number) for number in (1, 2)]
    pid = os.posix_spawn(
        shutil.which(argv[0]), argv, {"PATH": os.defpath}, file_actions=opened + copied, setsid=True
    )
    try:
        shown = b""
        while b"ready:" not in shown:
            assert select.select([ours], [], [], 60)[0]
            shown += os.read(ours, 999)
        yield pid, ours
    finally:
        os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(ours)
        os.close(theirs)


def at_rest(pid):
    """Its verdict, once nothing under it is on its way anywhere."""

    def sleepers():
        members = [(top := psutil.Process(pid)), *top.children(recursive=True)]
        asleep = all(each.status() == "sleeping" for each in members)
        return asleep and [(each.pid, each.num_ctx_switches()) for each in members]

    def verdict():
        before, found = sleepers(), awaits_input(pid)
        return before and before == sleepers() and [found]

    return until(verdict)[0]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_known_by_what_it_waits_for(name, monkeypatch):
    argv, verdict, without_calls = PROGRAMS[name]
    with on_a_terminal(argv) as (pid, _):
        assert at_rest(pid) is verdict
        monkeypatch.setattr(terminal_input, "CALLS", {})
        assert at_rest(pid) is without_calls


def test_asking_takes_nothing_that_was_typed():
    code = "from signal import *; pthread_sigmask(0, [10]); say(); sigwait([10]); print(input().upper())"
    with on_a_terminal(python(f"{code}; time.sleep(600)")) as (pid, keys):
        os.write(keys, b"typed ahead\n")
        assert at_rest(pid) is False
        os.kill(pid, 10)
        shown = []
        until(lambda: shown.append(os.read(keys, 999)) or b"TYPED AHEAD" in b"".join(shown))


def test_a_poll_that_was_stopped_and_continued_is_not_taken_for_a_sleep():
    with on_a_terminal(PROGRAMS["poll"][0]) as (pid, _):
        assert at_rest(pid) is True
        os.kill(pid, signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)
        os.kill(pid, signal.SIGCONT)
        assert at_rest(pid) is not False


def test_nothing_is_known_of_a_process_that_has_gone():
    with on_a_terminal(shell("read answer")) as (pid, _):
        pass
    assert awaits_input(pid) is None
