"""The functions of `proc_files.py`, for a system that has no /proc."""

from collections.abc import Callable
from typing import TypeVar

import psutil

Answer = TypeVar("Answer")


def _asking(ask: Callable[[psutil.Process], Answer]) -> Callable[[int], Answer]:
    def answer(pid: int) -> Answer:
        try:
            with (process := psutil.Process(pid)).oneshot():
                return ask(process)
        except psutil.AccessDenied:
            raise PermissionError(pid) from None
        except psutil.Error:
            raise ProcessLookupError(pid) from None

    return answer


pids, boot_time = psutil.pids, psutil.boot_time
entry = _asking(lambda process: (process, process.ppid(), process.status() == psutil.STATUS_ZOMBIE))
start_time = _asking(psutil.Process.create_time)
program_name = _asking(psutil.Process.name)
arguments = _asking(psutil.Process.cmdline)
environment = _asking(psutil.Process.environ)
folder = _asking(psutil.Process.cwd)
has_terminal = _asking(lambda process: bool(process.terminal()))
open_paths = _asking(lambda process: [file.path for file in process.open_files()])
activity = _asking(lambda process: (sum(process.cpu_times()[:4]), sum(process.num_ctx_switches())))
