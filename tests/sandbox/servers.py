"""Servers for a network namespace that a test has made. They run until their input closes."""

import os
import socket
import sys
import threading
from contextlib import suppress


def web(client):
    """Says back the head, and all that follows it. It claims to keep connections alive."""
    with client.makefile("rb") as request:
        head = b"".join(iter(lambda: request.readline().strip(b"\r\n") + b"|", b"|"))
        if head.startswith(b"CONNECT"):  # So it serves as the user's proxy too.
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        status = b"101 Switching" if b"Upgrade:" in head else b"200 OK"
        client.sendall(b"HTTP/1.1 %s\r\nConnection: keep-alive\r\n\r\n%s got %s" % (status, NAME, head))
        while data := request.read1():
            client.sendall(data)
        client.sendall(b"|end")


def socks(client):
    heard = client.recv(99)
    for answer in (b"\5\2", b"\1\0"):
        client.sendall(answer)
        heard += client.recv(99)
    client.sendall(b"\5\0\0\1\0\0\0\0\0\0" + repr(heard).encode())
    while client.recv(99):
        pass


def answer(client, how):
    with client, suppress(OSError):
        how(client)


def serve(listener, how):
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], how)).start()


if __name__ == "__main__":
    NAME = sys.argv[1].encode()
    both = {"family": socket.AF_INET6, "dualstack_ipv6": True} if socket.has_dualstack_ipv6() else {}
    for place, how in ((80, web), (8000, web), (8001, web), (1080, socks)):
        threading.Thread(
            target=serve, args=(socket.create_server(("", place), backlog=512, **both), how)
        ).start()
    threading.Thread(target=serve, args=(socket.create_server("\0web", family=socket.AF_UNIX), web)).start()
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)
