"""An agent's requests as dialogs, and the response that each answer comes to."""

import contextlib
import math
import re
import secrets
from dataclasses import dataclass, field
from typing import Any

from ....agents.states import Dialog, PromptKind
from ....errors import Refusal
from .tool_calls import ToolCall
from .untrusted import shown, shown_line, string, table, tables

Response = dict[str, Any]
MOST_OPTIONS = 50
WIDENS = re.compile(r"(?i)\b(?:always|all|auto\w*|bypass|yolo|session|switch|never|don.t ask)\b")


def new_dialog(kind: PromptKind, text: str, options: tuple[str, ...] = ()) -> Dialog:
    """Its fingerprint is its own, so an answer cannot reach a later request for the same thing."""
    return Dialog(kind, text, options, secrets.token_hex(8))


def _chosen(options: tuple[str, ...], text: str) -> int | None:
    if text.isdecimal() and len(text) < 3 and 1 <= int(text) <= len(options):
        return int(text) - 1
    named = [index for index, option in enumerate(options) if option.casefold() == text.casefold()]
    return named[0] if named else None


def option_named(dialog: Dialog, text: str) -> str:
    """An answer as the transcript keeps it, where the numbers of the options no longer show."""
    return text if (index := _chosen(dialog.options, text)) is None else dialog.options[index]


def _no_option(options: tuple[str, ...], text: str) -> Refusal:
    listed = "; ".join(f"{number}. {option}" for number, option in enumerate(options, 1))
    return Refusal(f"{text!r} is not one of this dialog's options. Answer with one of: {listed}")


class PermissionRequest:
    """Only what holds this once is offered: the other kinds may be written to the user's settings."""

    def __init__(self, call: ToolCall, options: object) -> None:
        self.call, self.cancelled = call, {"outcome": {"outcome": "cancelled"}}
        offered = [each for each in tables(options) if isinstance(each.get("optionId"), str)][:MOST_OPTIONS]
        yeses = [each for each in offered if each.get("kind") == "allow_once"]
        # Some agents offer a second yes, which also changes their mode.
        self._yeses = [each for each in yeses if not WIDENS.search(string(each.get("name")))] or yeses[:1]
        self._options = self._yeses + [each for each in offered if each.get("kind") == "reject_once"]
        # As it is shown. The call may be patched later.
        self.runs = (call.commands, call.folder) if call.is_plain_command and self._yeses else ((), "")
        names = tuple(shown_line(each.get("name") or each["optionId"]) for each in self._options)
        self.dialog = new_dialog("plan" if call.kind == "switch_mode" else "permission", call.subject, names)

    @property
    def can_approve(self) -> bool:
        return bool(self._yeses)

    def is_refusal(self, response: Response) -> bool:
        return response not in map(self._select, range(len(self._yeses)))

    def respond(self, choice: str, text: str = "") -> Response | None:
        choice = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}.get(text.lower(), choice)
        if choice == "reject":
            return self._select(len(self._yeses)) if self._options != self._yeses else self.cancelled
        if choice == "approve" and not self._yeses:
            raise Refusal('No option of this dialog means "yes, once". It can only be rejected.')
        if (index := 0 if choice == "approve" else _chosen(self.dialog.options, text)) is None:
            raise _no_option(self.dialog.options, text)
        return self._select(index)

    def _select(self, index: int) -> Response:
        return {"outcome": {"outcome": "selected", "optionId": self._options[index]["optionId"]}}


@dataclass
class FormField:
    name: str
    schema: dict[str, Any]
    required: bool
    other: str = ""  # The field that takes words of one's own in this one's place.
    values: list[Any] = field(default_factory=list)
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        source = table(self.schema.get("items")) or self.schema
        if self.schema.get("type") == "boolean":
            pairs: list[tuple[Any, Any]] = [(True, "Yes"), (False, "No")]
        elif isinstance(plain := source.get("enum"), list):
            pairs = [(value, str(value)) for value in plain]
        else:
            choices = tables(source.get("oneOf") or source.get("anyOf"))
            pairs = [(each.get("const"), each.get("title") or str(each.get("const"))) for each in choices]
        self.values = [value for value, _ in pairs[:MOST_OPTIONS]]
        self.labels = tuple(shown_line(label) for _, label in pairs[:MOST_OPTIONS])

    def read(self, text: str) -> Response:
        kind = self.schema.get("type")
        if text == "-" and not self.required:
            return {}
        whole = _chosen(self.labels, text)
        parts = [part.strip() for part in text.split(",")] if kind == "array" and whole is None else [text]
        picked = [self.values[at] for part in parts if (at := _chosen(self.labels, part)) is not None]
        if len(picked) == len(parts):
            return {self.name: picked if kind == "array" else picked[0]}
        if self.other and not text.isdecimal():
            return {self.other: text}
        if self.labels:
            raise _no_option(self.labels, text)
        if kind not in ("integer", "number"):
            return {self.name: parts if kind == "array" else text}
        with contextlib.suppress(ValueError):
            if math.isfinite(number := int(text[:100]) if kind == "integer" else float(text)):
                return {self.name: number}
        raise Refusal(f"{text!r} is not a{' whole' * (kind == 'integer')} number, which the agent asks for.")


class FormRequest:
    """An elicitation, put as one question for each field."""

    def __init__(self, params: dict[str, Any]) -> None:
        schema, self._message = table(params.get("requestedSchema")), shown(params.get("message"))
        self.cancelled = {"action": "cancel"}
        properties = {name: table(each) for name, each in table(schema.get("properties")).items()}
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        others = {
            name: other
            for name in properties
            for other in (f"{name}_other", f"{name}_custom")
            if other in properties
        }
        self._fields = [
            FormField(name, each, name in required, others.get(name, ""))
            for name, each in list(properties.items())[:MOST_OPTIONS]
            if name not in others.values()
        ]
        self._content: Response = {}
        self._done = 0
        self.dialog = self._question()

    def _question(self) -> Dialog:
        if not self._fields:
            return new_dialog("question", self._message or "Go on?", ("Yes", "No"))
        asked, count = self._fields[self._done], len(self._fields)
        lines = [self._message, shown(asked.schema.get("description") or asked.schema.get("title"))]
        lines += ["Name one or more, with commas between."] * (asked.schema.get("type") == "array")
        if count > 1:
            lines.append(f"({self._done + 1} of {count}{'' if asked.required else '; - skips it'})")
        return new_dialog("question", "\n".join(filter(None, lines)) or shown_line(asked.name), asked.labels)

    def respond(self, choice: str, text: str = "") -> Response | None:
        """None while there is a further question."""
        if not self._fields and choice == "answer":
            if (index := _chosen(self.dialog.options, text)) is None:
                raise _no_option(self.dialog.options, text)
            choice = ("approve", "reject")[index]
        if choice == "reject":
            return {"action": "decline"}
        if self._fields:
            if choice == "approve" and "Yes" not in self.dialog.options:
                raise Refusal("This is a question. Give it an answer, or reject it.")
            self._content |= self._fields[self._done].read("Yes" if choice == "approve" else text)
            self._done += 1
        if self._done == len(self._fields):
            return {"action": "accept", "content": self._content}
        self.dialog = self._question()
        return None


class UnaskedCommand:
    """The client's own question, about an agent that it has paused."""

    def __init__(self, agent: str, call: ToolCall) -> None:
        self.cancelled: Response = {}
        text = (
            f"It is paused, as it ran a command without asking, outside a sandbox:\n{call.subject}\n"
            "Approve to let it go on so. "
            f'For good, set under [agents.{agent}.acp]: unasked_commands = "allow"'
        )
        self.dialog = new_dialog("setup", text, ("Let it run commands without asking",))

    def respond(self, choice: str, text: str = "") -> Response | None:
        if choice != "approve" and _chosen(self.dialog.options, text) is None:
            raise Refusal("It stays paused. Approve to let it go on, or else stop the ticket.")
        return {}


AgentRequest = PermissionRequest | FormRequest | UnaskedCommand
