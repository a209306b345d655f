"""A client that serves whatever status a test sets, and keeps the orders that it is given."""

import queue
import time

from wavedeck.supervisor.errors import Refusal
from wavedeck.supervisor.service.api.client import Disconnected
from wavedeck.supervisor.service.api.views import NOTHING_TOLD, StatusUpdate
from wavedeck.supervisor.service.project.paths import Project

DIFF = '''diff --git a/shop/cart.py b/shop/cart.py
index 1111111..2222222 100644
--- a/shop/cart.py
+++ b/shop/cart.py
@@ -10,3 +10,4 @@ class Cart:
     def total(self):
-        return 0
+        """The sum of the lines, in cents."""
+        return sum(line.price * line.count for line in self.lines)
\x20
diff --git a/tests/test_cart.py b/tests/test_cart.py
new file mode 100644
--- /dev/null
+++ b/tests/test_cart.py
@@ -0,0 +1,60 @@
''' + "".join(f"+assert total({number}) == {number * 100}\n" for number in range(60))
CAN = {
    "dialog": ["approve", "reject", "answer", "restart", "stop", "send"],
    "question": ["answer", "reject", "stop", "send"],
    "plan": ["approve", "reject", "stop", "send"],
    "merge": ["merge", "reject", "stop"],
    "blocked": ["retry", "reject", "send"],
}


def ticket(name, title=None, phase="todo", **fields):
    return {
        "id": name, "title": title or f"Part {name}", "status": "todo", "blocked_by": [], "wave": 1,
        "template": "feature", "phase": phase, "reason": None, "step": None, "moment": None, "agent": None,
        "needs": None, "branch": None, "worktree": None, "commit": None, "pr": None, "flaky": False,
        "confined": None, "host": None, "priority": "medium", "author": "claude", "model": None,
        "usage": NOTHING_TOLD, "budget": None,
        "can": ["queue"] if phase == "todo" else [], "token": f"{name}-first",
    } | fields  # fmt: skip


def agent(state="working", kind=None):
    since = time.time() - 130
    return {"name": "claude", "role": "ticket", "state": state, "kind": kind, "since": since, "pane": "%1"}


def working(name, title=None, **fields):
    usual = {
        "step": "implement",
        "agent": agent(),
        "branch": name.lower(),
        "can": ["restart", "stop", "send"],
    }
    return ticket(name, title, "running", **usual | fields)


def needy(name, kind, reason, detail="", holds_up=0, title=None, options=(), **fields):
    need = {
        "kind": kind, "reason": reason, "command": f"wavedeck approve {name}", "detail": detail,
        "options": list(options), "since": time.time() - 250, "holds_up": holds_up,
        "code": kind, "lead": reason.removesuffix(detail).removesuffix(": "), "verb": CAN[kind][0],
    }  # fmt: skip
    phase = {"merge": "ready", "blocked": "blocked"}.get(kind, "waiting")
    usual = {"needs": need, "can": CAN[kind], "branch": name.lower(), "step": "implement"}
    if kind == "dialog":
        usual["agent"] = agent("prompt", "permission")
    return ticket(name, title, phase, **usual | fields)


def shop():
    """An epic with a ticket in each kind of state."""
    merging = {"name": "Merging", "steps": ["test the branch", "review the diff", "merge or send back"]}
    return [
        ticket("T-1", "Model the catalogue", "merged", commit="1a2b3c4d5e"),
        working("T-2", "Search by name and tag", flaky=True, moment=merging | {"current": 1}),
        needy("T-3", "dialog", "claude asks permission: npm install left-pad", "npm install left-pad", 3,
              "Pad the receipt", ["Yes", "No"]),
        needy("T-4", "merge", "Ready to merge", "", 1, "Add up the cart", commit="abcdef0123", wave=2),
        needy("T-5", "plan", "Its plan waits for approval", "1. Add `tax.py`\n2. Round half up", 2,
              "Charge tax by region", wave=2),
        needy("T-6", "blocked", "The checks failed 5 times", "Error: 3 != 4", 0, "Ship abroad", wave=2),
        needy("T-7", "question", "Which currency?", "Which currency?", 0, "Show prices", wave=2),
        ticket("T-8", "Send the receipt", "ready", commit="5566778899", wave=3, can=["stop"]),
        ticket("T-9", "Check out", blocked_by=["T-3", "T-4"], wave=3),
        ticket("T-10", "Gift cards", blocked_by=["OPS-7"], wave=None),
        ticket("T-11", "Wish lists", "backlog", wave=None),
    ]  # fmt: skip


def status(tickets, state="moving", **fields):
    names = [each["id"] for each in tickets]
    run = {
        "state": state, "auto": False, "started": time.time() - 900, "seconds_left": 480,
        "ended": time.time() if state in ("finished", "failed") else None,
        "spent": {"agents": 600, "gates": 90, "person": 300}, "confined": None,
        "usage": NOTHING_TOLD, "budget": None,
    }  # fmt: skip
    return {
        "epic": "E-1", "title": "Open the shop", "tickets": tickets, "waves": [], "next": [], "backlog": [],
        "held": [{"id": "T-10", "blockers": ["OPS-7"]}] if "T-10" in names else [],
        "errors": [], "warnings": [], "critical_path": [], "complete": False, "run": run if state else None,
        "paused": False, "merge_queue": ["T-8"] if "T-8" in names else [], "supervisor": {"pid": 1},
        "tmux": None, "seq": 1, "allowances": [], "hosts": [],
    } | fields  # fmt: skip


def event(name, kind, text, **fields):
    return {"seq": 1, "time": time.time(), "ticket": name, "type": kind, "text": text} | fields


class Stream:
    def __init__(self):
        self.updates = queue.Queue()

    def __iter__(self):
        while update := self.updates.get():
            if isinstance(update, Exception):
                raise update
            yield update

    def close(self):
        self.updates.put(None)


class ScriptedProject(Project):
    @property
    def user_folder(self):
        return self.root / "user"


class ScriptedClient:
    def __init__(self, folder, tickets=None, **fields):
        self.project = ScriptedProject(folder, folder / ".git")
        self.now = status(shop() if tickets is None else tickets, **fields)
        self.orders, self.watches = [], []
        self.running, self.refusal = True, None
        self.all_epics = []
        self.text = "# Goal\nMake `total` right."
        self.screen = "\x1b[32m● Editing cart.py\x1b[0m\n"
        self.others = []  # The tickets of another running epic.
        self.streams = {}

    def push(self, *events, **fields):
        self.now = self.now | {"seq": self.now["seq"] + 1} | fields
        for epic, stream in list(self.streams.items()):
            stream.updates.put(StatusUpdate(self.status(epic), list(events)))

    def status(self, epic=None):
        if epic or not self.others:
            return self.now
        return self.now | {"epic": None, "tickets": self.now["tickets"] + self.others}

    def replace(self, changed, *events):
        self.push(*events, tickets=[changed if t["id"] == changed["id"] else t for t in self.now["tickets"]])

    def drop(self):
        self.running = False
        for stream in self.streams.values():
            stream.updates.put(Disconnected("The supervisor went away."))

    def watch(self, epic=None, after=None):
        self.watches.append((epic, after))
        if not self.running:
            raise Disconnected("The supervisor went away.")
        self.streams[epic] = stream = Stream()
        stream.updates.put(StatusUpdate(self.status(epic), []))
        return stream

    def is_running(self):
        return self.running

    def epics(self):
        if self.refusal:
            raise Refusal(self.refusal)
        return self.all_epics

    def detail(self, name):
        states = {
            "plan": "done",
            "implement": "current",
            "check": "ahead",
            "review": "ahead",
            "ship": "ahead",
        }
        gate = {"time": 0, "commit": "abcdef0123", "purpose": "check", "seconds": 4}
        return {
            "text": self.text,
            "steps": [
                {
                    "name": n,
                    "kind": "agent",
                    "state": s,
                    "visits": 1,
                    "failed": name == "T-6" and s == "current",
                }
                for n, s in states.items()
            ],
            "outputs": {"verdict": "pass", "findings": "Totals are exact."},
            "gates": [
                gate | {"passed": False, "log": "1 failed"},
                gate | {"passed": True, "log": "12 passed"},
            ],
            "thread": [event(name, "note", f"Entry {n} of {name}", time=0) for n in range(50)],
        }

    def change(self, name, to_ship=False):
        return {"old": "1111111", "new": "2222222"}

    def review(self, name, to_ship=False):
        return {
            "ticket": name,
            "change": None,
            "since": None,
            "comments": [],
            "sent": [],
            "has_later_work": False,
        }

    def screens(self, names, ansi=False):
        return {name: f"{self.screen}pane of {name}\n\n" for name in names}

    def attach_argv(self, name, read_only=False, then=()):
        self.orders.append(("attach", name, read_only))
        return ["true"]

    def act(self, verb, name, text="", token=None):
        if token != next(t["token"] for t in self.status()["tickets"] if t["id"] == name):
            raise Refusal(f"{name} has changed since you looked, so nothing was done.")
        self.orders.append((verb, name, text))
        return f"Did {verb} {name}."

    def approve_always(self, name, token=None):
        return self.act("approve", name, "--always", token)

    def why_not(self, verb, name):
        return f"{name} cannot {verb}."

    def preview(self, targets):
        sandbox = {"confined": False, "note": "Agents are not confined here.", "tries_gates": False}
        return {"status": self.now, "uncommitted": ["tickets/T-9.md"], "sandbox": sandbox}

    def run(self, targets, auto=False, commit=False):
        self.orders.append(("run", targets, auto, commit))
        return targets[0]

    def summary(self, epic=None, since=None):
        needs = ((t["id"], t["needs"]) for t in self.status()["tickets"] if t["needs"])
        decisions = [{"ticket": n, "cause": it["reason"], "command": "", "holds_up": 0} for n, it in needs]
        empty = {"runs": [], "tickets": [], "not_started": [], "allowances": []}
        return {"repository": "shop", "since": since, "decisions": decisions[::-1], **empty}

    def set_budget(self, epic, budget):
        self.orders.append(("budget", epic, budget))
        return f"{epic} has a budget of ${budget}."

    def transcript(self, name):
        return []

    def preview_revert(self, name, token=None):
        raise Refusal(f"{name} is not merged.")

    def pause(self):
        self.push(paused=True)
        return "Paused."

    def resume(self):
        self.running = True
        self.push(paused=False)
        return "Resumed."
