"""The rule as a pure function: no test here opens a socket."""

import pytest

from agents.net.ssrf import is_cloud_internal, refusal

REFUSED = {
    "unspecified": ["0.0.0.0", "0.1.2.3", "::"],
    "loopback": ["127.0.0.1", "127.255.255.254", "::1"],
    "private": ["10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1", "fd00::1", "fec0::1"],
    "link-local": ["169.254.0.1", "fe80::1", "fe80::1%eth0"],
    "cloud-internal": ["168.63.129.16"],
    "CGNAT": ["100.64.0.0", "100.127.255.255"],
    "NAT64": ["64:ff9b::7f00:1", "64:ff9b:1::1"],
    "6to4": ["2002:7f00:1::", "192.88.99.1"],
    "Teredo": ["2001::1"],
    "multicast": ["224.0.0.1", "239.255.255.255", "ff02::1"],
    "broadcast": ["255.255.255.255"],
    "IPv4-mapped": ["::ffff:127.0.0.1", "::ffff:11.0.0.1"],
    "IPv4-compatible": ["::127.0.0.1"],
    "documentation": ["192.0.2.1", "198.51.100.1", "203.0.113.1", "2001:db8::1", "3fff::1"],
    "reserved": ["192.0.0.1", "198.19.0.1", "240.0.0.1", "2001:2::1", "100::1", "::ffff:0:7f00:1"],
    "malformed": ["", "localhost", "0x7f.1", "2130706433", "127.1", "010.0.0.1"],
}


@pytest.mark.parametrize(
    ("address", "why"), [(address, why) for why in REFUSED for address in REFUSED[why]]
)
def test_an_address_that_is_not_public_is_refused_by_name(address, why):
    assert refusal(address) == why


@pytest.mark.parametrize(
    "address", ["11.0.0.0", "100.63.255.255", "100.128.0.0", "172.32.0.0", "2001:200::1", "2600::1"]
)
def test_a_public_address_beside_a_refused_range_is_allowed(address):
    assert refusal(address) is None


@pytest.mark.parametrize(
    ("address", "internal"),
    [
        *((each, True) for each in ("169.254.1.1", "::ffff:169.254.1.1", "fe80::1", "fd00:ec2::1")),
        *((each, False) for each in ("127.0.0.1", "10.0.0.5", "fd12::1", "100.64.0.1", "8.8.8.8")),
    ],
)
def test_a_connector_may_reach_the_intranet_but_not_the_clouds_own_services(address, internal):
    assert is_cloud_internal(address) == internal
