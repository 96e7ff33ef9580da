"""Which IP addresses the server must not be talked into connecting to. Nothing here connects."""

from ipaddress import IPv6Address, ip_address, ip_network

# First match wins. The ranges are listed here because what `ipaddress` calls private or global
# differs between patch releases of Python.
_REFUSED = [
    (ip_network(network), why)
    for network, why in [
        ("0.0.0.0/8", "unspecified"),  # Linux connects 0.0.0.0 to this machine
        ("127.0.0.0/8", "loopback"),
        ("10.0.0.0/8", "private"),
        ("172.16.0.0/12", "private"),
        ("192.168.0.0/16", "private"),
        ("169.254.0.0/16", "link-local"),  # cloud metadata services hand out credentials here
        ("168.63.129.16/32", "cloud-internal"),  # Azure's host agent, on a public-looking address
        ("100.100.100.200/32", "cloud-internal"),  # Alibaba's metadata service
        ("fd00:ec2::/32", "cloud-internal"),  # Amazon's, over IPv6
        ("100.64.0.0/10", "CGNAT"),  # also mesh VPNs and cluster networks
        ("192.88.99.0/24", "6to4"),  # relays
        ("192.0.0.0/24", "reserved"),  # protocol assignments
        ("198.18.0.0/15", "reserved"),  # benchmarking; local proxies use it for stand-in addresses
        ("192.0.2.0/24", "documentation"),
        ("198.51.100.0/24", "documentation"),
        ("203.0.113.0/24", "documentation"),
        ("224.0.0.0/4", "multicast"),
        ("255.255.255.255/32", "broadcast"),
        ("240.0.0.0/4", "reserved"),
        ("::/128", "unspecified"),
        ("::1/128", "loopback"),
        # These six wrap an IPv4 address, which could be any of the above.
        ("::ffff:0:0/96", "IPv4-mapped"),
        ("::/96", "IPv4-compatible"),
        ("64:ff9b::/96", "NAT64"),
        ("64:ff9b:1::/48", "NAT64"),
        ("2002::/16", "6to4"),
        ("2001::/32", "Teredo"),
        ("fc00::/7", "private"),
        ("fec0::/10", "private"),  # site-local: withdrawn, but still routed in old networks
        ("fe80::/10", "link-local"),
        ("ff00::/8", "multicast"),
        ("2001::/23", "reserved"),  # protocol assignments
        ("2001:db8::/32", "documentation"),
        ("3fff::/20", "documentation"),
    ]
]
_GLOBAL_UNICAST = ip_network("2000::/3")  # the only IPv6 space given out for public use


def refusal(address: str) -> str | None:
    """Return why the address is refused ("loopback", "NAT64", ...), or None if it is public."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return "malformed"  # such as 0x7f.1, which resolvers read in their own ways
    for network, why in _REFUSED:
        if parsed in network:
            return why
    if isinstance(parsed, IPv6Address) and (parsed.scope_id or parsed not in _GLOBAL_UNICAST):
        return "reserved"
    return None


def is_cloud_internal(address: str) -> bool:
    """Whether a cloud's own services may answer there. Not even an admin's connector goes there."""
    unwrapped = getattr(ip_address(address), "ipv4_mapped", None) or address
    return refusal(str(unwrapped)) in ("link-local", "cloud-internal")
