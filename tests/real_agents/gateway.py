"""The only way out of the suite's network: an HTTP proxy that leads to the package registries alone."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import threading
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

from wavedeck.supervisor.system.sandbox.onward import read_head, upstream_for, write_head
from wavedeck.supervisor.system.sandbox.variables import CERTIFICATES, any_of, proxies


class Dialler:
    """A process that stays in the machine's network. Only this one holds the line to it."""

    def __init__(self):
        self._line, far_end = socket.socketpair()
        self._turn = threading.Lock()
        if os.fork() == 0:
            try:
                self._line.close()
                while asked := far_end.recv(1024):
                    self._dial(far_end, *json.loads(asked))
            finally:
                os._exit(0)
        far_end.close()

    @staticmethod
    def _dial(line, host, port):
        try:
            onward = upstream_for(proxies(os.environ), "https", host, port)
            with onward.tunnel(host, port) if onward else socket.create_connection((host, port)) as server:
                socket.send_fds(line, [b"."], [server.fileno()])
        except OSError as error:
            line.send(str(error).encode())

    def connect(self, host, port):
        with self._turn:
            self._line.send(json.dumps([host, port]).encode())
            said, handles, *_ = socket.recv_fds(self._line, 1024, 1)
        if not handles:
            raise OSError(f"{host}:{port}: {said.decode()}")
        return socket.socket(fileno=handles[0])


class Gateway(ThreadingTCPServer):
    """It lets through only the hosts that pip and npm called while it was `learning`."""

    daemon_threads, request_queue_size = True, 128

    def __init__(self, dialler):
        super().__init__(("127.0.0.1", 0), Passage)
        self.dialler, self.registries, self.refused, self.is_learning = dialler, set(), set(), False
        threading.Thread(target=self.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{self.server_address[1]}"
        direct = "localhost,127.0.0.1"
        self.env = registry_settings() | {"http_proxy": url, "https_proxy": url, "no_proxy": direct}

    @contextlib.contextmanager
    def learning(self):
        self.is_learning = True
        try:
            yield
        finally:
            self.is_learning = False

    def close(self):
        self.shutdown()
        self.server_close()


class Passage(BaseRequestHandler):
    def handle(self):
        gateway, client, head = self.server, self.request, read_head(self.request)
        method, target, _ = head[0].split()
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        place = (url.hostname, url.port or 80)
        if gateway.is_learning:
            gateway.registries.add(place)
        if place not in gateway.registries:
            gateway.refused.add(place)
            write_head(client, ["HTTP/1.1 403 Not a package registry", "Content-Length: 0"])
            return
        with gateway.dialler.connect(*place) as server:
            write_head(*((client, ["HTTP/1.1 200 OK"]) if method == "CONNECT" else (server, head)))
            threading.Thread(target=pour, args=(client, server), daemon=True).start()
            pour(server, client)


def pour(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def registry_settings():
    """Where this machine gets its packages, and whom it trusts, as variables for a scratch HOME."""
    pips = subprocess.check_output([sys.executable, "-m", "pip", "config", "list"], text=True)
    indexes = re.findall(r"\.index-url='(.*)'", pips)
    settings = {"PIP_INDEX_URL": indexes[0]} if indexes else {}
    npms = subprocess.check_output(["npm", "config", "get", "registry"], text=True)
    trust = {name: value for name, value in os.environ.items() if any_of(CERTIFICATES).match(name)}
    return settings | {"npm_config_registry": npms.strip()} | trust
