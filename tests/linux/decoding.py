"""Decodes hand-packed requests with pyroute2 as it comes, which shares no code with the lab."""

from ipaddress import IPv4Address

from hypothesis import strategies as st
from pyroute2.netlink import NLM_F_REQUEST
from pyroute2.netlink.rtnl.marshal import MarshalRtnl

indexes = st.integers(1, 2**31 - 1)
ips = st.integers(0, 2**32 - 1)
macs = st.binary(min_size=6, max_size=6)
mtus = st.integers(68, 65535)
names = st.text("abcdefghijklmnopqrstuvwxyz0123456789-", min_size=1, max_size=15)
descriptors = st.integers(0, 2**20)


def decode(request, event, flags=0):
    """The one message in `request`, which must be whole, aligned, and of this type and flags."""
    (message,) = MarshalRtnl().parse(request)
    header = message["header"]
    assert (header["error"], header["length"], len(request) % 4) == (None, len(request), 0)
    assert (message["event"], header["flags"]) == (event, NLM_F_REQUEST | flags)
    return message


def attributes(message):
    return dict(message["attrs"])


def fields(message, *wanted):
    return tuple(message[name] for name in wanted)


def dotted(ip):
    return str(IPv4Address(ip))


class Recorder:
    """Stands in for a `Netlink`, and keeps the requests instead of sending them."""

    def __init__(self):
        self.requests = []

    def execute(self, requests):
        self.requests += requests
        return []
