"""Makes the calls that it reads, all at once, and prints the answers. With no place, it calls the proxy."""

import ast
import os
import socket
import sys


def start(place, *parts):
    place = place or ("127.0.0.1", int(os.environ["HTTPS_PROXY"].rpartition(":")[2]))
    try:
        if isinstance(place, str):
            (server := socket.socket(socket.AF_UNIX)).connect(place)
        else:
            server = socket.create_connection(place, 20)
    except OSError:
        return None
    heard = b""
    for part in parts[:-1]:  # Each is sent only once the one before has been answered.
        server.sendall(part.encode())
        while b" got " not in heard:
            heard += server.recv(1 << 16) or b" got nothing"
    server.sendall(parts[-1].encode())
    server.shutdown(socket.SHUT_WR)
    return heard, server.makefile("rb")


calls = [start(*call) for call in ast.literal_eval(sys.stdin.read())]
print([(call[0] + call[1].read()).decode() if call else "no connection" for call in calls])
