"""A scratch repository with a scratch HOME, driven through the installed `wavedeck`."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Client
from wavedeck.supervisor.service.project.paths import Project

from .waiting import until

BIN = Path(sys.executable).parent

# A one-process-a-step agent. A file `do-<ticket>` or `do-<ticket>-<step>` in HOME runs first, and may exit.
AGENT = """#!/bin/sh
report() { printf '%s\\n' "$1" > "$WAVEDECK_REPORT"; exit; }
echo "$WAVEDECK_TICKET $WAVEDECK_ROLE $WAVEDECK_STEP" >> "$HOME/steps"
turn=$(grep -cxF "$WAVEDECK_TICKET $WAVEDECK_ROLE $WAVEDECK_STEP" "$HOME/steps")
cp "$WAVEDECK_PROMPT_FILE" "$HOME/prompt-$WAVEDECK_TICKET-$WAVEDECK_STEP-$turn"
[ -e "$HOME/do-$WAVEDECK_TICKET-$WAVEDECK_STEP" ] && . "$HOME/do-$WAVEDECK_TICKET-$WAVEDECK_STEP"
[ "$WAVEDECK_ROLE" = reviewer ] && report '{"status":"done","outputs":{"verdict":"pass"}}'
[ "$WAVEDECK_STEP" = plan ] && report '{"status":"done","outputs":{"plan":"Write one file."}}'
[ -e "$HOME/do-$WAVEDECK_TICKET" ] && . "$HOME/do-$WAVEDECK_TICKET"
echo "$WAVEDECK_TICKET turn $turn" >> "$WAVEDECK_TICKET.out"
report '{"status":"done"}'
"""


class Repo:
    """Holds the epic E-1 once `epic` has been called."""

    def __init__(self, home):
        self.home = Path(home)
        self.root = self.home / "shop"
        self.root.mkdir(parents=True)
        self.env = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.write("../.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
        self.write("../agent", AGENT).chmod(0o755)
        self.write("notes.txt", "kept\n")
        self.git("init", "-qb", "main")
        self.commit()

    def epic(self, tickets, **settings):
        """Commits E-1, its tickets (a map of id to blockers) and the settings."""
        self.write("tickets/E-1.md", "---\ntitle: The epic\nstatus: todo\ntype: epic\n---\n")
        for ticket, blockers in tickets.items():
            self.ticket(ticket, blockers)
        self.settings(**settings)
        self.commit()
        return self

    def settings(self, gate="true", template="chore", top="", gates="", tail="", agent=None):
        check = f'{gate} && git rev-parse HEAD >> "$HOME/passed"'
        agent = agent or f'command = ["{self.home}/agent"]\ninteractive = false'
        self.write(
            ".wavedeck/config.toml",
            (f'template = "{template}"\n' if template else "")
            + f'{top}\n[agent]\nuse = "script"\n[agents.script]\n{agent}\n'
            + f"[gates]\ncheck = [{json.dumps(check)}]\n{gates}\n{tail}\n",
        )

    def ticket(self, ticket, blockers=(), status="todo", epic="E-1", extra="", body=None):
        parent = f"epic: {epic}\n" if epic else ""
        self.write(
            f"tickets/{ticket}.md",
            f"---\ntitle: Part {ticket}\nstatus: {status}\n{parent}blocked_by: [{', '.join(blockers)}]\n"
            f"{extra}\n---\n{body or f'Write the file {ticket}.out.'}\n",
        )

    def script(self, name, text):
        """Sets what the agent does first for `<ticket>` or `<ticket>-<step>`."""
        self.write(f"../do-{name}", text + "\n")

    def hold(self, name):
        """Makes the agent wait until `release`."""
        self.script(name, f'while [ ! -e "$HOME/go-{name}" ]; do sleep 0.05; done')

    def release(self, name):
        self.write(f"../go-{name}", "")

    def write(self, name, text):
        path = Path(os.path.normpath(self.root / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def read(self, name):
        path = self.root / name
        return path.read_text() if path.exists() else ""

    def git(self, *args, cwd="."):
        done = subprocess.run(
            ["git", *args], cwd=self.root / cwd, env=self.env, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="Set up"):
        self.git("add", "-A")
        self.git("commit", "-qm", message)
        self.start = self.git("rev-parse", "HEAD")

    def wavedeck(self, *args, expect=0, input="", cwd=".", timeout=180):
        done = subprocess.run(
            [BIN / "wavedeck", *args],
            cwd=self.root / cwd,
            env=self.env,
            text=True,
            input=input,
            capture_output=True,
            timeout=timeout,
        )
        log = self.read(".git/wavedeck/supervisor.log")
        assert expect in (None, done.returncode), (
            f"{args}: {done.returncode}\n{done.stdout}{done.stderr}{log}"
        )
        return done

    def run(self, *flags, expect=0):
        return self.wavedeck("run", "E-1", "--headless", "--yes", *flags, expect=expect)

    def detach(self, *flags):
        return self.wavedeck("run", "E-1", "--detach", "--yes", *flags)

    def _ask(self, question):
        """A running supervisor's answer, or else None. Tests poll, and a command for each poll is dear."""

        def no_supervisor(*_):
            raise Refusal("")

        with suppress(Refusal, OSError):
            (client := Client(Project.find(self.root), no_supervisor)).read_only = True
            return question(client)

    def status(self):
        asked = self._ask(lambda client: client.status("E-1"))
        return asked or json.loads(self.wavedeck("status", "E-1", "--json", expect=None).stdout)

    def row(self, ticket):
        return next(row for row in self.status()["tickets"] if row["id"] == ticket)

    def phases(self):
        return {row["id"]: row["phase"] for row in self.status()["tickets"]}

    def await_phase(self, ticket, phase):
        until(lambda: self.phases().get(ticket) == phase, what=lambda: f"{ticket} {phase}: {self.events()}")

    def events(self, type=None):
        asked = self._ask(lambda client: list(client.all_events(0)))
        events = asked or map(json.loads, self.wavedeck("events", "--json").stdout.splitlines())
        return [event for event in events if type in (None, event["type"])]

    def steps(self):
        return self.read("../steps").splitlines()

    def landed(self):
        """The tickets whose work is on main. Fails if main ever advanced by unchecked code."""
        for commit in self.git("rev-list", "--first-parent", f"{self.start}..main").split():
            files = self.git("diff", "--name-only", f"{commit}^", commit).splitlines()
            checked = commit in self.read("../passed")
            assert checked or all(name.startswith("tickets/") for name in files), f"{commit} landed unchecked"
        names = self.git("ls-tree", "--name-only", "main").splitlines()
        return {name.removesuffix(".out") for name in names if name.endswith(".out")}

    def close(self):
        if (self.root / ".git/wavedeck").exists():
            self.wavedeck("down", expect=None)
