"""What the scripted model can do, and how each provider's API says it."""

import json
import re
import time
import uuid
from dataclasses import dataclass, field

from .billing import USUAL_CONTEXT
from .offered_tools import ask_call, read_call, run_call, write_call

AIDER_MODEL = "for-aider"
SLOW_BLOCK = 0.5  # Seconds, so that a block of a large answer is logged before its usage is final.


@dataclass
class Say:
    text: str


@dataclass
class Write:
    path: str
    text: str


@dataclass
class Read:
    """The end of a file, from this line on."""

    path: str
    line: int


@dataclass
class Run:
    command: str
    unsandboxed: bool = False  # Codex asks only before it leaves its sandbox.
    background: bool = False  # For Claude Code.


@dataclass
class Ask:
    question: str
    choices: tuple[str, ...]

    def as_tool_input(self, **extra):
        options = [{"label": choice, "description": f"Go with {choice}"} for choice in self.choices]
        return {"questions": [{"question": self.question, "header": "Choice", "options": options, **extra}]}


@dataclass
class Use:
    """Any tool of a program that uses chat completions."""

    name: str
    given: dict


@dataclass
class Delegate:
    """Gives a subagent this task, which is the cue of its own script."""

    task: str


@dataclass
class Large:
    """A reply that is billed for so many tokens of context. Past its own limit, a program compacts."""

    reply: object
    context: int


@dataclass
class Report:
    outputs: dict = field(default_factory=dict)


@dataclass
class Refuse:
    status: int
    message: str
    final: bool = False  # Claude Code then stops trying, as it does after some minutes.


class Hang:
    pass


def edit_block(write):
    return f"{write.path}\n```\n<<<<<<< SEARCH\n=======\n{write.text}>>>>>>> REPLACE\n```\n"


class Dialect:
    ASIDE = '{"title": "A scripted task"}'  # For the requests that a program makes on its own account.
    CACHE_WRITES = 0  # How many kinds the provider charges for.

    def __init__(self, body, path=""):
        self.body = body
        self.id = uuid.uuid4().hex
        self.model = body.get("model") or re.split("[/:]", path.partition(self.PATH)[2])[0]
        self.charge = None

    def allowance(self, short, long):
        """The headers that tell a subscriber what share of each window is used."""
        return {}

    def is_turn(self):
        return bool(self.body.get("tools"))

    def error(self, refusal):
        kind = {401: "authentication_error", 429: "rate_limit_error"}.get(refusal.status, "api_error")
        return {"type": "error", "error": {"type": kind, "code": refusal.status, "message": refusal.message}}


class Anthropic(Dialect):
    PATH = "/v1/messages"
    CACHE_WRITES = 2

    def allowance(self, short, long):
        headers = {"anthropic-ratelimit-unified-status": "allowed"}
        for window, used, seconds in (("5h", short, 3600), ("7d", long, 86400)):
            headers[f"anthropic-ratelimit-unified-{window}-utilization"] = used
            headers[f"anthropic-ratelimit-unified-{window}-reset"] = int(time.time()) + seconds
        return headers

    def whole(self, text):
        return self._message([{"type": "text", "text": text}]) | {"stop_reason": "end_turn"}

    def events(self, reply):
        if isinstance(reply, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
        else:
            name, given = self._tool(reply)
            block = {"type": "tool_use", "id": f"toolu_{self.id}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        ending = {"stop_reason": "end_turn" if isinstance(reply, Say) else "tool_use"}
        opening = self._message([])
        opening["usage"]["output_tokens"] = 1
        yield {"type": "message_start", "message": opening}
        blocks = [(block, delta)]
        if self.charge.prompt > 2 * USUAL_CONTEXT:
            blocks.insert(0, ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Let me see."}))
        for index, (block, delta) in enumerate(blocks):
            time.sleep(index * SLOW_BLOCK)
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": self.charge.output}}
        yield {"type": "message_stop"}

    def _message(self, content):
        charge = self.charge
        usage = {
            "input_tokens": charge.fresh,
            "output_tokens": charge.output,
            "cache_read_input_tokens": charge.cache_read,
            "cache_creation_input_tokens": charge.cache_write + charge.hour_write,
            "cache_creation": {
                "ephemeral_5m_input_tokens": charge.cache_write,
                "ephemeral_1h_input_tokens": charge.hour_write,
            },
        }
        about = {"id": f"msg_{self.id}", "type": "message", "role": "assistant", "model": self.body["model"]}
        return about | {"content": content, "usage": usage}

    def _tool(self, reply):
        match reply:
            case Write(path, text):
                return "Write", {"file_path": path, "content": text}
            case Read(path, line):
                return "Read", {"file_path": path, "offset": line}
            case Run(command):
                background = {"run_in_background": True} if reply.background else {}
                return "Bash", {"command": command, "description": "Run a command"} | background
            case Delegate(task):
                given = {"description": "An errand", "prompt": task, "subagent_type": "general-purpose"}
                return "Agent", given | {"run_in_background": False}
        return "AskUserQuestion", reply.as_tool_input(multiSelect=False)


class Responses(Dialect):
    PATH = "/v1/responses"
    CACHE_WRITES = 1

    def allowance(self, short, long):
        headers = {}
        for window, used, minutes in (("primary", short, 300), ("secondary", long, 10080)):
            headers[f"x-codex-{window}-used-percent"] = used * 100
            headers[f"x-codex-{window}-window-minutes"] = minutes
            headers[f"x-codex-{window}-reset-at"] = int(time.time()) + minutes * 6
        return headers

    def is_turn(self):
        return "title" not in json.dumps(self.body.get("text"))

    def events(self, reply):
        if isinstance(reply, Say):
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.text}],
            }
        elif isinstance(reply, Delegate):
            given = {"task_name": "errand", "message": reply.task, "fork_turns": "none"}
            item = {"type": "function_call", "call_id": f"call_{self.id}", "arguments": json.dumps(given)}
            item |= {"namespace": "collaboration", "name": "spawn_agent"}
        else:
            script = f"text(await tools.{self._call(reply)})"
            item = {"type": "custom_tool_call", "call_id": f"call_{self.id}", "name": "exec", "input": script}
        yield {"type": "response.created", "response": {"id": self.id}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item | {"id": f"i_{self.id}"}}
        yield {"type": "response.completed", "response": {"id": self.id, "usage": self._usage()}}

    def _usage(self):
        charge = self.charge
        return {
            "input_tokens": charge.prompt,
            "input_tokens_details": {
                "cached_tokens": charge.cache_read,
                "cache_write_tokens": charge.cache_write,
            },
            "output_tokens": charge.output,
            "output_tokens_details": {"reasoning_tokens": charge.reasoning},
            "total_tokens": charge.prompt + charge.output,
        }

    def _call(self, reply):
        if isinstance(reply, Write):
            added = "".join(f"+{line}\n" for line in reply.text.splitlines())
            patch = f"*** Begin Patch\n*** Add File: {reply.path}\n{added}*** End Patch"
            return f"apply_patch({json.dumps(patch)})"
        if isinstance(reply, Read):
            reply = Run(f"tail -n +{reply.line} {reply.path}")
        outside = {"sandbox_permissions": "require_escalated", "justification": "May I?"}
        return f"exec_command({json.dumps({'cmd': reply.command} | (outside if reply.unsandboxed else {}))})"


class Gemini(Dialect):
    PATH = "/v1beta/models/"
    ASIDE = '{"complexity_reasoning": "Small.", "complexity_score": 1, "next_speaker": "user"}'

    def is_turn(self):
        return any(tool.get("functionDeclarations") for tool in self.body.get("tools", []))

    def whole(self, text):
        return self._candidate({"text": text})

    def events(self, reply):
        match reply:
            case Say(text) if '"name": "complete_task"' in json.dumps(self.body.get("tools")):
                call = {"name": "complete_task", "args": {"result": {"response": text}}}  # A subagent's end.
            case Say(text):
                yield self.whole(text)
                return
            case Write(path, text):
                call = {"name": "write_file", "args": {"file_path": path, "content": text}}
            case Read(path, line):
                call = {"name": "read_file", "args": {"file_path": path, "start_line": line}}
            case Run(command):
                call = {"name": "run_shell_command", "args": {"command": command}}
            case Delegate(task):
                call = {"name": "invoke_agent", "args": {"agent_name": "generalist", "prompt": task}}
            case _:
                call = {"name": "ask_user", "args": reply.as_tool_input(type="choice")}
        yield self._candidate({"functionCall": call})

    def _candidate(self, part):
        charge = self.charge
        usage = {
            "promptTokenCount": charge.prompt,
            "cachedContentTokenCount": charge.cache_read,
            "candidatesTokenCount": charge.answer,
            "thoughtsTokenCount": charge.reasoning,
            "totalTokenCount": charge.prompt + charge.output,
        }
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": usage}


class Chat(Dialect):
    """OpenCode is given tools. aider has none, and finds edits and commands in the text."""

    PATH = "/v1/chat/completions"

    def is_turn(self):
        return super().is_turn() or (self.body["model"] == AIDER_MODEL and self.body.get("stream"))

    def whole(self, text):
        choice = {"index": 0, "message": {"role": "assistant", "content": text}}
        return {"choices": [choice], "usage": self._usage()}

    def whole_call(self, reply):
        message = {"role": "assistant", "content": None, "tool_calls": [self._call(reply)]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        return {"choices": [choice], "usage": self._usage()}

    def _usage(self):
        charge = self.charge
        return {
            "prompt_tokens": charge.prompt,
            "prompt_tokens_details": {"cached_tokens": charge.cache_read},
            "completion_tokens": charge.output,
            "completion_tokens_details": {"reasoning_tokens": charge.reasoning},
            "total_tokens": charge.prompt + charge.output,
        }

    def events(self, reply):
        called = not isinstance(reply, Say) and "tools" in self.body
        delta = {"tool_calls": [self._call(reply)]} if called else {"content": self._text(reply)}
        for part, ending in (({"role": "assistant"} | delta, None), ({}, "tool_calls" if called else "stop")):
            yield {"id": self.id, "choices": [{"index": 0, "delta": part, "finish_reason": ending}]}
        if (self.body.get("stream_options") or {}).get("include_usage"):
            yield {"id": self.id, "model": self.model, "choices": [], "usage": self._usage()}
        yield "[DONE]"

    def _call(self, reply):
        tools = self.body["tools"]
        match reply:
            case Write(path, text):
                name, given = write_call(tools, path, text)
            case Read(path, line):
                name, given = read_call(tools, path, line)
            case Run(command):
                name, given = run_call(tools, command)
            case Use(name, given):
                pass
            case Delegate(task):
                name, given = "task", {"description": "An errand", "prompt": task, "subagent_type": "general"}
            case _:
                name, given = ask_call(tools, reply.as_tool_input())
        if isinstance(given, str):
            return {
                "index": 0,
                "id": f"call_{self.id}",
                "type": "custom",
                "custom": {"name": name, "input": given},
            }
        function = {"name": name, "arguments": json.dumps(given)}
        return {"index": 0, "id": f"call_{self.id}", "type": "function", "function": function}

    def _text(self, reply):
        match reply:
            case Write():
                return edit_block(reply)
            case Run(command):
                return f"```bash\n{command}\n```\n"
        return reply.text


DIALECTS = (Anthropic, Responses, Gemini, Chat)
