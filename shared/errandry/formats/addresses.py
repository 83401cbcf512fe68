"""Which network addresses are this machine's own, and which an untrusted URL may resolve to."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Network = IPv4Network | IPv6Network

_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python's own classification of these is wrong, or differs between its releases.
_NEVER_PUBLIC = (
    IPv4Network("168.63.129.16/32"),  # Azure's host services
    IPv4Network("192.0.0.0/24"),
    IPv4Network("192.88.99.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("2002::/16"),
    IPv6Network("3fff::/20"),
)


def is_loopback(host: str) -> bool:
    """Whether the host is this machine.

    Such a host bypasses the proxy, which could not reach it and would see the API key.
    """
    try:
        return _unwrapped(ip_address(host)).is_loopback
    except ValueError:
        return host == "localhost"


def is_reachable(address: str, allowed: Iterable[Network] = ()) -> bool:
    """Whether a resolved address is public, or in one of the `allowed` networks. False if it is not an address."""
    try:
        parsed = _unwrapped(ip_address(address))
    except ValueError:
        return False
    return _is_public(parsed) or any(parsed in network for network in allowed)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Returns the IPv4 address inside an IPv4-mapped or NAT64 address, and any other address unchanged."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and address not in _UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _NEVER_PUBLIC)
