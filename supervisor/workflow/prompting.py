"""The prompt of a run's current node."""

import re
from collections.abc import Mapping

from ..errors import Refusal
from .graph import Graph, Progress

# What every template sees, besides earlier outputs.
GIVEN = ("inputs", "feedback", "ticket", "blockers", "checks", "remaining", "delivered")
HEADINGS = {"findings": "The reviewer's findings", "feedback": "Feedback from the last step"}


def render_prompt(graph: Graph, progress: Progress, context: Mapping[str, object]) -> str:
    from .jinja import render_template

    node = graph.nodes[progress.node]
    try:
        text = render_template(node.prompt, {**context, **progress.outputs, "inputs": progress.inputs})
    except Refusal as cause:
        raise Refusal(f"The prompt of {node.name} in {graph.name} cannot be filled in: {cause}") from None
    for name, heading in HEADINGS.items():
        remark = str(progress.outputs.get(name, "")).strip()
        settled = name == "findings" and progress.outputs.get("verdict") == "pass"
        if name in progress.pending and remark and not settled and not _shows(text, remark):
            text = f"{text.rstrip()}\n\n{heading}:\n{remark}"
    return text.strip()


def _shows(text: str, remark: str) -> bool:
    """A short remark such as "no" may be in the text by chance, inside another word."""
    return remark in text and (
        len(remark) > 40 or bool(re.search(rf"(?<!\w){re.escape(remark)}(?!\w)", text))
    )
