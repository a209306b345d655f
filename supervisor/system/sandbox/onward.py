"""Connects onward: directly, or through the user's own proxy, whose credentials stay outside the sandbox."""

import _thread
import select
import socket
from binascii import b2a_base64
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_network

from .reach import addresses_of, as_address, is_loopback, plain_host

PATIENCE = 30.0
CHUNK = 1 << 16
USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


def split_authority(authority: str, usual: int) -> tuple[str, int]:
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        host, port = authority, ""
    return plain_host(host), int(port or usual)


def join_authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def dial(addresses: list[str], port: int) -> socket.socket:
    for left, address in zip(range(len(addresses), 0, -1), addresses, strict=True):
        try:
            server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            server.settimeout(PATIENCE if left == 1 else PATIENCE / 10)
            server.connect((address, port))
        except OSError:
            if left == 1:
                raise
        else:
            break
    server.settimeout(None)
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


def read_head(source: socket.socket) -> list[str]:
    """The lines of an HTTP message up to its body, of which nothing is taken."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (ahead := source.recv(CHUNK, socket.MSG_PEEK)) or len(head) > 4 * CHUNK:
            raise ConnectionError("the message has no whole head")
        end = (head + ahead).find(b"\r\n\r\n")
        head += source.recv(len(ahead) if end < 0 else end + 4 - len(head))
    return head[:-4].decode("latin-1").split("\r\n")


def write_head(target: socket.socket, lines: list[str]) -> None:
    target.sendall("\r\n".join([*lines, "", ""]).encode("latin-1"))


class UsersProxy:
    def __init__(self, url: str) -> None:
        scheme, _, rest = url.rpartition("://")
        login, _, place = rest.rpartition("@")
        self._scheme = scheme.lower() or "http"
        if self._scheme not in USUAL_PORTS:
            raise OSError(f"your proxy's scheme is not one of {', '.join(USUAL_PORTS)}")
        try:
            self._host, self._port = split_authority(place.partition("/")[0], USUAL_PORTS[self._scheme])
        except ValueError:  # Whose message could hold a part of the password.
            raise OSError("your proxy's address cannot be read") from None
        self._login = [_unquote(part) for part in login.partition(":")[::2]] if login else []
        self.speaks_http = self._scheme.startswith("http")
        token = b2a_base64(b":".join(self._login), newline=False).decode()
        self.headers = [f"Proxy-Authorization: Basic {token}"] if login else []

    def connect(self) -> socket.socket:
        server = dial(addresses_of(self._host), self._port)
        return _decrypted(server, self._host) if self._scheme == "https" else server

    def tunnel(self, host: str, port: int) -> socket.socket:
        server = self.connect()
        server.settimeout(2 * PATIENCE)
        if self.speaks_http:
            target = join_authority(host, port)
            write_head(server, [f"CONNECT {target} HTTP/1.1", f"Host: {target}", *self.headers])
            if not (answer := read_head(server)[0].partition(" ")[2]).startswith("2"):
                raise OSError(f"your proxy answered {answer}")
        else:
            self._ask_socks(server, host, port)
        server.settimeout(None)
        return server

    def _ask_socks(self, server: socket.socket, host: str, port: int) -> None:
        def ask(message: bytes, size: int, *good: int) -> bytes:
            server.sendall(message)
            answer = server.recv(size, socket.MSG_WAITALL)
            if len(answer) < size or answer[1] not in good:
                raise OSError("your SOCKS proxy refused")
            return answer

        server.settimeout(None)  # MSG_WAITALL needs it.
        if ask(b"\5\2\0\2" if self._login else b"\5\1\0", 2, 0, 2)[1]:
            ask(b"\1" + b"".join(bytes([len(part)]) + part for part in self._login), 2, 0)
        answer = ask(b"\5\1\0\3" + bytes([len(host)]) + host.encode() + port.to_bytes(2), 5, 0)
        server.recv({1: 3, 4: 15}.get(answer[3], answer[4]) + 2, socket.MSG_WAITALL)


def upstream_for(proxies: Mapping[str, str], scheme: str, host: str, port: int) -> UsersProxy | None:
    def setting(name: str) -> str:
        return proxies.get(f"{name}_proxy") or proxies.get(f"{name}_proxy".upper(), "")

    url, exempt = setting(scheme) or setting("all"), setting("no").replace(",", " ").split()
    direct = not url or is_loopback(host) or any(_exempts(entry, host, port) for entry in exempt)
    return None if direct else UsersProxy(url)


def _exempts(entry: str, host: str, port: int) -> bool:
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return (address := as_address(host)) is not None and address in network
    with suppress(ValueError):
        name, only = split_authority(entry.lstrip("*."), port)
        return entry == "*" or (only == port and f".{host}".endswith(f".{name}"))
    return False


def _unquote(text: str) -> bytes:
    from urllib.parse import unquote_to_bytes

    return unquote_to_bytes(text)


def _decrypted(server: socket.socket, host: str) -> socket.socket:
    """A plain socket in place of one with TLS, which two threads cannot share."""
    import ssl

    secure = ssl.create_default_context().wrap_socket(server, server_hostname=host)
    near, far = socket.socketpair()

    def carry() -> None:
        sources = [secure, far]
        with secure, far, suppress(OSError):
            while True:
                ready = [secure] if secure.pending() else select.select(sources, [], [])[0]
                if far in ready:
                    secure.setblocking(True)
                    secure.sendall(data := far.recv(CHUNK))
                    if not data:
                        return
                secure.setblocking(False)  # What has come may be for TLS alone.
                with suppress(ssl.SSLWantReadError):
                    far.sendall(data := secure.recv(CHUNK))
                    if not data:
                        return

    _thread.start_new_thread(carry, ())
    return near
