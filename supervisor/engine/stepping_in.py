"""The orders by which the operator takes over: when each applies, and what it does."""

from dataclasses import replace

from ..codes import Verb
from ..digraph import reachable
from ..errors import Refusal, first_few
from ..workflow.graph import Graph, Node, Work
from ..workflow.outputs import check_outputs
from . import events, milestones, prompts
from .agent import authors
from .context import Context
from .inputs import Order
from .run import transitions
from .scheduling import giving_up
from .state import Leaving, Run


def why_not_step_in(cx: Context, verb: Verb, run: Run) -> str:
    name = run.id
    if run.leaving and verb not in ("retry", "stop") and not (verb == "drop" and run.leaving.keep_as):
        return f"{name} is {'starting over' if run.leaving.keep_as else 'being dropped'}."
    match verb:
        case "hand-in" | "drop" | "start-over" if run.pr_is_merged:
            return f"The pull request of {name} is already merged."
        case "drop" | "start-over" if run.kind != "workflow" and run.merge_commit:
            return f"{name} is already merged."
        case "start-over" if run.undo:
            return f"{name} is a revert. Drop it, and revert the ticket again."
        case "hand-in" if run.set_aside or not _working_step(cx, run):
            return f"{name} has not come to a step that an agent does."
        case "hand-in" if run.stage in ("handing-in", "rechecking") and not run.blocked:
            return f"{name} is being handed in right now."
        case "reassign" if not takes_an_author(cx.graph(run)):
            return f"The workflow of {name} chooses its own agents."
    return ""


def takes_an_author(graph: Graph) -> bool:
    return any(n.kind == "agent" and n.role == "ticket" and not n.agent for n in graph.nodes.values())


def _working_step(cx: Context, run: Run) -> Node | None:
    node = cx.node(run)
    return node if node.is_author else cx.graph(run).nodes.get(run.working_node or "")


def hand_in_folder(cx: Context, run: Run, order: Order) -> str:
    node = _working_step(cx, run)
    assert node is not None
    outputs = _outputs(cx, run, node, order.outputs)
    said = f"The operator hands in the folder for {node.name}"
    cx.emit(events.Decided(run.id, said, by="operator", act="handed-in"))
    transitions.end_agents(cx, run)
    transitions.drop_notes(cx, run)  # Or it would go back to an agent, to have them heard.
    run.working_node, run.tally, run.fixer = node.name, {}, None
    transitions.send_back(cx, run, "", refill=run.blocked)
    run.outputs, run.by_hand = outputs, True
    transitions.set_stage(cx, run, "handing-in")
    return f"Handing in {run.id} as the result of its step {node.name}."


def _outputs(cx: Context, run: Run, node: Node, given: dict[str, str]) -> dict[str, str | Work]:
    """A step that has been reported keeps those that are not given anew."""
    if unknown := sorted(given.keys() - node.outputs.keys()):
        raise Refusal(
            f"The step {node.name} has no output {unknown[0]}. It takes {', '.join(node.outputs) or 'none'}."
        )
    earlier = run.outputs if run.stage == "handing-in" else {}
    if node.name != run.progress.node or run.stage == "rechecking":
        earlier = run.working_outputs
    kept = {name: value.id if isinstance(value, Work) else value for name, value in earlier.items()}
    try:
        return check_outputs(node, kept | given, lambda name: prompts.find_work(cx, run, name))
    except Refusal as fault:
        flags = " ".join(f"--output {name}=…" for name in node.outputs)
        raise Refusal(f"{run.id} is at the step {node.name}, which takes {flags}: {fault}.") from None


def start_over(cx: Context, run: Run, order: Order) -> str:
    if (order.agent or order.model) and (reason := why_not_step_in(cx, "reassign", run)):
        raise Refusal(reason)
    cx.emit(events.Decided(run.id, "The operator starts it over", by="operator", act="retried"))
    authors.choose_author(cx, run, order.agent, order.model)
    keep_as, closing = order.keep_as or f"{run.checkout.branch}-attempt", _closing(run)
    giving_up.leave(cx, run, Leaving(keep_as))
    by = f", by {authors.describe_author(cx, run)}" if order.agent or order.model else ""
    kept = f"Any work so far goes to the branch {keep_as}."
    return f"Starting {run.id} over from {cx.settings.base}{by}. {kept}{closing}"


def _closing(run: Run) -> str:
    is_open = run.published and run.published.request.state == "open"
    return f" Its pull request, {run.pr}, will be closed." if is_open else ""


def reassign_run(cx: Context, run: Run, order: Order) -> str:
    """An agent at work is ended, so that the choice takes effect at once. A decision that waits stays."""
    authors.choose_author(cx, run, order.agent, order.model)
    chosen = authors.describe_author(cx, run)
    cx.emit(events.Decided(run.id, f"The operator gives it to {chosen}", by="operator"))
    turn, session = run.turn, run.sessions.get("ticket")
    if not (turn and turn.role == "ticket" and run.stage == "turn") or (cx.node(run).agent and order.agent):
        return f"{run.id} goes to {chosen} when it next has work for its author."
    milestones.end_milestone(cx, run, milestones.UNSTICKING, f"it goes to {chosen}")
    if session and turn.given and not run.blocked:
        transitions.take_turn_back(turn, session)
        transitions.end_agent(cx, run, session)
    return f"{run.id} goes on with {chosen}" + (
        " once it is answered." if run.need and not run.blocked else "."
    )


def what_drop_does(cx: Context, order: Order) -> str:
    run = cx.state.runs.get(name := order.ticket)
    said = f" {_fate_of_work(run)}{_closing(run)}" if run else ""
    if waiting := giving_up.waiting_on(cx, name, order.dependants):
        fate = {"park": "Parked", "keep": "Going on without it", "drop": "Dropped with it"}[order.dependants]
        said += f" {fate}: {first_few(waiting)}."
    if stacked := [other.id for other in cx.state.runs.values() if name in other.stacked]:
        said += f" Built on it, so unable to ship as they are: {first_few(stacked)}." * (
            order.dependants != "drop"
        )
    return said.strip()


def _fate_of_work(run: Run) -> str:
    """Until its agent has ended, nobody can tell whether its folder holds any."""
    if run.files:
        return f"Its work stays on the branch {run.checkout.branch}."
    return (
        f"If it has done any work, that stays on the branch {run.checkout.branch}; an empty one is removed."
    )


def drop_by_order(cx: Context, order: Order) -> str:
    name, said = order.ticket, what_drop_does(cx, order)
    cx.emit(events.Decided(name, "Dropped by the operator", by="operator"))
    if run := cx.state.runs.get(name):
        giving_up.leave(cx, run, Leaving(dependants=order.dependants))
    else:
        giving_up.drop_ticket(cx, name, order.dependants)
    return f"Dropped {name}. {said}".strip()


def put_first(cx: Context, name: str) -> str:
    """What it waits on goes first with it."""

    def awaited(other: str) -> list[str]:
        ticket = cx.board.tickets.get(other)
        inside = (child.id for child in cx.board.children.get(other, ()))
        return [b for b in (*(ticket.blocked_by if ticket else ()), *inside) if not cx.is_closed(b)]

    ahead, number = reachable([name], awaited), cx.number()
    for other in filter(cx.state.queued.__contains__, ahead):
        cx.state.queued[other] = replace(cx.state.queued[other], first=number)
    cx.emit(events.Decided(name, "The operator puts it first", by="operator"))
    after = f", once it no longer waits for {first_few(ahead[1:])}" if ahead[1:] else ""
    return f"{name} starts next{after}." + " The run is paused." * cx.shared.paused
