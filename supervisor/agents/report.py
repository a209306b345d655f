"""The report with which an agent ends a step."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import Refusal
from ..json_records import from_json

MAX_REPORT_BYTES = 1 << 20
REQUIRED_TEXT = {"ask": "question", "blocked": "reason", "checkpoint": "summary"}


@dataclass(frozen=True)
class Report:
    status: Literal["done", "ask", "blocked", "checkpoint"]
    outputs: dict[str, Any] = field(default_factory=dict)
    question: str = ""
    reason: str = ""
    summary: str = ""
    undone: str = ""

    def __post_init__(self) -> None:
        needed = REQUIRED_TEXT.get(self.status)
        if needed and not getattr(self, needed).strip():
            raise ValueError(f'status "{self.status}" needs a "{needed}"')

    @property
    def written(self) -> str:
        """As JSON, without the fields that are empty."""
        said = {key: value for key, value in vars(self).items() if value}
        return json.dumps(said, ensure_ascii=False, separators=(",", ":"))


def _undone_as_text(report: dict[str, Any]) -> dict[str, Any]:
    """It is only for people to read, so no form of it is worth another turn."""
    given = report.get("undone")
    text = "; ".join(map(str, given)) or "nothing" if isinstance(given, list) else str(given or "")
    return {**report, "undone": text}


def parse_report(text: str) -> Report:
    if len(text.encode(errors="replace")) > MAX_REPORT_BYTES:
        raise Refusal("the report is over the limit of 1 MiB")
    try:
        return from_json(Report, text, _undone_as_text)
    except ValueError as error:
        raise Refusal(str(error)) from None


def done_example(outputs: dict[str, str]) -> str:
    """The report that ends a step, given a description of each output that the step declares."""
    account = {"summary": "<what you did, in a line or two>", "undone": "<what you left undone, or nothing>"}
    report = {"status": "done", **({"outputs": outputs} if outputs else {})}
    report |= {} if "verdict" in outputs else account
    return json.dumps(report, ensure_ascii=False)
