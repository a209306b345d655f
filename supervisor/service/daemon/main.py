"""The supervisor's process, from its start under the keeper to its leaving."""

import asyncio
import gc
import json
import os
import signal
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import Refusal
from ..project.paths import Project
from .server import SocketServer
from .supervisor import Supervisor

THREADS = 64  # They wait for git, whose hooks may take minutes.
LAST_UPDATES = 0.6


def serve(lock: int, to_keeper: int, root: str, git_dir: str) -> int:
    """Returns the exit status: 0 if the keeper is to leave too."""
    project = Project(Path(root), Path(git_dir))

    def tell_keeper(env: Mapping[str, str]) -> None:
        with suppress(BrokenPipeError), open(to_keeper, "w", closefd=False) as pipe:
            print(json.dumps(dict(env)), file=pipe)

    try:
        os.pwrite(lock, f"{os.getpid():<10}".encode(), 0)
        return asyncio.new_event_loop().run_until_complete(_run(project, tell_keeper))
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 1


async def _run(project: Project, tell_keeper: Any) -> int:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    loop.set_exception_handler(_crash)
    supervisor = Supervisor(project, tell_keeper)
    loop.add_signal_handler(signal.SIGTERM, supervisor.leaving.set)
    await supervisor.start()
    server = await SocketServer(supervisor).listen()
    gc.freeze()  # What has been imported lives for ever, and need not be searched for cycles.
    await supervisor.leaving.wait()
    server.close()
    project.socket.unlink(missing_ok=True)
    await supervisor.stop()
    for _ in range(int(LAST_UPDATES * 100)):
        if supervisor.listeners:
            await asyncio.sleep(0.01)
    return 0


def _crash(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A fault may have left the state half changed. The store has it whole, and the keeper starts afresh."""
    loop.default_exception_handler(context)
    if "handle" in context and not isinstance(context.get("exception"), OSError):
        sys.stderr.flush()
        os._exit(1)
