"""Runs `wavedeck` on a pseudo-terminal of its own."""

import os
import pty
import select
import subprocess
import termios

from tests.support.repo import BIN
from tests.support.waiting import until
from wavedeck.tui.text import DROPPED


class Terminal:
    def __init__(self, repo, *args, columns=100):
        self.master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (40, columns))
        self.process = subprocess.Popen(
            [BIN / "wavedeck", *args], cwd=repo.root, env=repo.env, preexec_fn=lambda: os.login_tty(slave)
        )
        os.close(slave)
        self._received = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def raw(self):
        while self.master is not None and select.select([self.master], [], [], 0)[0]:
            try:
                chunk = os.read(self.master, 1 << 16)
            except OSError:
                break
            if not chunk:
                break
            self._received += chunk
        return self._received.decode(errors="replace")

    @property
    def text(self):
        return DROPPED.sub("", self.raw)

    def expect(self, words):
        until(lambda: words in self.text, what=lambda: f"{words!r} in:\n{self.text}")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            self.master = None

    def exit_code(self):
        until(lambda: (self.raw, self.process.poll())[1] is not None, what=lambda: f"an exit:\n{self.text}")
        return self.process.returncode
