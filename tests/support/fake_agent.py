"""An interactive agent for tests. It draws a screen, takes keys and calls hooks as Claude Code does.

At its start it runs the Python in `$HOME/boot-<ticket>`, and for each message that in `$HOME/turn-<ticket>`,
with itself as `agent`. Without the latter it changes a file and reports. All that happens to it is appended
to `$HOME/log-<ticket>`.
"""

import itertools
import json
import os
import sys
import time
import tty
from pathlib import Path

RULE = "─" * 78
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
NAMES = {b"\r": "Enter", b"\x1b": "Escape", b"\x1b[A": "Up", b"\x1b[B": "Down"}
PERMISSION = ("Yes", "Yes, and don't ask again for this command", "No")
SETTINGS = f'like = "claude"\ncommand = {json.dumps([sys.executable, "-IS", __file__])}'


def logged(home, ticket, kind):
    """For tests: what the agent has logged of one kind."""
    path = Path(home, f"log-{ticket}")
    entries = map(json.loads, path.read_text().split("\n")[:-1] if path.exists() else [])
    return [value for name, value in entries if name == kind]


class Agent:
    def __init__(self, arguments):
        self.home, self.ticket = Path(os.environ["HOME"]), os.environ["WAVEDECK_TICKET"]
        options = dict(itertools.pairwise(arguments))
        self.resumed = "--resume" in options
        self.session = options.get("--resume") or options.get("--session-id")
        self.message = options.get("--")
        self.transcript, self.draft, self.unread = [], "", b""
        self.hooks = True
        self.deaf_to = 0  # How many of the next Enters it drops.
        self.log("start", {"arguments": arguments, "env": dict(os.environ), "pid": os.getpid()})
        self.starts = len(logged(self.home, self.ticket, "start"))
        self.turns = 0

    def log(self, kind, value):
        with open(self.home / f"log-{self.ticket}", "a") as file:
            file.write(json.dumps([kind, value]) + "\n")

    def hook(self, name, **fields):
        if self.hooks:
            with open(os.environ["WAVEDECK_HOOKS"], "a") as file:
                file.write(json.dumps({"hook_event_name": name, "session_id": self.session, **fields}) + "\n")

    def draw(self, *lines):
        rows = [row for line in (*self.transcript[-8:], *lines) for row in line.split("\n")]
        os.write(1, ("\x1b[H" + "\x1b[K\r\n".join(rows) + "\x1b[J").encode())

    def draw_box(self, *above, footer="? for shortcuts"):
        long = "\n" in self.draft or len(self.draft) > 70
        self.draw(*above, "", RULE, f"❯ {'[Pasted text #1]' if long else self.draft}", RULE, f"  {footer}")

    def say(self, text):
        self.transcript.append(f"● {text}\n")

    def key(self):
        """A key's name or character, or the text of a paste."""
        while not self.unread or (self.unread.startswith(PASTE_START) and PASTE_END not in self.unread):
            self.unread += os.read(0, 1 << 16) or sys.exit()
        if self.unread.startswith(PASTE_START):
            text, _, self.unread = self.unread[len(PASTE_START) :].partition(PASTE_END)
            self.log("paste", text := text.decode().replace("\r", "\n"))
            return text
        size = 3 if self.unread.startswith(b"\x1b[") else 1
        key, self.unread = self.unread[:size], self.unread[size:]
        self.log("key", name := NAMES.get(key, key.decode(errors="replace")))
        return name

    def listen(self):
        while True:
            self.draw_box()
            key = self.key()
            if key != "Enter":
                self.draft = "" if key == "\x15" else self.draft + key
            elif self.deaf_to:
                self.deaf_to -= 1
            elif self.draft:
                message, self.draft = self.draft, ""
                return message

    def spin(self, until=None):
        """Animates until the file of that name is in HOME."""
        began = time.monotonic()
        while not (until and (self.home / until).exists()):
            spent = time.monotonic() - began
            self.draw_box(
                f"{'✢✳✶✻✽'[int(spent * 10) % 5]} Thinking… ({spent:.0f}s)", footer="esc to interrupt"
            )
            time.sleep(0.1)

    def freeze(self, until=None):
        self.draw_box("✻ Thinking… (0s)", footer="esc to interrupt")
        self.wait(until)

    def wait(self, until):
        while not (until and (self.home / until).exists()):
            time.sleep(0.03)

    def show_menu(self, text, options, pointer=0, numbered=True):
        rows = [
            f" {'❯' if place == pointer else ' '} {f'{place + 1}. ' if numbered else ''}{option}"
            for place, option in enumerate(options)
        ]
        self.draw(RULE, text, *rows, "", " enter to confirm · esc to cancel")

    def menu(self, text, options, pointer=0, numbered=True):
        """The option that was chosen, or None."""
        while True:
            self.show_menu(text, options, pointer, numbered)
            key = self.key()
            if key in ("Up", "Down"):
                pointer = (pointer + (1 if key == "Down" else -1)) % len(options)
            elif key in ("Enter", "Escape") or (numbered and key.isdigit()):
                chosen = None if key == "Escape" else options[pointer if key == "Enter" else int(key) - 1]
                self.log("chose", chosen)
                self.say(f"Chose {chosen}")
                return chosen

    def permission(self, command):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        self.hook("PreToolUse", **call)
        self.hook("PermissionRequest", **call)
        chosen = self.menu(f" Bash command\n {command}\n\n Do you want to proceed?", PERMISSION)
        if allowed := chosen in PERMISSION[:2]:
            self.hook("PostToolUse", **call)
        return allowed

    def report(self, status="done", **fields):
        Path(os.environ["WAVEDECK_REPORT"]).write_text(json.dumps({"status": status, **fields}))

    def finish(self):
        if os.environ["WAVEDECK_ROLE"] == "reviewer":
            return self.report(outputs={"verdict": "pass"})
        with open(f"{self.ticket}.out", "a") as file:
            file.write("work\n")
        return self.report()

    def play(self, name, otherwise=""):
        script = self.home / f"{name}-{self.ticket}"
        exec(script.read_text() if script.exists() else otherwise, {**globals(), "agent": self})

    def run(self):
        tty.setraw(0)
        os.write(1, b"\x1b[?2004h\x1b[?25l")
        self.play("boot")
        self.hook("SessionStart")
        while True:
            self.message = self.message or self.listen()
            self.turns += 1
            self.log("message", self.message)
            self.hook("UserPromptSubmit")
            self.transcript.append(f"❯ {self.message.splitlines()[0][:80]}\n")
            self.play("turn", "agent.finish()")
            self.hook("Stop")
            self.message = None


if __name__ == "__main__":
    Agent(sys.argv[1:]).run()
