"""What a gate costs beyond its checks, in a large repository."""

import asyncio
import os
import time
from statistics import median

import pytest

from tests.support.job_bench import JobBench
from wavedeck.supervisor.system.sandbox.availability import trouble

from .commands import fast_import, scratch_repo

FILES = 50_000
# A stand-in for `node_modules`, with a check that spoils a little of it.
MANY = "for a in $(seq 200); do mkdir -p deps/$a; for b in $(seq 100); do echo $b > deps/$a/$b; done; done"
SPOIL = "echo spoiled | tee deps/1/1 deps/2/left p0/left"


def cpu():
    return sum(os.times()[:4])


def fill(repo):
    files = (f"M 644 inline p{n // 1000}/d{n // 10}/f{n}\ndata 6\n{n:05}\n" for n in range(FILES))
    head = f"commit refs/heads/main\ncommitter A <a@example.com> 1 +0000\ndata 0\nfrom {repo.start}\n"
    fast_import(repo, head + "".join(files))
    repo.git("read-tree", "main")


async def own_cost(repo, bench, check, repeats):
    """Medians in milliseconds, with a new commit each time."""
    cpus, times = [], []
    for _ in range(repeats + 2):  # git reads again the files that were written in the index's own second.
        repo.write("notes.txt", str(time.time()))
        repo.git("add", "notes.txt")
        repo.git(
            "update-ref", "HEAD", repo.git("commit-tree", "-p", "HEAD", "-m", "Note", repo.git("write-tree"))
        )
        began, used = time.perf_counter(), cpu()
        await bench.gate(check)
        cpus.append(cpu() - used)
        times.append(time.perf_counter() - began)
    figures = {"ms": median(times[2:]), "ms of CPU": median(cpus[2:]), "ms for the first": times[0]}
    return {name: round(seconds * 1000) for name, seconds in figures.items()}


def large_repository(confined, repeats):
    with scratch_repo() as repo, pytest.MonkeyPatch.context() as patch:
        fill(repo)
        bench, how = JobBench(repo, patch), ", confined" * confined
        bench.configure(confined=confined)
        work = f"a gate's own cost, {FILES:,} files{how} (target: 500 ms)"
        yield {"work": work, **asyncio.run(own_cost(repo, bench, "true", repeats))}
        bench.configure(setup=(MANY,), inputs=())
        yield {
            "work": f"with 20,000 more from setup{how}",
            **asyncio.run(own_cost(repo, bench, SPOIL, repeats)),
        }


def measure(quick):
    for confined in (False,) if trouble() else (False, True):
        yield from large_repository(confined, 3 if quick else 9)
