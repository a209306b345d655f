"""The only way out of a sandbox's network: an HTTP proxy, and the ports that are passed through."""

from __future__ import annotations

import _thread
import os
import resource
import select
import socket
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader

from .onward import CHUNK, dial, join_authority, read_head, split_authority, upstream_for, write_head
from .reach import NotAllowed, Rules

TYPE_CHECKING = False  # `typing` would cost each agent a megabyte.
if TYPE_CHECKING:
    from typing import Any

MOST_REFUSALS = 50
MOST_CALLERS = 2000
IN_NAMES = frozenset("abcdefghijklmnopqrstuvwxyz0123456789.-_:")
FOR_ONE_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization")


def serve_listeners(listeners: dict[int, str], plan: dict[str, Any]) -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    _thread.stack_size(512 << 10)
    proxy, calls = _Proxy(plan), select.poll()
    sockets = {handle: socket.socket(fileno=handle) for handle in listeners}
    for handle in sockets:
        calls.register(handle, select.POLLIN)
    while True:
        for handle, _ in calls.poll():
            try:
                if _thread._count() > MOST_CALLERS:
                    raise BlockingIOError
                port = int(listeners[handle].rpartition(":")[2])
                _thread.start_new_thread(proxy.answer, (sockets[handle].accept()[0], port))
            except (OSError, RuntimeError):  # Out of descriptors or threads, until a caller leaves.
                time.sleep(0.05)


class _Proxy:
    def __init__(self, plan: dict[str, Any]) -> None:
        self._plan, self._rules = plan, Rules(plan["reach"], plan["endpoints"])
        self._refused: set[tuple[str, int]] = set()
        self._noting = _thread.allocate_lock()

    def answer(self, client: socket.socket, port: int) -> None:
        # Nothing may be printed: the terminal is the agent's.
        with client, suppress(Exception):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if port:
                _join(client, dial(self._rules.on_loopback(port), port))
            elif self._plan["reach"] != "host" or _is_ours(client):
                self._serve(client)

    def _serve(self, client: socket.socket) -> None:
        try:
            request = _Request(read_head(client))
        except ValueError:
            return _decline(client, "400 Bad Request", "This is the proxy of wavedeck's sandbox.")
        host, port, tunnels = request.host, request.port, request.method == "CONNECT"
        place = join_authority(host, port)
        try:
            upstream = upstream_for(self._plan["proxies"], "https" if tunnels else "http", host, port)
            addresses = self._rules.allowed(host, port, chained=bool(upstream))
            if upstream and upstream.speaks_http and not tunnels:
                server, request.path = upstream.connect(), f"http://{request.authority}{request.path}"
                request.headers += upstream.headers
            else:
                server = upstream.tunnel(host, port) if upstream else dial(addresses, port)
        except NotAllowed as line:
            with self._noting, suppress(OSError):
                self._note(host, port)
            advice = f"wavedeck's sandbox refused {place}. This setting allows it: [sandbox] {line}"
            return _decline(client, f"403 {advice}", advice)  # Of a tunnel, clients show only the first line.
        except OSError as error:
            return _decline(client, "502 Bad Gateway", f"wavedeck's sandbox could not reach {place}: {error}")
        if not tunnels:
            return request.forward(client, server)
        write_head(client, ["HTTP/1.1 200 Connection established"])
        return _join(client, server)

    def _note(self, host: str, port: int) -> None:
        if (host, port) in self._refused or len(self._refused) >= MOST_REFUSALS:
            return
        self._refused.add((host, port))
        line = f'{{"hook_event_name": "HostRefused", "host": "{host}", "port": {port}}}\n'.encode()
        if self._plan["log"] is not None:
            os.write(self._plan["log"], line)
        elif self._plan["hooks"]:
            _append(self._plan["hooks"], line)


def _append(steps: list[str], line: bytes) -> None:
    """To a file in folders that the sandbox can write. Only the first step is trusted."""
    handles = [os.open(steps[0], os.O_PATH)]
    try:
        for name in steps[1:-1]:
            handles.append(os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=handles[-1]))
        how = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
        handles.append(os.open(steps[-1], how, 0o600, dir_fd=handles[-1]))
        if stat.S_ISREG(os.fstat(handles[-1]).st_mode):
            os.write(handles[-1], line)
    finally:
        for handle in handles:
            os.close(handle)


def _is_ours(client: socket.socket) -> bool:
    """On the machine's own network, other users could otherwise borrow this one's proxy."""
    ends = [f"{client.getpeername()[1]:04X}", f"{client.getsockname()[1]:04X}"]
    for table in ("tcp", "tcp6"):  # Java calls from an IPv6 socket.
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as rows:
            for row in map(str.split, rows):
                if [row[1][-4:], row[2][-4:]] == ends and row[9] != "0":
                    return int(row[7]) == os.getuid()
    return False


class _Request:
    def __init__(self, head: list[str]) -> None:
        self.method, target, self._version = head[0].split(" ")
        self.authority, self.path = target, ""
        if self.method != "CONNECT":
            scheme, _, rest = target.partition("://")
            end = min(f"{rest}/".index("/"), f"{rest}?".index("?"))
            self.authority, self.path = rest[:end].rpartition("@")[2], "/" + rest[end:].removeprefix("/")
            if scheme.lower() != "http":
                raise ValueError(scheme)
        self.host, self.port = split_authority(self.authority, 443 if self.method == "CONNECT" else 80)
        # Said again as it was understood, so that the next proxy cannot read another host in it.
        self.authority = join_authority(self.host, self.port).removesuffix(":80")
        self.headers = _without(head[1:], "host", *FOR_ONE_HOP)
        lengths, codings = _values(head, "content-length"), _values(head, "transfer-encoding")
        self._length = None if codings else int(lengths[0]) if lengths else 0
        self._upgrades = bool(_values(head, "upgrade"))
        if not (
            0 < len(self.host) < 254
            and IN_NAMES.issuperset(self.host)
            and 0 < self.port < 1 << 16
            and not any("\r" in line or "\n" in line or line[:1].isspace() for line in head)
            and len(lengths + codings) < 2
            and all(map(str.isdecimal, lengths))
            and codings in ([], ["chunked"])
        ):
            raise ValueError(target)

    def forward(self, client: socket.socket, server: socket.socket) -> None:
        """One request and no more, since the next may be for another host."""
        switched = False

        def send() -> None:
            with client.makefile("rb") as body:
                self._send_body(body, server)
                while data := body.read1(CHUNK):
                    if switched:
                        server.sendall(data)
            server.shutdown(socket.SHUT_WR)

        def receive() -> None:
            nonlocal switched
            while (status := (head := read_head(server))[0].partition(" ")[2][:3]).startswith("1"):
                switched = self._upgrades and status == "101"
                write_head(client, head)
                if switched:
                    break
            else:
                write_head(client, [*_without(head, *FOR_ONE_HOP), "Connection: close"])
            _pour(server, client)

        connection = "Connection: upgrade, close" if self._upgrades else "Connection: close"
        first = f"{self.method} {self.path} {self._version}"
        write_head(server, [first, f"Host: {self.authority}", *self.headers, connection])
        _both_ways(client, server, send, receive)

    def _send_body(self, body: BufferedReader, server: socket.socket) -> None:
        def copy(left: int) -> None:
            while left > 0 and (data := body.read1(min(left, CHUNK))):
                server.sendall(data)
                left -= len(data)

        if self._length is not None:
            return copy(self._length)
        while (size := int(body.readline(CHUNK).partition(b";")[0], 16)) > 0:
            server.sendall(b"%x\r\n" % size)
            copy(size)
            body.readline(2)
            server.sendall(b"\r\n")
        while body.readline(CHUNK).strip():
            pass  # Trailers may be dropped.
        return server.sendall(b"0\r\n\r\n")


def _values(head: list[str], name: str) -> list[str]:
    fields = (line.lower().partition(":") for line in head[1:])
    return [value.strip() for key, _, value in fields if key.strip() == name]


def _without(lines: list[str], *names: str) -> list[str]:
    return [line for line in lines if line.partition(":")[0].strip().lower() not in names]


def _decline(client: socket.socket, status: str, why: str) -> None:
    body = f"{why}\n".encode()
    kind = "Content-Type: text/plain; charset=utf-8"
    write_head(client, [f"HTTP/1.1 {status}", kind, f"Content-Length: {len(body)}", "Connection: close"])
    client.sendall(body)
    client.shutdown(socket.SHUT_WR)
    client.settimeout(5)
    while client.recv(CHUNK):
        pass  # Closing over what is unread would reset the connection, and lose the answer.


def _pour(source: socket.socket, target: socket.socket) -> None:
    while data := source.recv(CHUNK):
        target.sendall(data)
    target.shutdown(socket.SHUT_WR)


def _join(client: socket.socket, server: socket.socket) -> None:
    _both_ways(client, server, lambda: _pour(client, server), lambda: _pour(server, client))


def _both_ways(
    client: socket.socket, server: socket.socket, send: Callable[[], None], receive: Callable[[], None]
) -> None:
    def hang_up(end: socket.socket) -> None:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)

    def sending() -> None:
        try:
            send()
        except (OSError, ValueError):
            hang_up(server)  # What it has already answered can still be read.
        finally:
            sent.release()

    with server:
        (sent := _thread.allocate_lock()).acquire()
        _thread.start_new_thread(sending, ())
        try:
            receive()
        except OSError:
            hang_up(client)
            hang_up(server)
        sent.acquire()
