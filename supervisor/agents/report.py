"""The report with which an agent ends a step."""

import json
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator

from ..errors import Refusal, explain

MAX_REPORT_BYTES = 1 << 20
REQUIRED_TEXT = {"ask": "question", "blocked": "reason", "checkpoint": "summary"}


class Report(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    status: Literal["done", "ask", "blocked", "checkpoint"]
    outputs: dict[str, Any] = {}
    question: str = ""
    reason: str = ""
    summary: str = ""
    undone: str = ""

    @field_validator("undone", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> str:
        """It is only for people to read, so no form of it is worth another turn."""
        return "; ".join(map(str, given)) or "nothing" if isinstance(given, list) else str(given or "")

    @model_validator(mode="after")
    def _says_why(self) -> Self:
        field = REQUIRED_TEXT.get(self.status)
        if field and not getattr(self, field).strip():
            raise ValueError(f'status "{self.status}" needs a "{field}"')
        return self


def parse_report(text: str) -> Report:
    if len(text.encode(errors="replace")) > MAX_REPORT_BYTES:
        raise Refusal("the report is over the limit of 1 MiB")
    try:
        return Report.model_validate_json(text)
    except ValidationError as error:
        raise Refusal(explain(error)) from None


def done_example(outputs: dict[str, str]) -> str:
    """The report that ends a step, given a description of each output that the step declares."""
    account = {"summary": "<what you did, in a line or two>", "undone": "<what you left undone, or nothing>"}
    report = {"status": "done", **({"outputs": outputs} if outputs else {})}
    report |= {} if "verdict" in outputs else account
    return json.dumps(report, ensure_ascii=False)
