"""Looks for what would be lost if an agent at rest were ended."""

from ....engine.agent_jobs import CheckIdle, IdleChecked
from ....system.tmux import panes
from . import activity
from .keyboard import Keyboard
from .monitor import Monitor

JOB_SPAN = 1.0


async def check_unused(monitor: Monitor, job: CheckIdle) -> IdleChecked:
    keyboard, executor = Keyboard(monitor), monitor.resources.executor
    if job.spares_jobs and (
        await executor.runs_commands((keyboard.pane.pid, monitor.program_pid), monitor.exchange.marks)
        or await activity.tools_work(
            executor, monitor.program_pid, JOB_SPAN, animated=False, share=activity.JOB_AT_WORK
        )
    ):
        return IdleChecked(False)
    reading = await keyboard.read()
    if not await monitor.loses_nothing(reading) or await panes.is_viewed(keyboard.server, keyboard.pane):
        return IdleChecked(False)
    return IdleChecked(True, reading.text)
