"""What the sandbox adds to a launch, and to an agent's memory."""

import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from tests.sandbox.box import ENV, Box
from wavedeck.supervisor.system.sandbox.availability import trouble
from wavedeck.supervisor.system.sandbox.confined import PYTHON

from .commands import timed

CALL = "import urllib.request; urllib.request.urlopen('http://refused.invalid')"


def memory(box, agents):
    """Of the three processes round an agent that has used the proxy. PSS, in MB."""
    script = f'{PYTHON} -ISc "{CALL}" 2>/dev/null; echo; read _'
    argv, env = box.executor.command(["sh", "-c", script], box.work, ENV)
    with ExitStack() as running:
        wardens = [
            running.enter_context(subprocess.Popen(argv, env=env, stdin=-1, stdout=-1)) for _ in range(agents)
        ]
        for warden in wardens:
            warden.stdout.readline()
        first = psutil.Process(wardens[0].pid)
        return round(
            sum(p.memory_full_info().pss for p in [first, *first.children(recursive=True)[:2]]) / 1e6, 1
        )


def measure(quick):
    if why := trouble():
        return [{"work": "the sandbox", "skipped": why}]
    with tempfile.TemporaryDirectory(prefix="wd") as scratch:
        box = Box(Path(scratch))

        def ms(**how):
            return timed(lambda: box.sh(":", **how), 9 if quick else 41)

        return [
            {
                "work": "a confined launch (targets: 50 ms, 10 MB an agent)",
                "ms": ms(online=True),
                "ms offline": ms(),
                "ms unconfined": ms(confined=False),
                "MB alone": memory(box, 1),
                "MB each of 8": memory(box, 8),
            }
        ]
