"""What `do` and `revert` would do. Each refuses if the command would."""

from collections.abc import Callable

from ...engine.context import Context
from ...engine.merge import reverting
from ...engine.run.beginning import begin_work
from ...engine.run.branches import new_checkout
from ...engine.scheduling.tasks import as_ticket
from ...engine.stepping_in import takes_an_author
from ...errors import Refusal
from ...system.git.command import readable
from ...workflow.graph import Graph
from ..api.views import RevertPreview, TaskPreview
from ..diagnostics import preflight
from ..storage.snapshot import Snapshot, board_files

MAX_TASK_BYTES = 1_000_000


def task_graph(snapshot: Snapshot, template: str | None) -> Graph:
    return snapshot.config.template(template or snapshot.world.settings.template or "deliver")


def task_preview(
    cx: Context, snapshot: Snapshot, text: str, agent: str | None, template: str | None
) -> Callable[[], TaskPreview]:
    if not text.strip():
        raise Refusal('Say what is to be done, as in: wavedeck do "Mend the typo in the README"')
    if len(text.encode()) > MAX_TASK_BYTES:
        raise Refusal("The task is over the limit of 1 MB. Put the rest in a file, commit it, and name it.")
    ticket, began = as_ticket("do", text), preflight.begun(cx.state)
    new_checkout(cx, ticket)

    def checked() -> TaskPreview:
        begin_work(graph := task_graph(snapshot, template), ticket.id)
        if any(output.kind == "work" for node in graph.nodes.values() for output in node.outputs.values()):
            raise Refusal(
                f"The workflow {graph.name} chooses tickets from the board. Use `wavedeck workflow`."
            )
        if agent and not takes_an_author(graph):
            raise Refusal(f"The workflow {graph.name} chooses its own agents. Leave out --agent.")
        return {
            "title": ticket.title,
            "template": graph.name,
            "description": graph.description,
            "agent": agent or cx.settings.agent.use,
            "sandbox": preflight.check_graph(snapshot, graph, began, agent),
        }

    return checked


def revert_preview(
    cx: Context, snapshot: Snapshot, name: str, token: str | None
) -> Callable[[], RevertPreview]:
    from ..jobs.undo import undone_tree

    undo, began = reverting.undo_of(cx, name, token), preflight.begun(cx.state)
    above = reverting.dependants_of(cx, undo)
    merged = {t.id: t.title for t in above if cx.is_closed(t.id) and t.status != "archived"}
    under_way = [t.id for t in above if t.id in cx.state.runs and t.id not in merged]

    def checked() -> RevertPreview:
        for ticket in filter(None, map(cx.board.tickets.get, undo.parks)):
            if why := snapshot.config.tracker.owner(ticket).read_only:
                raise Refusal(why)
        sandbox = preflight.check_graph(snapshot, snapshot.config.template("revert"), began)
        tip, on_board = snapshot.base.tip(), board_files(snapshot.config, cx.board)
        _, tree, conflicts = undone_tree(snapshot.repo, undo, tip, on_board)
        if not (conflicts or snapshot.repo.changed(tip, tree)):
            raise Refusal(
                f"{snapshot.base.name} holds nothing of {name} any more, so there is nothing to revert."
            )
        return {
            "id": name,
            "subject": undo.subject,
            "commit": undo.commit,
            "token": reverting.revert_token(undo.commit),
            "parks": list(undo.parks),
            "merged_dependants": merged,
            "running_dependants": under_way,
            "conflicts": [readable(path) for path in conflicts],
            "sandbox": sandbox,
        }

    return checked
