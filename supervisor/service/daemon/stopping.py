"""`stop` and `down`, which end agents at once, whether or not the order can be recorded."""

import asyncio
import logging
from contextlib import suppress

from ...board.ticket import Board
from ...engine import order_checks
from ...engine.agent_jobs import Dismiss, LaunchId
from ...engine.context import Context
from ...engine.inputs import Order, Switch
from ...engine.job_base import JobSettings
from ...engine.world import World
from ...errors import Refusal, Unrecorded
from ...settings import Settings
from ...system.hosts.transport import Unreachable
from ..api.standing_orders import NOT_KEPT, leave_order
from .supervisor import Supervisor

START_PATIENCE = 3.0
END_PATIENCE = 8.0

log = logging.getLogger(__name__)


def started_ticket(supervisor: Supervisor, given: str) -> str | None:
    """By the state alone, since reading the board may fail or wait."""
    state = supervisor.driver.state
    names = [name for name in (*state.runs, *state.queued) if name.casefold() == given.casefold()]
    return given if given in names else next(iter(names), None)


async def stop_ticket(supervisor: Supervisor, order: Order) -> str:
    driver, name = supervisor.driver, order.ticket
    driver.flush()
    run = driver.state.runs.get(name)
    launches = [session.launch for session in run.sessions.values() if session.launch] if run else []
    place = JobSettings(host=run.host, placement=run.placement) if run else JobSettings()
    if (reply := _try_order(supervisor, order)) is None:
        world = driver.world or World(Settings(), Board())
        order_checks.check_order(Context(driver.state, world, driver.now()), order)
        kept = leave_order(supervisor.project, name)
        supervisor.insist(name)
    # The engine's own dismissals wait their turn, which a commit hook can put off for minutes.
    unreachable: list[str] = []

    async def end(launch: LaunchId) -> None:
        try:
            await supervisor.runner.dismiss(Dismiss(launch, settings=place))
        except Unreachable as error:
            unreachable.append(f"\n{error}. Its agent is ended as soon as it can be.")

    endings = [supervisor.spawn("Ending an agent", end(launch)) for launch in launches]
    if endings:
        await asyncio.wait(endings, timeout=END_PATIENCE)
    if not all(task.done() and not task.cancelled() and not task.exception() for task in endings):
        raise Refusal(f"{name} is stopped, but its agent may still be running. `wavedeck down` ends it.")
    if reply is None:
        reply = f"Stopped {name}, and kept its work.{await _caveat(supervisor, kept)}"
        if not driver.standing and name in driver.state.runs and not driver.state.runs[name].blocked:
            raise Refusal(
                f"The stop of {name} failed, so its agent may start again. `wavedeck down` ends it."
            )
    return reply + "".join(unreachable[:1])


async def put_down(supervisor: Supervisor) -> str:
    """The agents are ended as the supervisor leaves, for which the client waits."""
    if (reply := _try_order(supervisor, Switch("down"))) is None:
        kept = leave_order(supervisor.project)
        supervisor.insist(None)
        reply = f"Stopped the agents and the supervisor. All work is kept.{await _caveat(supervisor, kept)}"
    supervisor.leaving.set()
    cut_off = {
        run.host: run.cut_off.trouble
        for run in supervisor.driver.state.runs.values()
        if run.cut_off and run.cut_off.trouble and any(each.launch for each in run.sessions.values())
    }
    return reply + "".join(
        f"\nThe agents on {host} may still be at work, as it cannot be reached: {trouble}"
        for host, trouble in cut_off.items()
    )


def _try_order(supervisor: Supervisor, order: Order | Switch) -> str | None:
    """None if it could not be recorded."""
    try:
        return supervisor.driver.order(order)
    except Unrecorded:
        return None
    except Refusal:
        raise
    except Exception:
        log.exception("The engine could not take an order to stop")
        return None


async def _caveat(supervisor: Supervisor, kept: bool) -> str:
    with suppress(TimeoutError):
        await asyncio.wait_for(supervisor.started.wait(), START_PATIENCE)
    if not supervisor.driver.standing:
        return ""
    cause = supervisor.driver.fault or supervisor.reloader.fault or "The supervisor is still starting."
    outlook = "The order stands, and is recorded before anything else starts." if kept else NOT_KEPT
    return f"\n{cause}\n{outlook}"
