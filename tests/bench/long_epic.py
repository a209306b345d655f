"""A real supervisor's time and memory over a whole epic, with instant agents and gates."""

import time

from tests.support.faults import supervisor_of

from .commands import scratch_repo, write_markdown


def whole_epic(size):
    with scratch_repo() as repo:
        write_markdown(repo, range(1, size + 1))
        repo.settings()
        repo.commit()
        began, memory = time.perf_counter(), {}  # By the number of tickets that have begun.
        repo.detach("--auto")
        supervisor = supervisor_of(repo)
        while repo.read(".git/wavedeck/unfinished.json") != "[]":
            assert time.perf_counter() - began < 60 + size * 20, repo.status()
            memory[len(repo.steps())] = supervisor.memory_info().rss / 1e6
            used = supervisor.cpu_times()
            time.sleep(0.1)
        seconds = time.perf_counter() - began
        assert (
            sum(name.endswith(".out") for name in repo.git("ls-tree", "--name-only", "main").split()) == size
        )
        tenth, half, end = (min(n for n in memory if n >= part * max(memory)) for part in (0.1, 0.5, 1))
        return {
            "work": f"an epic of {size:,} tickets (target: flat memory)",
            "ms a ticket": round(seconds * 1000 / size),
            "of the supervisor's own CPU": round(sum(used[:2]) * 1000 / size),
            "MB after a tenth": round(memory[tenth], 1),
            "at half way": round(memory[half], 1),
            "at the end": round(memory[end], 1),
            "KB a ticket in the second half": round((memory[end] - memory[half]) * 2000 / size, 1),
        }


def measure(quick):
    return map(whole_epic, (30,) if quick else (30, 300, 3_000))
