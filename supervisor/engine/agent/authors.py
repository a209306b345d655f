"""Which agent and model a run's work goes to, and what a change of either does to it."""

from ...board.ticket import Ticket
from .. import events, prompts
from ..context import Context
from ..state import Run
from ..world import World


def author_of(cx: Context, run: Run) -> str:
    turn = run.turn if run.turn and run.turn.role == "ticket" else None
    return turn.agent if turn else run.agent or cx.settings.agent.use


def model_of(cx: Context, run: Run, role: str, agent: str) -> str | None:
    own = run.models.get(agent) if role == "ticket" else None
    return own or cx.settings.agent.model_for(role, agent)


def describe_author(cx: Context, run: Run) -> str:
    model = model_of(cx, run, "ticket", agent := run.agent or author_of(cx, run))
    return f"{agent} ({model})" if model else agent


def take_from_ticket(cx: Context, run: Run, ticket: Ticket) -> None:
    if ticket.agent != run.named[0]:
        run.agent = ticket.agent
        _pass_turns(cx, run)
    for agent in (run.named[0], ticket.agent):  # A model that `retry` chose for another agent stays.
        run.models.pop(agent or cx.settings.agent.use, None)
    run.named = ticket.agent, ticket.model
    if ticket.model:
        run.models[ticket.agent or cx.settings.agent.use] = ticket.model


def follow_ticket(cx: Context, run: Run) -> None:
    """What was said last holds, whether in the ticket or with `retry`."""
    ticket = cx.board.tickets.get(run.id)
    if not ticket or (ticket.agent, ticket.model) == run.named or run.stage == "closing":
        return
    if ticket.agent != run.named[0] and (fault := why_not_confined(cx.world, run, ticket.agent)):
        if run.count(f"refusals of {ticket.agent}") == 1:
            cx.emit(events.Note(run.id, f"It keeps its agent. {fault}"))
        return
    before = describe_author(cx, run)
    take_from_ticket(cx, run, ticket)
    if (now := describe_author(cx, run)) != before:
        cx.emit(events.Note(run.id, f"Its ticket was edited, so its next launch is of {now}"))
    elif ticket.model and run.agent not in (None, meant := ticket.agent or cx.settings.agent.use):
        cx.emit(events.Note(run.id, f"The model in its ticket is for {meant}, so it stays with {now}"))


def why_not_confined(world: World, run: Run, agent: str | None) -> str:
    """A change of agent must not be what lets a confined agent's files run outside."""
    agent = agent or world.settings.agent.use
    if not (run.confined and world.settings.sandbox.use) or world.confines([agent], began_confined=True):
        return ""
    return (
        f"The work on {run.id} was done in the sandbox, and {agent} would run outside it. "
        "Under [sandbox], set use = true to confine that agent too."
    )


def choose_author(cx: Context, run: Run, agent: str | None, model: str | None) -> None:
    if model:
        run.models[agent or author_of(cx, run)] = model
    if agent:
        run.agent = agent
        _pass_turns(cx, run)


def _pass_turns(cx: Context, run: Run) -> None:
    """An agent that has the turn works on until it is next launched. A step may name its own."""
    agent = run.agent or cx.settings.agent.use
    for turn in filter(None, (run.turn, run.paused_turn)):
        if turn.role == "ticket" and turn.agent != agent and not cx.node(run).agent:
            turn.agent, cx.changed = agent, True
            if "ticket" in run.sessions:
                turn.prompt = prompts.taking_over(run, turn.prompt)
