"""A model of the terminal runner: it does jobs on agents, and tells only what the real one can."""

import math
from dataclasses import dataclass

from tests.support.model.agents import Agent
from wavedeck.supervisor.agents.states import AgentStatus
from wavedeck.supervisor.engine import jobs
from wavedeck.supervisor.engine.agent_jobs import (
    AgentSeen,
    Answered,
    Delivered,
    IdleChecked,
    Launched,
    Reported,
)

RECORDED_AFTER = 0.2


@dataclass
class Monitor:
    """What a supervisor knows of a launch that it follows. A crash loses it."""

    due: bool = False
    passed_on: bool = False
    told: AgentStatus | None = None


class Runner:
    def __init__(self):
        super().__init__()
        self.launches = []
        self.heard = []  # Each launch, with a text that it was given.
        self._monitors = {}
        self._answered = set()  # Launches, by this supervisor.
        # Marks on the panes, which outlive a supervisor.
        self._message_marks = {}
        self._answer_marks = {}

    # What a subclass may change.

    def watch_delay(self):
        return 0

    def is_deaf(self, agent):
        """Whether a pasted message begins no turn."""
        return False

    def can_resume(self, launch):
        return True

    def comes_up(self, job):
        return True

    def hear(self, agent, text, opens_step):
        self.heard.append((agent.launch, text))

    # Watching.

    def _follow(self, watched):
        before, self._monitors = self._monitors, {}
        for each in watched:
            number = each.launch.number
            monitor = self._monitors[number] = before.get(number) or Monitor()
            if number not in before or each.report_due != monitor.due:
                monitor.due = each.report_due
                monitor.passed_on &= each.report_due
                self.at(self.watch_delay(), self._look, number)

    def _forget_agents(self):
        self._monitors.clear()
        self._answered.clear()

    def _notice(self, agent):
        if delay := self.watch_delay():
            self.at(delay, self._look, agent.launch.number)
        else:
            self._look(agent.launch.number)

    def _look(self, number):
        monitor, agent = self._monitors.get(number), self.agents.get(number)
        if not monitor or not agent:
            return
        if agent.report and monitor.due and not monitor.passed_on:
            text, agent.report, monitor.passed_on = agent.report, None, True
            self.tell(Reported(number, text))
        status = AgentStatus(
            agent.state,
            dialog=agent.dialog,
            question=agent.question,
            retry_in=agent.retry_in,
            outage=agent.outage,
            retrying=agent.retrying,
            background=agent.background,
            allowed=bool(agent.dialog and agent.dialog.fingerprint == "allowed"),
            conversation=agent.conversation,
            progressed=agent.progressed,
            attended=agent.attended and not agent.exited,
            exit_status=agent.exit_status,
            pane_lost=agent.pane_lost,
        )
        if number in self._monitors and status != monitor.told:
            monitor.told = status
            self.tell(AgentSeen(number, status))

    def _after_result(self, job, result):
        """The engine takes the agent to be working now, so its status is sent again."""
        if result in (Delivered("sent"), Answered()):
            self.at(RECORDED_AFTER, self._tell_afresh, job.launch.number)
        if job.do == "answer":
            self._answer_marks.pop(job.launch.number, None)

    def _tell_afresh(self, number):
        if monitor := self._monitors.get(number):
            monitor.told = None
            self._look(number)

    # Jobs.

    def _do_launch(self, job):
        launch = job.launch
        if not (agent := self.agents.get(launch.number)) or agent.pane_lost:
            self._end_launches(launch, math.inf)
            interactive = self.is_interactive(launch)
            resumes = interactive and self.can_resume(launch)
            conversation = job.conversation or f"conversation {launch.number}" if resumes else None
            agent = self.agents[launch.number] = Agent(launch, interactive, job.step, conversation)
            self.launches.append(job)
            # The whole prompt is in its file, to which a resumed conversation is pointed.
            if job.prompted:
                self.hear(agent, f"{job.message.text}\n\n{job.resumed_with}", opens_step=True)
            if not self.comes_up(job):
                self.move(agent, "exit")
            elif interactive:
                self.at(3, self._come_up, agent, job.prompted)
            else:
                self.start_working(agent)
        return Launched(f"%{launch.number}", "agent", agent.conversation, agent.interactive)

    def _come_up(self, agent, prompted):
        if agent.state == "starting":
            agent.reported = not prompted
            self.start_working(agent) if prompted else self.become(agent, "idle")

    def _do_check_idle(self, job):
        agent = self.agents.get(job.launch.number)
        if not agent or agent.exited:
            return jobs.Failed("The agent has exited.")
        in_use = agent.attended or agent.draft or agent.dialog or (agent.has_job and job.spares_jobs)
        return IdleChecked(not in_use and (agent.background or agent.state != "working"), "Its last screen")

    def _do_deliver(self, job):
        number, message = job.launch.number, job.message
        agent = self.agents.get(number)
        if not agent or agent.exited:
            return Delivered("later", "the agent has exited")
        marked, outcome = self._message_marks.get(number, (None, None))
        if marked == job.number:
            return outcome
        rests = agent.background or agent.state in ("idle", "error", "limited")
        if agent.attended or agent.draft or not rests:
            return Delivered("later", "the input box is not free")
        if message.opens_step:
            agent.report, agent.step = None, self.state.runs[job.launch.ticket].progress.node
        if self.is_deaf(agent):
            agent.draft, outcome = True, Delivered("failed", "no turn began after Enter")
        else:
            agent.reported, outcome = False, Delivered("sent")
            self.hear(agent, message.text, message.opens_step)
            self.start_working(agent)
        self._message_marks[number] = job.number, outcome
        return outcome

    def _do_answer(self, job):
        number, mark = job.launch.number, (job.fingerprint, job.choice)
        interrupted = number not in self._answered and self._answer_marks.get(number) == mark
        self._answered.add(number)
        agent = self.agents.get(number)
        if not agent or agent.exited:
            return jobs.Failed("The agent has exited.")
        if not agent.dialog or agent.dialog.fingerprint != job.fingerprint:
            return Answered() if interrupted else jobs.Failed("The dialog has changed or gone.")
        if interrupted:
            return jobs.Failed("This dialog was answered just before a crash, and is showing again.")
        self._answer_marks[number] = mark
        if job.choice == "reject":
            self.become(agent, "idle")
        else:
            self.start_working(agent)
        return Answered()

    def _do_dismiss(self, job):
        self._end_launches(job.launch, job.launch.number)
        return jobs.Clear()

    def _end_launches(self, launch, up_to):
        for number, agent in list(self.agents.items()):
            if number <= up_to and (agent.launch.ticket, agent.launch.role) == (launch.ticket, launch.role):
                self.agents.pop(number).exited = True
