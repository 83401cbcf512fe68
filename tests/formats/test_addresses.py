"""The guard as a pure function: nothing here opens a socket."""

from ipaddress import ip_network

import pytest

from errandry.formats.addresses import is_loopback, is_reachable

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 127.255.255.254 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.9
    192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd12::1 fec0::1 ff0e::1 2001:db8::1 2001::1 3fff::1
    ::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::
    localhost 127.1 2130706433 0x7f.0.0.1 0177.0.0.1
"""


@pytest.mark.parametrize("address", [*NOT_PUBLIC.split(), ""])
def test_what_is_not_a_public_address_is_refused(address):
    assert not is_reachable(address)


@pytest.mark.parametrize("address", ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"])
def test_public_addresses_pass(address):
    assert is_reachable(address)


def test_an_allowed_network_opens_only_itself():
    allowed = [ip_network("10.1.0.0/16"), ip_network("fd12::/16")]
    assert all(is_reachable(address, allowed) for address in ("10.1.2.3", "::ffff:10.1.2.3", "fd12::1"))
    assert not any(is_reachable(address, allowed) for address in ("10.2.0.1", "127.0.0.1", "fd13::1"))


def test_every_spelling_of_loopback_is_known_and_no_other_host():
    own = ["localhost", "127.0.0.1", "127.0.1.1", "::1", "::ffff:127.0.0.1"]
    others = ["", "localhost.example", "127.0.0.1.example", "10.0.0.1", "::2"]
    assert list(filter(is_loopback, own + others)) == own
