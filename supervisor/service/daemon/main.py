"""The supervisor's process, from its start under the keeper to its leaving."""

import asyncio
import gc
import json
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...errors import Refusal
from ...system.background import keep_going
from ...system.open_files import file_limit, raise_file_limit
from ...system.shortage import is_shortage
from ...system.threads import ThreadPool
from ..api.remains import kill_other_supervisors
from ..project.paths import Project
from ..storage.event_log import DamagedStore
from .server import SocketServer
from .supervisor import Supervisor

THREADS = 64  # They wait for git, whose hooks may take minutes.
FEWEST_THREADS = 3
FILES_A_THREAD = 12  # Half of them for its git, and half left for the rest of the supervisor.
LAST_UPDATES = 0.6

log = logging.getLogger(__name__)


def serve(lock: int, to_keeper: int, root: str, git_dir: str) -> int:
    """Returns the exit status: 0 if the keeper is to leave too."""
    project = Project(Path(root), Path(git_dir))

    def tell_keeper(env: Mapping[str, str]) -> None:
        with suppress(BrokenPipeError), open(to_keeper, "w", closefd=False) as pipe:
            print(json.dumps(dict(env)), file=pipe)

    raise_file_limit()
    kill_other_supervisors(project)  # Only one whose lock has been deleted can be running.
    with suppress(OSError):  # On a full disk.
        os.pwrite(lock, f"{os.getpid():<10}".encode(), 0)
    try:
        return asyncio.new_event_loop().run_until_complete(_run(project, tell_keeper))
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return 0 if isinstance(refusal, DamagedStore) else 1


async def _run(project: Project, tell_keeper: Callable[[Mapping[str, str]], None]) -> int:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPool(max(FEWEST_THREADS, min(THREADS, file_limit() // FILES_A_THREAD))))
    loop.set_exception_handler(_crash)
    supervisor = Supervisor(project, tell_keeper)
    logging.getLogger().addHandler(supervisor.faults)
    threading.excepthook = lambda fault: log.error("A thread failed", exc_info=fault.exc_value)
    loop.add_signal_handler(signal.SIGTERM, supervisor.leaving.set)
    await supervisor.start()
    server = SocketServer(supervisor)
    await server.listen()
    upkeep = supervisor.spawn("Listening", keep_going("Listening", server.keep_listening))
    gc.freeze()  # What has been imported lives for ever, and need not be searched for cycles.
    gc.enable()
    await supervisor.leaving.wait()
    upkeep.cancel()
    server.close()
    await supervisor.stop()
    for _ in range(int(LAST_UPDATES * 100)):
        if supervisor.listeners:
            await asyncio.sleep(0.01)
    return 0


def _crash(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A fault may have left the state half changed. The store has it whole, and the keeper starts afresh."""
    loop.default_exception_handler(context)
    error = context.get("exception")
    if "handle" in context and not (isinstance(error, OSError) or is_shortage(error)):
        sys.stderr.flush()
        os._exit(1)
