"""The operator's comments on lines of a change. They wait for `reject`, and nothing ships past them."""

from dataclasses import replace

from ...errors import Refusal
from .. import events
from ..context import Context
from ..inputs import Commented, CommentEdited
from ..state import LineComment, Rejection, Run
from . import transitions

MAX_COMMENTS = 200


def open_to_comments(cx: Context, name: str) -> Run:
    run = cx.state.runs.get(name)
    if run is None and name not in cx.state.past:
        raise Refusal(f"{name} has not started, so it has no change yet.")
    if run is None or run.stage == "closing" or run.pr_is_merged:
        raise Refusal(f"{name} is finished, so no agent would get a comment.")
    if cx.is_shipping(run):
        raise Refusal(f"{name} is landing right now.")
    return run


def add_comment(cx: Context, told: Commented) -> None:
    run = open_to_comments(cx, told.ticket)
    if len(run.comments) >= MAX_COMMENTS:
        raise Refusal(f"{run.id} is at the limit of {MAX_COMMENTS} comments. Send them with `reject`.")
    number = max(run.comments, default=0) + 1
    run.comments[number] = told.comment
    if run.id in cx.shared.merge_queue:
        transitions.withdraw(cx, run)
    place, text = told.comment.place, told.comment.text
    cx.emit(events.CommentChanged(run.id, f"Comment {number}, on {place}", text, quotes=True))
    cx.reply = f"Kept comment {number}, on {place}. `wavedeck reject {run.id}` sends the comments."


def change_comment(cx: Context, told: CommentEdited) -> None:
    run = open_to_comments(cx, told.ticket)
    if told.number is None:
        run.comments, said = {}, "Deleted the comments"
    elif told.number not in run.comments:
        raise Refusal(f"{run.id} has no comment {told.number}. `wavedeck comment {run.id}` lists them.")
    elif told.text:
        run.comments[told.number] = replace(run.comments[told.number], text=told.text)
        said = f"Changed comment {told.number}"
    else:
        del run.comments[told.number]
        said = f"Deleted comment {told.number}"
    cx.emit(events.CommentChanged(run.id, said, told.text, quotes=True))
    cx.reply = f"{said} of {run.id}."


def refuse_unsent(run: Run) -> None:
    if run.comments:
        raise Refusal(
            f"{run.id} has comments that were not sent, so nothing was done. "
            f"`wavedeck reject {run.id}` sends them, and `wavedeck comment {run.id} --clear` deletes them."
        )


def with_comments(cx: Context, run: Run, reason: str) -> str:
    """What the author is told as the work goes back. The comments then count as sent."""
    sent, run.comments = run.comments, {}
    run.rejection = Rejection(run.commit, cx.wall, sent)
    listed = (comment.told(run.commit) for comment in sorted(sent.values(), key=_position))
    return "\n\n".join(filter(None, [reason, "Comments on lines:", *listed])) if sent else reason


def _position(comment: LineComment) -> tuple[str, int]:
    return comment.path, comment.first
