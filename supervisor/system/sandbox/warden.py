"""Starts a sandbox, and serves its network from outside. It outlives the supervisor."""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import _thread
import marshal
import os
import select
import sys

from .launcher import INSIDE, LINE, PLAN, TERMINAL

FIRST_FREE_PORT = 1024
NS_GET_USERNS = 0xB701


def ward(*bwrap: str) -> None:
    plan = marshal.loads(bytes.fromhex(os.environ[PLAN]))
    os.chdir("/")
    line, far_end = _socket.socketpair(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    line.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 1)
    os.set_inheritable(far_end.fileno(), True)
    if plan["log"] is not None:
        os.set_inheritable(plan["log"], False)
    env = {name: value for name, value in os.environ.items() if name.startswith(INSIDE)}
    env |= {INSIDE + name: os.environ[name] for name in TERMINAL if name in os.environ}
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    # bubblewrap inherits this mask: were it to die of one, it would take the command with it at once.
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    in_front = _has_terminal()
    # From the main thread, since --die-with-parent follows the thread.
    if not (child := os.fork()):
        os.execve(bwrap[0], bwrap, {**env, LINE: str(far_end.fileno())})
    far_end.close()
    for handle in plan["orders"]:
        os.close(handle)
    try:
        listeners = _receive_listeners(line, plan["ports"])
    except ConnectionError:  # bubblewrap has said why.
        listeners = {}
    _thread.start_new_thread(_pass_on, (endings, line))
    _thread.start_new_thread(_await_callers, (listeners, plan))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        if in_front:  # The command took the terminal, and whoever started us may want it back.
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(0, os.getpgrp())
    finally:
        os._exit(status if status >= 0 else 128 - status)


def _has_terminal() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _pass_on(endings: tuple[int, ...], line: _socket.socket) -> None:
    number = signal.sigwait(endings)
    try:
        line.send(bytes([number]))
    except OSError:
        return


def _receive_listeners(line: _socket.socket, ports: list[int]) -> dict[int, str]:
    """Each with its address. All this is over before the first command starts."""
    said, extras, *_ = line.recvmsg(16, 64)
    if said and any(port < FIRST_FREE_PORT for port in ports):
        _free_low_ports(int.from_bytes(extras[0][2][:4], sys.byteorder))
    line.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 0)
    line.send(b"!")
    listeners = {}
    while (message := line.recvmsg(256, 64))[1]:
        listeners[int.from_bytes(message[1][0][2], sys.byteorder)] = message[0].decode()
    return listeners


def _free_low_ports(pid: int) -> None:
    """In the network of that process, where nothing inside has the right to."""
    if helper := os.fork():
        os.waitpid(helper, 0)
        return
    try:
        import ctypes
        import fcntl

        network, join = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY), ctypes.CDLL(None).setns
        if join(fcntl.ioctl(network, NS_GET_USERNS), 0) == 0 and join(network, 0) == 0:
            os.write(os.open("/proc/sys/net/ipv4/ip_unprivileged_port_start", os.O_WRONLY), b"0")
    finally:
        os._exit(0)


def _await_callers(listeners: dict[int, str], plan: dict[str, object]) -> None:
    """Most commands never call, and so never pay for the proxy."""
    calls = select.poll()
    for listener in listeners:
        calls.register(listener, select.POLLIN)
    calls.poll()
    from .proxy import serve_listeners

    serve_listeners(listeners, plan)
