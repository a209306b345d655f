"""Looks for the progress that a screen does not show: in the worktree, and among the agent's processes."""

import asyncio
import contextlib

from ....folders import EXCHANGE
from ....system.executor import LocalExecutor
from ....system.git.command import Git, GitError
from ....system.processes import Usage

AT_WORK = 0.01  # Of one core. Servers that an agent keeps on standby stay below it.
JOB_AT_WORK = 0.04  # Under an agent at rest. A server that polls its files stays below it.
LEAST_CPU = 0.03  # Three ticks of the kernel's count.


def last_change(git: Git) -> float:
    """When a file that git does not ignore was last changed, or a commit made. In Unix seconds."""
    times = [0.0]
    with contextlib.suppress(GitError, OSError):
        changed = [git.folder / name for name in git.uncommitted() if not name.startswith(f"{EXCHANGE}/")]
        for path in changed:
            # A deletion shows in the folder that held the file.
            found = next(each for each in (path, *path.parents) if each.exists()).lstat()
            times.append(min(found.st_mtime, found.st_ctime))  # An unpacked file may be dated in the future.
        times.append((git.own_folder() / "logs" / "HEAD").stat().st_mtime)
    return max(times)


async def tools_work(
    executor: LocalExecutor, pid: int, seconds: float, *, animated: bool, share: float = AT_WORK
) -> bool:
    """Whether, over the next while, any process under the agent computes."""
    before = await executor.usage(pid)
    await asyncio.sleep(seconds)
    after = await executor.usage(pid)
    agent = _drawer(before, after) if animated else pid
    tools: set[int | None] = {agent}
    used = 0.0
    for child, now in after.items():
        if now.parent in tools:
            tools.add(child)
            used += now.cpu - (before[child].cpu if child in before else 0)
    return used >= max(share * seconds, LEAST_CPU)


async def computes(executor: LocalExecutor, pid: int, seconds: float) -> bool:
    """Whether, over the next while, the agent and all under it use more than they would at rest."""
    before = await executor.usage(pid)
    await asyncio.sleep(seconds)
    after = await executor.usage(pid)
    used = sum(now.cpu - (before[each].cpu if each in before else 0) for each, now in after.items())
    return used >= max(JOB_AT_WORK * seconds, LEAST_CPU)


def _drawer(before: dict[int, Usage], after: dict[int, Usage]) -> int | None:
    """The process that draws the spinner is the agent itself. Any above it are launchers, fast asleep."""
    return next(
        (pid for pid, now in after.items() if pid in before and now.wakes > before[pid].wakes + 2), None
    )
