"""Whether a command really serves ACP. No session is opened, so nothing reaches a model or its settings."""

import asyncio
import signal
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...agents.command_line import plan_launch
from ...agents.profile import Profile
from ..runners.acp.agent_process import AgentProcess
from ..runners.acp.untrusted import shown_line, table
from ..runners.acp.wire import GREETING

PATIENCE = 60


def greeting_fault(profile: Profile, program: str, env: Mapping[str, str]) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        plan = plan_launch(
            profile,
            role="ticket",
            exchange=folder,
            folder=folder,
            git_dir=folder,
            prompt="",
            conversation=None,
            allowed=(),
            wavedeck="wavedeck",
        )
        for path, text in plan.files.items():
            path.write_text(text, encoding="utf-8")
        try:
            why = asyncio.run(_greet([program, *plan.argv[1:]], folder, {**env, **plan.env}))
        except OSError as error:
            why = str(error.strerror)
    return why and f"{profile.name} is no ACP agent: {why}\nSee `command` in [agents.{profile.name}]."


async def _greet(argv: list[str], folder: Path, env: Mapping[str, str]) -> str:
    agent = AgentProcess(argv, folder, env)
    try:
        await agent.connect()
        async with asyncio.timeout(PATIENCE):
            await agent.send({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": GREETING})
            while (message := await agent.receive()) and "method" in message:
                pass
            if not message:
                await agent.draining
        if message:
            speaks = table(message.get("result")).get("protocolVersion") == GREETING["protocolVersion"]
            return "" if speaks else shown_line(str(message.get("error") or "it speaks another version."))
        return f"it exits. {shown_line(agent.last_output[-300:])}".strip()
    except (TimeoutError, ConnectionError):
        return f"it says nothing in the protocol. {shown_line(agent.last_output[-300:])}".strip()
    finally:
        agent.signal(signal.SIGKILL)
        await agent.close()
        await agent.wait()
