"""A real terminal to run a program in: a pane of a private tmux server."""

import shlex
import subprocess

from .waiting import until

CONFIG = """
set -g status off
set -g prefix None
set -g escape-time 0
set -g remain-on-exit on
set -g default-terminal tmux-256color
"""


class Terminal:
    def __init__(self, folder, command, *, cwd, env, size=(140, 40)):
        self.socket = folder / "terminal"
        self.env = env | {"COLORTERM": "truecolor"}
        (folder / "terminal.conf").write_text(CONFIG)
        # The shell outlives the program, so that what it printed last stays on the screen.
        line = f'{shlex.join(map(str, command))}; echo "[exit $?]"; read ignored'
        start = ["new-session", "-d", "-x", size[0], "-y", size[1], "-c", cwd, "sh", "-c", line]
        self.tmux("-f", folder / "terminal.conf", *start)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", *map(str, [self.socket, *arguments])]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def screen(self, ansi=False):
        return self.tmux("capture-pane", "-p", *(["-e", "-N"] if ansi else []))

    def press(self, *keys):
        """Keys by tmux's names, such as `Enter` and `C-q`."""
        self.tmux("send-keys", "--", *keys)

    def type(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def shows(self, *texts, without=None, seconds=90):
        """Waits until the screen has all the texts, and returns it."""

        def showing():
            screen = self.screen()
            return all(text in screen for text in texts) and not (without and without in screen) and screen

        return until(showing, seconds, lambda: f"{texts} without {without!r} in:\n{self.screen()}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        self.socket.unlink(missing_ok=True)  # Or the next terminal may reach this server as it ends.
