"""Reads the records that agent programs keep of their conversations. Any line may be torn or forged."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, get_args

# What it was told, what it said, a tool that it used, or what its pane showed.
Voice = Literal["told", "said", "tool", "screen"]
Utterance = tuple[Voice, str]
LogFormat = Literal["", "claude", "codex", "acp"]

TOOL_SUBJECTS = ("command", "cmd", "file_path", "path", "pattern", "url", "description")
FAULTS = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def logs_named(hooks: bytes) -> list[str]:
    """The files that the hooks give as `transcript_path`, in order."""
    paths = {}
    for line in hooks.splitlines():
        with suppress(*FAULTS):
            if isinstance(path := json.loads(line)["transcript_path"], str) and "\0" not in path:
                paths[path] = True
    return list(paths)


def read_conversation(format: LogFormat, log: bytes, began: float) -> Iterator[Utterance]:
    """A resumed conversation goes on in its old file, so only what followed the launch is taken."""
    for line in log.splitlines():
        with suppress(*FAULTS):
            record = json.loads(line)
            if datetime.fromisoformat(record["timestamp"]).timestamp() >= began:
                yield from ((voice, text.strip()) for voice, text in READERS[format](record) if text.strip())


def _claude(record: Any) -> Iterator[Utterance]:
    if record["type"] in ("user", "assistant") and not (record.get("isMeta") or record.get("isSidechain")):
        content = record["message"]["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "text":
                yield "told" if record["type"] == "user" else "said", block["text"]
            elif block["type"] == "tool_use":
                yield _tool(block["name"], block["input"])


def _codex(record: Any) -> Iterator[Utterance]:
    if record["type"] == "response_item":
        item = record["payload"]
        if item["type"] == "message" and item["role"] in ("user", "assistant"):
            for text in (block.get("text", "") for block in item["content"]):
                if item["role"] == "assistant":
                    yield "said", text
                elif not text.startswith(("<", "# AGENTS.md")):  # Codex adds these itself.
                    yield "told", text
        elif item["type"] == "function_call":
            yield _tool(item["name"], json.loads(item["arguments"]))
        elif item["type"] == "custom_tool_call":
            yield _tool(item["name"], item["input"])


def _acp(record: Any) -> Iterator[Utterance]:
    """What wavedeck's own client has written."""
    if record["voice"] in get_args(Voice):
        yield record["voice"], record["text"]


def _tool(name: str, given: object) -> Utterance:
    if isinstance(given, dict):
        given = next((given[key] for key in TOOL_SUBJECTS if key in given), "")
    return "tool", f"{name} {' '.join(map(str, given)) if isinstance(given, list) else given}"


READERS: dict[str, Callable[[Any], Iterator[Utterance]]] = {"claude": _claude, "codex": _codex, "acp": _acp}
