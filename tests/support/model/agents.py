"""A model of the agents themselves: what each does in its pane, whether or not anyone is watching."""

import json
from dataclasses import dataclass

from wavedeck.supervisor.agents.states import Dialog
from wavedeck.supervisor.engine.agent_jobs import LaunchId

# The same dialog can come twice running, word for word.
DIALOGS = {
    name: Dialog(kind, f"The {name} dialog", ("Yes", "No"), name)
    for name, kind in {
        "allowed": "permission",
        "permission": "permission",
        "other permission": "permission",
        "question": "question",
        "login": "login",
    }.items()
}


@dataclass(eq=False)
class Agent:
    launch: LaunchId
    interactive: bool
    step: str
    conversation: str | None
    state: str = "starting"
    dialog: Dialog | None = None
    question: str = ""
    retry_in: float | None = None
    outage: bool = False
    retrying: bool = False
    background: bool = False
    woke: float = 0
    draft: bool = False  # Something lies in its input box.
    has_job: bool = False  # A command that it left running, of which its screen shows nothing.
    attended: bool = False
    progressed: bool = False
    exited: bool = False
    exit_status: int | None = None
    pane_lost: bool = False
    report: str | None = None  # The file.
    reported: bool = False  # Since it was last told anything.
    changes: int = 0  # What was planned before a change does not happen.


class Agents:
    def __init__(self):
        super().__init__()
        self.agents = {}  # By launch number, until the pane is closed.
        self.limit_ends = 0  # For every agent but the fallback.
        self.outage_ends = 0
        self.full = set()  # Conversations in which every turn fails.

    # What a subclass may change.

    def is_interactive(self, launch):
        return False

    def work_time(self, ticket, role, step):
        return 600 if role != "reviewer" and step != "plan" else 1

    def report(self, ticket, role, step):
        """None makes the agent exit without one."""
        outputs = {"verdict": "pass"} if role == "reviewer" else {"plan": "A plan."} if step == "plan" else {}
        return {"status": "done", "outputs": outputs}

    def next_move(self, agent):
        """How a stretch of work ends: a dialog's name, or one of the cases in `move`."""
        return "idle" if agent.reported else "report"

    def limit_time(self):
        return 1800

    def outage_time(self):
        return 1800

    def still_time(self):
        return self.world.settings.watch.silent_after

    def moves_again(self):
        return False

    # What an agent does.

    def agent(self, ticket, role="ticket"):
        live = (a for a in self.agents.values() if not a.exited)
        return next((a for a in live if (a.launch.ticket, a.launch.role) == (ticket, role)), None)

    def become(self, agent, state, dialog=None, question="", retry_in=None, **flags):
        agent.state, agent.dialog, agent.question, agent.retry_in = state, dialog, question, retry_in
        vars(agent).update({"outage": False, "retrying": False, "background": False} | flags)
        agent.changes += 1
        self._notice(agent)

    def _refusal(self, agent):
        """How the provider ends any work just now, if it does."""
        if self.now < self.limit_ends and agent.launch.agent != self.world.settings.agent.fallback:
            return "limit"
        is_full = (agent.conversation or agent.launch) in self.full
        return "outage" if self.now < self.outage_ends else "error" if is_full else ""

    def start_working(self, agent):
        agent.woke = self.now
        self.become(agent, "working")
        brief = agent.reported or self._refusal(agent)
        takes = 2 if brief else self.work_time(agent.launch.ticket, agent.launch.role, agent.step)
        self.at(takes, self._end_stretch, agent, agent.changes)

    def _end_stretch(self, agent, changes):
        if agent.changes == changes and not agent.exited:
            self.move(agent, (not agent.reported and self._refusal(agent)) or self.next_move(agent))

    def _end_stillness(self, agent, changes):
        if agent.changes == changes and not agent.exited:
            self.start_working(agent) if self.moves_again() else self.become(agent, "silent")

    def move(self, agent, move):
        match move:
            case "report":
                self._write_report(agent)
            case "ask":
                self.become(agent, "idle", question="Which one?")
            case "outage" | "retrying":
                if self.now >= self.outage_ends:
                    self.outage_ends = self.now + self.outage_time()
                if not agent.interactive:
                    agent.exited, agent.exit_status = True, 1
                self.become(
                    agent, "gone" if agent.exited else "error", outage=True, retrying=move == "retrying"
                )
            case "full":
                self.full.add(agent.conversation or agent.launch)
                self.become(agent, "error")
            case "background":
                self.become(agent, "working", background=True)
                self.at(100, self._end_stretch, agent, agent.changes)
            case "limit" | "limit and exit" if agent.launch.agent == self.world.settings.agent.fallback:
                self._exit(agent, 1)
            case "limit" | "limit and exit":
                if self.now >= self.limit_ends:
                    self.limit_ends = self.now + self.limit_time()
                if move == "limit and exit" or not agent.interactive:
                    agent.exited, agent.exit_status = True, 1
                self.become(agent, "limited", retry_in=self.limit_ends - self.now)
            case "exit":
                self._exit(agent, 1)
            case "lose pane":
                agent.pane_lost = True
                self._exit(agent, None)
            case "still":
                self.become(agent, "still")
                self.at(self.still_time(), self._end_stillness, agent, agent.changes)
            case "idle" | "error" | "silent" | "stuck":
                self.become(agent, move)
            case _:
                self.become(agent, "prompt", DIALOGS[move])

    def _write_report(self, agent):
        ticket, role = agent.launch.ticket, agent.launch.role
        if not (report := self.report(ticket, role, agent.step)):
            self._exit(agent, 1)
            return
        if role != "reviewer" and agent.step != "plan":
            self.branches[ticket], agent.progressed = self.commit(self.branches[ticket], by=ticket), True
        agent.report, agent.reported = json.dumps(report), True
        if agent.interactive:
            self.start_working(agent)  # It has its last words to say.
        else:
            self._exit(agent, 0)

    def _exit(self, agent, status):
        agent.exited, agent.exit_status, agent.attended = True, status, False
        self.become(agent, "gone")

    # What a person does in a pane.

    def attach(self, agent, seconds, *, types):
        """Typing clears the input box, and answers whatever the agent asks."""
        agent.attended = True
        self._notice(agent)
        if types:
            self.at(seconds / 2, self._type, agent)
        self.at(seconds, self._detach, agent)

    def _type(self, agent):
        agent.draft = False
        if not agent.exited and agent.state in ("idle", "prompt", "still"):
            agent.reported = False
            self.start_working(agent)

    def _detach(self, agent):
        agent.attended = False
        self._notice(agent)
