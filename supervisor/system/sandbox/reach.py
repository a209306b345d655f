"""Decides what a sandbox may connect to."""

import errno
import socket
from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

Address = IPv4Address | IPv6Address
PRIVATE_SUFFIXES = (".local", ".localhost", ".localdomain", ".internal", ".lan", ".home.arpa")
UNICAST, NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
PROTOCOLS = ip_network("192.0.0.0/24")  # Not every Python counts all of these as private.
# Reserved, and not for private networks. Some VPNs and gateways answer for public names with these.
STAND_INS = tuple(map(ip_network, ("198.18.0.0/16", "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")))


class NotAllowed(Exception):
    """By the rules. The argument is the line of settings that would allow it."""


def plain_host(host: str) -> str:
    host = host.lower().strip("[]").removesuffix(".")
    return str(as_address(host) or host)


def as_address(host: str) -> Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = as_address(host := plain_host(host))
    if address is None:
        return host == "localhost" or host.endswith(".localhost")
    address = _unmapped(address)
    return address.is_loopback or address.is_unspecified


def addresses_of(host: str) -> list[str]:
    if is_loopback(host) and not as_address(host):
        return ["127.0.0.1", "::1"]
    # As bytes, which spares importing a codec.
    return [str(found[4][0]) for found in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]


class Rules:
    def __init__(self, reach: str | tuple[str, ...], endpoints: Collection[tuple[str, int]]) -> None:
        self._everything = reach == "host"
        self._names = [plain_host(name) for name in ((reach,) if isinstance(reach, str) else reach)]
        if reach == "none":
            self._names = []
        self._endpoints = [(plain_host(host), port) for host, port in endpoints]

    def allowed(self, host: str, port: int, *, chained: bool) -> list[str]:
        """The addresses to connect to. If `chained`, the user's proxy may know a name that we do not."""
        if self._everything or (host, port) in self._endpoints:
            return [] if chained else addresses_of(host)
        if is_loopback(host):
            if found := self.on_loopback(port):
                return found
            raise NotAllowed(f"ports = [{port}]")
        quoted = ", ".join(f'"{name}"' for name in dict.fromkeys([*self._names, host]))
        refusal, named = NotAllowed(f"network = [{quoted}]"), host in self._names and host != "public"
        if not named and not any(_covers(name, host) for name in self._names):
            raise refusal  # Unresolved, since a look-up carries a message too.
        try:
            found = addresses_of(host)
        except socket.gaierror:
            if not chained:
                raise
            if named or _is_public_name(host):
                return []
            raise refusal from None
        if named and as_address(host):
            return found
        if fit := [each for each in found if (_is_elsewhere if named else _is_public)(ip_address(each))]:
            return fit
        if _is_public_name(host) and (fit := [each for each in found if _is_stand_in(ip_address(each))]):
            return fit
        if all(map(is_loopback, found)):
            if fit := self.on_loopback(port):
                return fit
            raise NotAllowed(f"ports = [{port}]")
        raise NotAllowed('network = "host"') if named else refusal

    def on_loopback(self, port: int) -> list[str]:
        hosts = [host for host, number in self._endpoints if number == port and is_loopback(host)]
        return [address for host in hosts for address in addresses_of(host)]


def _covers(name: str, host: str) -> bool:
    return name in ("public", "*") or (name.startswith("*.") and host.endswith(name[1:]))


def _is_public_name(host: str) -> bool:
    """An address, however it is written, has no last part that starts with a letter."""
    first, _, last = host.rpartition(".")
    return bool(first) and last[:1].isalpha() and not host.endswith(PRIVATE_SUFFIXES)


def _is_stand_in(address: Address) -> bool:
    return any(address in network for network in STAND_INS) and not _is_own(address)


def _unmapped(address: Address) -> Address:
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _is_elsewhere(address: Address) -> bool:
    """Whoever answers for a listed name must not be able to point it at loopback or a metadata service."""
    return not is_loopback(str(address)) and not _unmapped(address).is_link_local


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return _is_public(IPv4Address(address.packed[-4:]))
        if address not in UNICAST or address.sixtofour:
            return False
    return (
        address.is_global and not address.is_multicast and address not in PROTOCOLS and not _is_own(address)
    )


def _is_own(address: Address) -> bool:
    """No packet is sent. Connecting tells where the system lets any address be bound."""
    try:
        probe = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM)
    except OSError:
        return True  # It cannot be told.
    with probe:
        try:
            probe.bind((str(address), 0))
            probe.connect((str(address), 9))
        except OSError as error:
            return error.errno not in (errno.EADDRNOTAVAIL, errno.ENETUNREACH, errno.EINVAL)
    return True
