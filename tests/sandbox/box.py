"""A confined executor over a scratch folder."""

import functools

import pytest

from wavedeck.supervisor.system.executor import LocalExecutor
from wavedeck.supervisor.system.sandbox.availability import trouble
from wavedeck.supervisor.system.sandbox.confined import ConfinedExecutor
from wavedeck.supervisor.system.sandbox.spec import Mount, Network, Sandbox

ENV = {"PATH": "/usr/bin:/bin"}
_trouble = functools.cache(trouble)


def need_sandbox():
    if why := _trouble():
        pytest.skip(why)


class Box:
    """`home` is seen inside as `seen_home`, which is a real folder outside too."""

    def __init__(self, scratch):
        self.work, self.home, self.seen_home = scratch / "work", scratch / "private", scratch / "home"
        for folder in (self.work, self.home, self.seen_home):
            folder.mkdir()
        self.mounts = [Mount("write", self.work), Mount("write", self.seen_home, self.home)]
        self.network, self.refused = Network(), []
        self.local = LocalExecutor(str(scratch), scratch)
        self.executor = ConfinedExecutor(self.local, self.describe, self.refused.append)

    def describe(self, env):
        passed = {name: value for name, value in env.items() if name != "TOKEN"}
        return Sandbox(self.mounts, passed, self.network)

    def sh(self, script, *, confined=True, env=(), input=b"", timeout=30, online=False):
        executor, env = self.executor if confined else self.local, ENV | dict(env)
        return executor.run(
            ["sh", "-c", script], self.work, env=env, input=input, timeout=timeout, online=online
        )

    def read(self, name):
        return (self.work / name).read_text() if (self.work / name).exists() else ""
