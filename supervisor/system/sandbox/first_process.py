"""Process 1 of a sandbox: opens its ports, runs its commands, and collects its orphans.

It handles no signal but SIGCHLD, so nothing inside can end it: not `kill 0`, and not `pkill python`.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import select
import sys
import time

from .launcher import GRACE, INSIDE, LINE

LOCAL = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def preside(ports: str, orders: str, *argv: str) -> None:
    """Runs `argv`, or else each command that comes through the socket `orders`."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    env = {name.removeprefix(INSIDE): value for name, value in os.environ.items() if name.startswith(INSIDE)}
    env["PWD"] = os.getcwd()
    warden = _socket.socket(fileno=int(os.environ[LINE]))
    warden.send(b"here")
    if not warden.recv(1):
        sys.exit(1)
    for place in ports.split():
        if port := _listen(place, warden):
            env |= _proxy_variables(port, env)
    warden.send(b"done")
    sources = [warden.fileno(), *map(int, orders.split())]
    for source in sources:
        os.set_inheritable(source, False)
    os._exit(_serve(sources, list(argv), env))


def _listen(place: str, warden: _socket.socket) -> int | None:
    """Hands the warden a listening socket. Port 0 is for the proxy, and the one that it got is returned."""
    host, _, port = place.rpartition(":")
    try:
        listener = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        listener.bind((host, int(port)))
    except OSError as error:
        if ":" in host:  # Many machines have no IPv6.
            return None
        sys.exit(f"wavedeck: the sandbox cannot open {place}: {error.strerror}")
    listener.listen(1024)
    handle = listener.fileno().to_bytes(4, sys.byteorder)
    warden.sendmsg([place.encode()], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, handle)])
    given: int = listener.getsockname()[1]
    listener.close()
    return given if port == "0" else None


def _proxy_variables(port: int, env: dict[str, str]) -> dict[str, str]:
    url, direct = f"http://127.0.0.1:{port}", ",".join(LOCAL)
    usual = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": direct}
    java = [
        *(f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}" for scheme in ("http", "https")),
        "-Daether.connector.http.useSystemProperties=true",  # Maven 3.9
    ]
    return {
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        # These outrank a proxy in the tool's own settings, which cannot be reached from here.
        **dict.fromkeys(
            ("npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"), url
        ),
        "npm_config_noproxy": direct,
        "NODE_USE_ENV_PROXY": "1",
        "JAVA_TOOL_OPTIONS": " ".join([env.get("JAVA_TOOL_OPTIONS", ""), *java]).strip(),
    }


def _serve(sources: list[int], argv: list[str], env: dict[str, str]) -> int:
    warden, orders = sources[0], sources[-1]
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    events = select.poll()
    for source in (woken, *sources):
        events.register(source, select.POLLIN)
    groups = [_fork(argv, env, in_front=True)] if argv else []
    status, deadline, takes_orders = 1, 0.0, not argv
    while not deadline or time.monotonic() < deadline:
        for source, _ in events.poll(max(deadline - time.monotonic(), 0) * 1000 if deadline else None):
            try:
                message = os.read(source, 1 << 18)
            except ConnectionError:
                message = b""
            if source == woken:
                continue
            if source == warden:  # It passes on a signal, once. All get their time, whoever ends first.
                events.unregister(warden)
                deadline, takes_orders = time.monotonic() + GRACE, False
                _signal_all([1], message[0] if message else signal.SIGKILL)
            elif not message:  # The supervisor has gone, and what runs may finish.
                events.unregister(orders)
                takes_orders = False
            elif order := marshal.loads(message):
                groups.append(_fork(order[0], env | order[1], in_front=False))
            else:
                _signal_all(groups, signal.SIGKILL)
        try:
            while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                if child[0] not in groups[-1:]:
                    continue
                if os.WIFSTOPPED(child[1]):  # tmux, too, lets no pane's program stay suspended.
                    if argv and os.WSTOPSIG(child[1]) not in (signal.SIGTTIN, signal.SIGTTOU):
                        _signal_all(groups, signal.SIGCONT)
                    continue
                code = os.waitstatus_to_exitcode(child[1])
                status = code if code >= 0 else 128 - code
                if argv and not deadline:
                    return status
                if takes_orders:
                    os.write(orders, b"%d" % code)
        except ConnectionError:
            continue
        except ChildProcessError:
            if not takes_orders:
                break
    return status


def _signal_all(groups: list[int], number: int) -> None:
    """Group 1 stands for every other process of the sandbox."""
    for group in groups:
        try:
            os.kill(-group, number)
        except OSError:
            continue


def _fork(argv: list[str], env: dict[str, str], *, in_front: bool) -> int:
    if pid := os.fork():
        return pid
    try:
        # In the warden's group, the command's own signals and Ctrl-C would reach outside.
        if in_front and os.isatty(0):
            os.setpgid(0, 0)
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(0, os.getpid())
        else:
            os.setsid()
        for number in (signal.SIGTTOU, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, env)
    except OSError as error:
        os.write(2, os.fsencode(f"{argv[0]}: {error.strerror} (in the sandbox)\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)
    finally:
        os._exit(126)
