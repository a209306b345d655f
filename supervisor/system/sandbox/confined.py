"""Runs a work folder's commands in a sandbox."""

import asyncio
import contextlib
import json
import marshal
import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from pathlib import Path

from ..executor import LocalExecutor
from ..process_table import family
from ..processes import WARDEN_MARK
from ..programs import Outcome, Stdin, folder_or_root, run_program, scratch_file
from ..shell import Shell, Spawner
from ..threads import blocking
from .bubblewrap import bwrap_line
from .first_process import preside
from .launcher import INSIDE, PLAN, TERMINAL
from .reach import as_address, is_loopback, plain_host
from .spec import Endpoint, Mount, Network, Sandbox
from .warden import ward

PACKAGE = Path(__file__).parent
PACKAGE_INSIDE = Path("/.wavedeck/sandbox")
PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))  # Not a virtual environment's.
BREW = Path("/home/linuxbrew/.linuxbrew")  # Its Python needs its loader and libraries.
OF_ANOTHER_TERMINAL = (*TERMINAL, "TMUX", "TMUX_PANE", "COLUMNS", "LINES")
# tmux adds its server's environment, and the warden starts in the work folder, where a relative path leads.
NO_LIBRARIES = dict.fromkeys(("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT"), "")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")  # For a proxy that speaks TLS.

Describe = Callable[[Mapping[str, str]], Sandbox]


class ConfinedExecutor:
    """`describe` is given the environment that was asked for, and may block briefly."""

    def __init__(self, local: LocalExecutor, describe: Describe, refused: Callable[[Endpoint], None]) -> None:
        self._local, self._describe, self._refused = local, describe, refused

    def command(
        self, argv: Sequence[str], folder: Path, env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        sandbox = self._describe(env)
        inside = {name: value for name, value in sandbox.env.items() if name not in OF_ANOTHER_TERMINAL}
        hooks = []
        if name := env.get("WAVEDECK_HOOKS"):
            top = folder if Path(name).is_relative_to(folder) else Path(name).parent.parent
            hooks = [str(top), *Path(name).relative_to(top).parts]
        line, outside = _kept(replace(sandbox, env=inside), argv, folder, env, hooks=hooks)
        return line, outside | {name: env[name] for name in TERMINAL if name in env}

    def run(
        self,
        argv: Sequence[str],
        folder: Path,
        *,
        env: Mapping[str, str],
        input: Stdin,
        timeout: float,
        online: bool = False,
    ) -> Outcome:
        sandbox, folder = self._describe(env), folder_or_root(folder)
        if online:
            with contextlib.closing(_Refusals(self._refused)) as log:
                line, outside = _kept(sandbox, argv, folder, env, log=log.handle)
                outcome = run_program(line, env=outside, input=input, timeout=timeout, handles=[log.handle])
        else:
            outcome = _run_offline(sandbox, argv, folder, input, timeout)
        # bubblewrap tells of a signal as a shell does. 129 is git's status for a wrong option.
        return replace(outcome, status=128 - outcome.status) if 129 < outcome.status < 160 else outcome

    def shell(
        self, folder: Path, env: Mapping[str, str], timeout: float
    ) -> AbstractAsyncContextManager[Shell]:
        return self._local.shell_of(_SandboxSpawner(folder, env, self._describe, self._refused), timeout)


def _run_offline(
    sandbox: Sandbox, argv: Sequence[str], folder: Path, input: Stdin, timeout: float
) -> Outcome:
    """With no --die-with-parent, so that git finishes even if we are killed."""

    def send(bwrap: int, number: signal.Signals) -> None:
        for process in family(bwrap)[1:]:  # Its own end would leave git no time to remove its locks.
            process.send(number)

    if any("\0" in name + value for name, value in sandbox.env.items()):  # It would start another option.
        raise ValueError("embedded null byte")
    with scratch_file() as options:
        options.write(
            os.fsencode("".join(f"--setenv\0{name}\0{value}\0" for name, value in sandbox.env.items()))
        )
        options.seek(0)
        handle = options.fileno()
        line = [*bwrap_line(sandbox.mounts, folder, own_network=True), "--args", str(handle), "--", *argv]
        return run_program(
            line, env={}, input=input, timeout=timeout, handles=[handle], send=send, sweep=True
        )


def _kept(
    sandbox: Sandbox,
    argv: Sequence[str],
    folder: Path,
    asked: Mapping[str, str],
    *,
    hooks: Sequence[str] = (),
    log: int | None = None,
    orders: Sequence[int] = (),
) -> tuple[list[str], dict[str, str]]:
    """The warden's command line and environment. It bears the marks that were `asked` for."""
    network = sandbox.network
    places = _places(network)
    plan = {
        "reach": network.reach,
        "endpoints": [tuple(endpoint) for endpoint in network.endpoints],
        "proxies": dict(network.proxies),
        "ports": [port for _, port in places if port],
        "hooks": list(hooks),
        "log": log,
        "orders": list(orders),
    }
    mounts = [*_python_mounts(), *sandbox.mounts]
    line = [
        *(PYTHON, *WARDEN_MARK, *_calling(ward, PACKAGE)),
        *bwrap_line(mounts, folder, own_network=network.reach != "host"),
        *("--die-with-parent", "--as-pid-1", "--", PYTHON, *_calling(preside, PACKAGE_INSIDE)),
        *(" ".join(f"{host}:{port}" for host, port in places), " ".join(map(str, orders)), *argv),
    ]
    marks = {name: value for name, value in asked.items() if name.startswith("WAVEDECK_")}
    inside = {INSIDE + name: value for name, value in sandbox.env.items()}
    trust = {name: os.environ[name] for name in CERTIFICATES if name in os.environ}
    return line, {**NO_LIBRARIES, **trust, **marks, **inside, PLAN: marshal.dumps(plan).hex()}


def _calling(main: Callable[..., None], package: Path) -> list[str]:
    """Python's options for it. Imported, and not run as a script, its module is compiled only once."""
    module, name = main.__module__.rpartition(".")[2], main.__name__
    code = f"import sys; sys.path.append(sys.argv[1]); from {package.name}.{module} import {name}"
    return ["-ISc", f"{code}; {name}(*sys.argv[2:])", str(package.parent)]


def _places(network: Network) -> list[Endpoint]:
    """Where to listen inside. The proxy comes last, so that it takes no port that is wanted."""
    proxy = [Endpoint("127.0.0.1", 0)]
    if network.reach == "host":
        return (
            proxy if any(url for name, url in network.proxies.items() if name.lower() != "no_proxy") else []
        )
    places = []
    for host, port in (endpoint for endpoint in network.endpoints if is_loopback(endpoint.host)):
        own = [host] if as_address(host := plain_host(host)) and host.startswith("127.") else []
        places += [Endpoint(each, port) for each in ("127.0.0.1", "::1", *own)]
    return [*dict.fromkeys(places), *proxy]


def _python_mounts() -> list[Mount]:
    prefixes = {Path(sys.base_prefix).resolve(), Path(sys.base_exec_prefix).resolve()}
    needed = [Path(PYTHON), *(prefix / name for prefix in prefixes for name in {"lib", sys.platlibdir})]
    paths = [BREW] if Path(PYTHON).is_relative_to(BREW) else needed
    return [Mount("read", PACKAGE_INSIDE, PACKAGE), *(Mount("read", path) for path in paths)]


class _Refusals:
    """A file in which a warden notes them. A pipe could fill, or break."""

    def __init__(self, refused: Callable[[Endpoint], None]) -> None:
        self._refused, self._file = refused, scratch_file()
        self._told: set[Endpoint] = set()
        self.handle = self._file.fileno()

    def tell(self) -> None:
        for entry in map(json.loads, os.pread(self.handle, 1 << 20, 0).split(b"\n")[:-1]):
            if (endpoint := Endpoint(entry["host"], entry["port"])) not in self._told:
                self._told.add(endpoint)
                self._refused(endpoint)

    def close(self) -> None:
        with self._file:
            self.tell()


class _SandboxSpawner(Spawner):
    """Has the first process of one sandbox start all the commands, so that they share its ports."""

    def __init__(
        self, folder: Path, env: Mapping[str, str], describe: Describe, refused: Callable[[Endpoint], None]
    ) -> None:
        super().__init__(folder, env)
        self._describe, self._log = describe, _Refusals(refused)
        self._orders: socket.socket | None = None

    async def run(
        self, argv: list[str], activate: Callable[[Mapping[str, str]], dict[str, str]], output: int
    ) -> int:
        loop, orders = asyncio.get_running_loop(), self._orders or await self._open(output)
        try:
            with contextlib.suppress(ConnectionError, ValueError):
                await loop.sock_sendall(orders, marshal.dumps((argv, activate(self._sandbox.env))))
                return int(await loop.sock_recv(orders, 16))
            # The sandbox has ended, or never started. A further command gets a new one.
            self._orders = None
            orders.close()
            return await self._warden.wait() or 1
        finally:
            self._log.tell()

    async def _open(self, output: int) -> socket.socket:
        self._sandbox = await blocking(self._describe, {**self._env, **self.marks})
        self._orders, far_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._orders.setblocking(False)
        with far_end:
            log, orders = self._log.handle, far_end.fileno()
            line, env = await blocking(_kept, self._sandbox, (), self.folder, {}, log=log, orders=[orders])
            self._warden = await self._start(line, env, output, [log, orders])
        return self._orders

    def has_background(self) -> bool:
        """Beyond the warden, bubblewrap and the first process."""
        return bool(self._orders and family(self._warden.pid)[3:])

    def close(self) -> None:
        """The commands' groups are killed. Ending the warden then gives a daemon its time."""
        if self._orders:
            with self._orders, contextlib.suppress(OSError):
                self._orders.send(marshal.dumps(None))
        self._forget()
        self._log.close()
