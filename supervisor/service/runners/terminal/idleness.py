"""Looks for what would be lost if an agent at rest were ended."""

from ....agents.command_line import is_resumable
from ....engine.agent_jobs import CheckIdle, IdleChecked
from ....system.tmux import panes
from . import activity
from .keyboard import Keyboard
from .monitor import Monitor

JOB_SPAN = 1.0


async def check_unused(monitor: Monitor, job: CheckIdle) -> IdleChecked:
    keyboard, executor, pid = Keyboard(monitor), monitor.resources.executor, monitor.program_pid
    if not is_resumable(monitor.profile):  # Its hooks may have named a conversation all the same.
        return IdleChecked(False)
    signs_of_job = (
        await executor.runs_commands((keyboard.pane.pid, pid), monitor.exchange.marks),
        await activity.tools_work(executor, pid, JOB_SPAN, animated=False, share=activity.JOB_AT_WORK),
    )
    if any(signs_of_job) if job.spares_jobs else all(signs_of_job):
        return IdleChecked(False)
    reading = await keyboard.read()
    if not await monitor.loses_nothing(reading) or await panes.is_viewed(keyboard.server, keyboard.pane):
        return IdleChecked(False)
    return IdleChecked(True, reading.text)
