"""A scripted model on loopback. A test says what it does, turn by turn, and looks at what it was sent."""

import json
import re
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .billing import Bill
from .dialects import AIDER_MODEL, DIALECTS, Hang, Large, Refuse, Report, Say, Write, edit_block

REPORT_FILE = re.compile(r"write this JSON to the file (\S+?\.json)")
# How Claude Code, Codex, Gemini CLI and OpenCode ask for the summary that is to replace a conversation.
COMPACTING = re.compile(
    "create a detailed summary of|CONTEXT CHECKPOINT COMPACTION|distilling chat history|anchored summary"
)


@dataclass
class Part:
    """The replies that are still to come for one role of one ticket, and the requests that it has had."""

    replies: deque = field(default_factory=deque)
    requests: list = field(default_factory=list)
    summary: str = ""
    context: int | None = None  # Of the latest reply, if that was large.

    def heard(self, words):
        return any(words in request for request in self.requests)

    def results(self):
        """Each command that Claude Code ran, with whether it failed and what it printed."""
        commands, results = {}, {}
        for request in self.requests:
            contents = (message["content"] for message in json.loads(request)["messages"])
            for block in (block for each in contents if isinstance(each, list) for block in each):
                if block["type"] == "tool_use":
                    commands[block["id"]] = block["input"].get("command")
                elif block["type"] == "tool_result":
                    result = (bool(block.get("is_error")), str(block["content"]))
                    results.setdefault(commands[block["tool_use_id"]], result)
        return results

    def reply_to(self, request, has_tools):
        self.requests.append(request)
        self.context = None
        reported, self.summary = self.summary, ""
        # The request that brings the result of writing a report ends that turn.
        if not self.replies or (has_tools and reported and reported in request):
            return Say("That is all.")
        reply = self._next(request)
        if (
            not has_tools
            and isinstance(reply, Write)
            and self.replies
            and isinstance(self.replies[0], Report)
        ):
            return Say(f"{edit_block(reply)}\n{self._next(request).text}")  # One answer must hold both.
        return reply

    def _next(self, request):
        """A report goes by the route that the prompt names, so wrong instructions fail the test."""
        while callable(reply := self.replies.popleft()):  # The test's own doing, while the agent waits.
            reply()
        if isinstance(reply, Large):
            reply, self.context = reply.reply, reply.context
        if not isinstance(reply, Report):
            return reply
        self.summary = f"Done in {len(self.requests)} requests."
        report = json.dumps({"status": "done", "summary": self.summary, "outputs": reply.outputs})
        if files := REPORT_FILE.findall(request):
            return Write(files[-1], report)
        word = re.findall(r"the word (\S+), a space", request)
        return Say(f"Finished.\n\n{word[-1]} {report}" if word else "Nobody said how to report.")


class Model:
    def __init__(self, address="127.0.0.1"):
        self.parts = defaultdict(Part)
        self.asked_for = []  # The model that each request names, and its body.
        self.bill = Bill()
        self.allowance = None  # For a subscriber, the shares that are used of a short and a long window.
        self.closing = threading.Event()
        self.hanging = threading.Event()
        self._server = ThreadingHTTPServer((address, 0), Handler)
        self._server.model = self
        self.url = f"http://{address}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def script(self, cue, *replies, reviewing=False):
        """Queues replies for the conversation whose prompt holds `cue`."""
        part = self.parts[cue, reviewing]
        part.replies += replies
        return part

    def reply_to(self, request, dialect):
        """Bills it too, unless it is refused or never answered."""
        reviewing = r"{\"verdict\"" in request
        cue = next((cue for cue, role in list(self.parts) if cue in request and role == reviewing), None)
        part = None if cue is None else self.parts[cue, reviewing]
        if part and COMPACTING.search(request):
            route = "".join(f" Last, {found[0]} ." for found in REPORT_FILE.finditer(request))
            kind, reply = "compaction", Say(f"<summary>{cue}{route}</summary>")
        elif not dialect.is_turn():
            kind, reply = "aside", Say(dialect.ASIDE)
        elif part:
            kind, reply = "turn", part.reply_to(request, dialect.model != AIDER_MODEL)
        else:
            kind, reply = "turn", Say("Nothing is scripted for this.")
        if not isinstance(reply, Hang | Refuse):
            dialect.charge = self.bill.charge(kind, cue, dialect, kind != "aside" and part and part.context)
        return reply

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.send_json(404, {})

    do_HEAD = do_GET

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dialect = next((kind(body, self.path) for kind in DIALECTS if kind.PATH in self.path), None)
        if dialect is None or "count" in self.path.lower():
            self.send_json(200, {"input_tokens": 1, "totalTokens": 1})
            return
        request = json.dumps(body, ensure_ascii=False)
        model.asked_for.append((body.get("model") or self.path, request))
        reply = model.reply_to(request, dialect)
        if isinstance(reply, Hang):
            model.hanging.set()
            model.closing.wait()
        elif isinstance(reply, Refuse):
            self.send_json(reply.status, dialect.error(reply), final=reply.final)
        elif not (body.get("stream") or "stream" in self.path):
            self.send_json(
                200, dialect.whole(reply.text) if isinstance(reply, Say) else dialect.whole_call(reply)
            )
        else:
            self.stream(dialect.events(reply), dialect.allowance(*model.allowance) if model.allowance else {})

    def stream(self, events, headers):
        self.send_response(200)
        for name, value in headers.items():
            self.send_header(name, value)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())

    def send_json(self, status, value, final=False):
        self.send_response(status)
        if final:
            self.send_header("x-should-retry", "false")
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(json.dumps(value).encode())
