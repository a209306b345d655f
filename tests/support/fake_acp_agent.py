"""A small ACP agent. A prompt's lines that start with `do:` are its script; with none, it does the step.

It logs each message that it gets to $HOME/acp.log.
"""

import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

SETTINGS = f'protocol = "acp"\ncommand = {json.dumps([os.path.realpath(sys.executable), "-IS", __file__])}'
OPTIONS = [
    {"optionId": "always", "kind": "allow_always", "name": "Always"},
    {"optionId": "no", "kind": "reject_once", "name": "No"},
    {"optionId": "yes", "kind": "allow_once", "name": "Yes"},
]
MODELS = [{"value": "small", "name": "Small"}, {"value": "large", "name": "Large"}]
numbers = itertools.count()


def logged(home, method):
    messages = map(json.loads, (home / "acp.log").read_text().splitlines())
    return [each.get("params", each) for each in messages if each.get("method") == method]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    if not (line := sys.stdin.readline()):
        sys.exit()
    with open(Path.home() / "acp.log", "a") as log:
        log.write(line)
    return json.loads(line)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s/1", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask(method, **params):
    send(id=(number := next(numbers)), method=method, params={"sessionId": "s/1", **params})
    while (message := receive()).get("id") != number or "method" in message:
        pass
    return message["result"]


def run(command, asks=True):
    call = {"toolCallId": f"c{next(numbers)}"}
    update("tool_call", **call, title=command[:9], kind="execute", rawInput={"command": command})
    if (
        asks
        and ask("session/request_permission", toolCall=call, options=OPTIONS)["outcome"].get("optionId")
        != "yes"
    ):
        update("tool_call_update", **call, status="failed")
        return False
    done = subprocess.run(command, shell=True, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    update(
        "tool_call_update", **call, status="failed" if done.returncode else "completed", rawOutput=done.stdout
    )
    return True


def report():
    Path(f"{os.environ['WAVEDECK_TICKET']}.txt").write_text("work\n")
    done = {"status": "done", "summary": "Did it.", "outputs": {"verdict": "pass"}}
    Path(os.environ["WAVEDECK_REPORT"]).write_text(json.dumps(done))


def turn(text):
    for verb, words in re.findall(r"^do: (\w+) ?(.*)", text, re.M) or [("report", "")]:
        if verb == "say":
            say(words.encode().decode("unicode_escape"))
        elif verb in ("run", "unasked") and not run(words, asks=verb == "run"):
            break
        elif verb == "question":
            choice = {"type": "string", "enum": words.split()}
            say(
                json.dumps(
                    ask("elicitation/create", message="Which?", requestedSchema={"properties": {"q": choice}})
                )
            )
        elif verb == "cost":
            update("usage_update", used=1, size=10, cost={"amount": float(words), "currency": "USD"})
        elif verb == "fail":
            return {"error": {"code": -32603, "message": "Internal error", "data": {"message": words}}}
        elif verb == "wait":
            while (message := receive()).get("method") != "session/cancel":
                send(id=message.get("id"), error={"code": -32601, "message": "Method not found"})
            return {"result": {"stopReason": "cancelled", "usage": {"inputTokens": 7, "outputTokens": 1}}}
        elif verb == "noise":
            print("\x1b[2Jnot json\n[1]\n" + "x" * int(words), flush=True)
            print("\x1b]0;title\x07on stderr\n" * 20_000, file=sys.stderr, flush=True)
        elif verb == "exit":
            sys.exit(words)
        elif verb == "report":
            report()
    return {"result": {"stopReason": "end_turn"}}


def respond(method, params):
    session = {
        "configOptions": [{"id": "m", "category": "model", "currentValue": "small", "options": MODELS}]
    }
    if method == "initialize":
        return {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
    if method == "session/new" and "--signed-out" in sys.argv:
        return {"error": {"code": -32000, "message": "Authentication required"}}
    if method == "session/new" and "--offline" in sys.argv:
        return {"error": {"code": -32603, "message": "Connection refused"}}
    if method == "session/new":
        return {"result": {"sessionId": "s/1", **session}}
    if method == "session/load" and params["sessionId"] == "s/1":
        say("Something from long ago.")
        return {"result": session}
    if method == "session/prompt":
        return turn(params["prompt"][0]["text"])
    if params.get("modeId") == "ask" or params.get("value") == "large":
        return {"result": {}}
    return {"error": {"code": -32602, "message": "Invalid params"}}


if __name__ == "__main__":
    while True:
        if "id" in (request := receive()) and "method" in request:
            send(id=request["id"], **respond(request["method"], request["params"]))
