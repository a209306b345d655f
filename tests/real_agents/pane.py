"""One real agent in a pane of a private tmux server, launched and worked through its profile alone."""

import subprocess
import time

from tests.support.waiting import until
from wavedeck.supervisor.agents.command_line import HOOKS_FILE, MESSAGE_FILE, message_for, plan_launch
from wavedeck.supervisor.agents.hooks import HookLog
from wavedeck.supervisor.agents.screen.keystrokes import keys_for
from wavedeck.supervisor.agents.screen.reading import read_screen
from wavedeck.supervisor.agents.states import Screen
from wavedeck.supervisor.folders import EXCHANGE
from wavedeck.supervisor.service.runners.profile_fit import for_release

# The programs drop a key that comes in the same instant as a paste or a new dialog.
KEY_GAP = 0.8


class Pane:
    def __init__(self, profile, repo):
        self.profile, self.repo = profile, repo
        self.folder = repo.root / ".worktrees/T-1"
        self.exchange = self.folder / EXCHANGE
        repo.write(".git/info/exclude", f".worktrees/\n{EXCHANGE}/\n")
        repo.git("worktree", "add", "-qb", "t-1", str(self.folder))
        self.exchange.mkdir()
        repo.write(
            "../tmux.conf",
            "set -g remain-on-exit on\nset -g status off\nset -g default-terminal tmux-256color\n",
        )

    def tmux(self, *words, input=None):
        server = ["tmux", "-u", "-S", self.repo.home / "tmux", "-f", self.repo.home / "tmux.conf"]
        return subprocess.run(
            [*server, *words], env=self.repo.env, text=True, input=input, capture_output=True
        ).stdout

    def launch(self, prompt, role="ticket", conversation=None, allowed=(), model=None):
        plan = plan_launch(
            for_release(self.profile, self.profile.program, self.repo.env),
            role=role,
            exchange=self.exchange,
            folder=self.folder,
            git_dir=self.repo.root / ".git",
            prompt=prompt,
            conversation=conversation,
            allowed=allowed,
            wavedeck="wavedeck",
            model=model,
        )
        for path, text in plan.files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        variables = [f"{name}={value}" for name, value in plan.env.items()]
        self.tmux("new-session", "-d", "-x120", "-y40", "-c", self.folder, "env", *variables, *plan.argv)
        if plan.paste:
            self.shows("idle")
            self.paste(plan.paste)
        return plan

    def screen(self, colours=False):
        title, column, row, visible = self.tmux(
            "display", "-p", "#{pane_title}\t#{cursor_x}\t#{cursor_y}\t#{cursor_flag}"
        ).split("\t")
        text = self.tmux("capture-pane", "-pe" if colours else "-p")
        return Screen(text, title, (int(column), int(row)), bool(int(visible)))

    def read(self):
        return read_screen(self.profile, self.screen())

    def shows(self, state):
        return until(lambda: (seen := self.read()).state == state and seen, 90, lambda: self.screen().text)

    def hooks(self):
        log, path = HookLog(), self.exchange / HOOKS_FILE
        log.feed(path.read_bytes() if path.exists() else b"")
        return log

    def paste(self, text, enter=True):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", "-pd")
        time.sleep(KEY_GAP)
        if enter:
            self.tmux("send-keys", "Enter")

    def send(self, text):
        (self.exchange / MESSAGE_FILE).write_text(text)
        self.paste(message_for(self.profile, text, self.exchange / MESSAGE_FILE))

    def decide(self, choice, text=""):
        time.sleep(KEY_GAP)
        reading = self.read()
        keys = keys_for(self.profile, reading, choice, text)
        for key in keys.press:
            self.tmux("send-keys", key)
            time.sleep(KEY_GAP / 4)
        if keys.text:
            self.paste(keys.text, enter=False)
        for key in keys.then:
            self.tmux("send-keys", key)
        until(lambda: self.read().dialog != reading.dialog, 20, lambda: self.screen().text)

    def close(self):
        self.tmux("kill-server")
