"""An epic whose agents and gates all run on a rig, and what can be seen of it from the lab."""

import contextlib
import json
import os
import threading
import tomllib
from collections import Counter
from pathlib import Path

import psutil
import pytest

from tests.real_agents.programs import KEY
from tests.support.repo import BIN
from tests.support.terminal import Terminal
from tests.support.waiting import until

from .installs import run
from .lab import PROGRAMS

PATIENCE = 60
TOKEN = "shop-token-5f1c09aa77d3"
FAKE = 'use = "fake"\n[agents.fake]\nlike = "claude"\ncommand = ["fake-agent"]'
ON_A_HOST = "test -e /usr/local/bin/fake-agent"
# Files named so are for the test to see and to make. git ignores them.
WAIT = """
Path("waiting.sign").touch()
while not Path("go.sign").exists():
    agent.draw_box(f"✻ Thinking… ({time.monotonic():.0f}s)", footer="esc to interrupt")
    time.sleep(0.2)
"""
WORK = """
if os.environ["WAVEDECK_ROLE"] != "reviewer":
    seen = {"host": os.uname().nodename, "files": os.listdir(), "token": os.environ["SHOP_TOKEN"][::-1]}
    Path(f"{agent.ticket}.seen").write_text(json.dumps(seen | {"variables": list(os.environ)}))
agent.finish()
Path("finished.sign").touch()
"""
# Its first turn leaves a draft and no report. Only an agent that finds the draft can finish.
DRAFT_FIRST = f"""
if not Path("draft.txt").exists():
    Path("draft.txt").write_text(str(time.time()))
else:
    exec({WORK!r})
"""
NO_NUDGE = '[watch]\nnudge_after = "1h"\n'
SLOW_GATE = """import os, time
open("gating.sign", "w")
while not os.path.exists("go.sign"):
    time.sleep(0.1)
"""


def on(*rigs):
    return pytest.mark.parametrize("rig", rigs, indirect=True)


EVERY_RIG, WITH_CONTAINERS = on("ssh", "podman", "kubernetes"), on("podman", "kubernetes")


def processes(word):
    """Python programs on the hosts. The lab has its own process ids, so these are all the test's."""
    found = ((it, it.info["cmdline"] or [""]) for it in psutil.process_iter(["cmdline"]))
    return [it for it, words in found if words[0] == "python3" and word in map(os.path.basename, words)]


class Scene:
    def __init__(self, repo, rig):
        self.repo, self.rig = repo, rig
        path = f"{PROGRAMS}{os.pathsep}{repo.env['PATH']}"
        repo.env |= rig.env | {"PATH": path, "SHOP_TOKEN": TOKEN, "UNNAMED_TOKEN": "stays-at-home"}
        self.host_names = list(tomllib.loads(rig.settings)["hosts"])
        self.tickets, self.exposed, self._over = {}, set(), threading.Event()
        self._watcher = threading.Thread(target=self._watch_command_lines)
        self._watcher.start()

    def _watch_command_lines(self):
        while not self._over.wait(0.05):
            for file in Path("/proc").glob("[0-9]*/cmdline"):
                with contextlib.suppress(OSError):
                    self.look_for_secrets(file.read_text(errors="replace"))

    def look_for_secrets(self, text):
        if TOKEN in text or KEY in text:
            self.exposed.add(text)

    def epic(
        self, tickets, turns=(), *, agent=FAKE, template="chore", gate="true", more="", body=None, hosts=""
    ):
        repo, self.tickets = self.repo, tickets
        repo.write("tickets/E-1.md", "---\ntitle: The epic\nstatus: todo\ntype: epic\n---\n")
        repo.write(".gitignore", "*.sign\n")
        for ticket, blockers in tickets.items():
            repo.ticket(ticket, blockers, body=body and body(ticket))
            repo.write(f"home/turn-{ticket}", dict(turns).get(ticket, WORK))
        repo.write(
            ".wavedeck/config.toml",
            f'template = "{template}"\n[agent]\n{agent}\n[gates]\ncheck = {json.dumps([ON_A_HOST, gate])}\n'
            f'[sandbox]\nuse = true\nenv = ["SHOP_TOKEN"]\n[hosts.local]\nmax_agents = 0\n'
            f"{hosts or self.rig.settings}{more}",
        )
        repo.commit()

    def sign(self, name, ticket=None):
        """Waits until a process on a host has that file in its folder, and returns the folder."""

        def find():
            for process in processes("python3"):
                with contextlib.suppress(OSError):
                    folder = Path(f"/proc/{process.pid}/cwd")
                    if (folder / f"{name}.sign").exists() and ticket in (None, folder.readlink().name):
                        return folder
            return None

        return until(find, PATIENCE, lambda: f"{name} of {ticket}")

    def terminal(self, *words):
        return Terminal(self.repo.home, [BIN / "wavedeck", *words], cwd=self.repo.root, env=self.repo.env)

    def release(self, ticket=None, sign="waiting"):
        """As the folder's owner, since a container's file system has no id for our root."""
        owner = (folder := self.sign(sign, ticket)).stat()
        run("touch", "go.sign", cwd=folder, user=owner.st_uid, group=owner.st_gid)

    def kill_workers(self):
        workers = processes("wavedeck-worker")
        assert workers
        for worker in workers:
            worker.kill()

    def kill_supervisor(self):
        supervisor = psutil.Process(self.repo.status()["supervisor"]["pid"])
        supervisor.parent().kill()  # Or the keeper would start another.
        supervisor.kill()

    def await_event(self, type, **fields):
        def found():
            return [event for event in self.repo.events(type) if event.items() >= fields.items()]

        return until(found, PATIENCE, lambda: f"{type} {fields}")

    def fetched_draft(self):
        commit = until(lambda: self.repo.git("rev-list", "--all", "-1", "--", "draft.txt"), PATIENCE)
        return self.repo.git("show", f"{commit}:draft.txt")

    def seen(self, ticket):
        return json.loads(self.repo.git("show", f"main:{ticket}.seen"))

    def finish(self):
        """Sees the epic to its end. Each ticket must land once, and nothing stay behind."""
        repo = self.repo
        repo.wavedeck("run", "E-1", "--headless", "--yes", "--auto", timeout=3 * PATIENCE)
        assert Counter(event["ticket"] for event in repo.events("merged")) == dict.fromkeys(self.tickets, 1)
        checked = {event["commit"] for event in repo.events("gate") if event["passed"]}
        for ticket in self.tickets:
            (landing,) = repo.git("rev-list", "--first-parent", "main", "--", f"{ticket}.out").split()
            assert landing in checked
            assert repo.git("show", f"main:{ticket}.out") == "work"
        until(lambda: not self.rig.containers(), what=self.rig.containers)
        until(lambda: not processes("fake_agent.py"))
        assert not self.exposed
        assert "Traceback" not in repo.read(".git/wavedeck/supervisor.log")

    def close(self):
        self._over.set()
        self._watcher.join()
        self.rig.mend()
        if (self.repo.root / ".git/wavedeck").exists():  # pytest shows this only when a test has failed.
            print(self.repo.wavedeck("events").stdout, self.repo.read(".git/wavedeck/supervisor.log"))
        self.repo.close()
        for container in self.rig.containers():
            self.rig.delete(container)
