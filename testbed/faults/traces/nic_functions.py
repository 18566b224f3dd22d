"""Joins the names under which a host reports one port: Ethernet, RDMA and virtual functions.

Two real ports never join, even if they are on one card and go down together.
"""

import re
from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from testbed.faults.traces.names import is_rdma_device
from testbed.faults.traces.same_link import Merger, Track, in_step

SAME_PORT = "a down that the same port reported under another name"
SAME_PORT_BY_TIME = "a down that coincides with one of the same NIC under another name"

_BUS = re.compile(r"(?P<card>\w+:(?P<number>\w\w)):(?P<device>\w\w)\.(?P<function>\d)")
_SLOT = re.compile(
    r"(?:en|ib|roce|iw|rdma)(?P<slot>(?:P\d+)?(?:p\d+)?[so]\d+)(?:f(?P<function>\d+))?"
    r"(?:np\d+)?(?:d(?P<port>\d+))?(?P<virtual>v\d+)?(?:/(?P<second>\d+))?"
)
"""udev names an interface and its RDMA device after their place: `enp24s0np0`, `rocep24s0`."""
_PODS_NAME = re.compile(r"net\d+")
_MOST_PORTS = 64
"""A device with more real ports than this is a switch, and has no NIC."""


class _Function(NamedTuple):
    track: Track
    rdma: bool
    virtual: bool
    bus: str
    card: str
    slot: tuple[str, int, int] | None
    """The place that its name gives: the slot, the function and the port."""


def may_repeat_a_port(port: str, bus: str) -> bool:
    return is_rdma_device(port) or _is_virtual(port, bus)


def join_functions(tracks: list[Track], cabled: Set[str | None], merger: Merger) -> list[Track]:
    """One track for each real port of one device. Those in `cabled` are known to be real."""
    ports, others = list[_Function](), list[_Function]()
    functions = list(map(_describe, tracks))
    virtual_buses = {one.bus for one in functions if one.virtual and one.bus}
    for function in functions:
        one = function._replace(virtual=True) if function.bus in virtual_buses else function
        is_real = one.track[0].port in cabled or not (one.rdma or one.virtual)
        (ports if is_real else others).append(one)
    if len(ports) > _MOST_PORTS:
        return tracks
    has_rdma = {at for at, port in enumerate(ports) if port.rdma}
    # A real port's RDMA device comes first, since it stands for the port if nothing else does.
    for one in sorted(others, key=lambda one: (one.virtual, not one.bus)):
        is_repeat = one.virtual or _is_past_second_function(one)
        free = [at for at in range(len(ports)) if is_repeat or at not in has_rdma]
        at, why = next(_parents(one, ports, free, merger), (None, ""))
        if at is not None:
            ports[at] = ports[at]._replace(track=merger.join(ports[at].track, one.track, why))
        else:
            at = len(ports)
            ports.append(one)
        if not is_repeat:
            has_rdma.add(at)
    return [port.track for port in ports]


def _parents(
    one: _Function, ports: list[_Function], free: list[int], merger: Merger
) -> Iterator[tuple[int, str]]:
    """The port that a function belongs to: by its address or name, or else by their flaps."""
    free = free[:_MOST_PORTS]
    named = [at for at in free if _is_same_place(one, ports[at])]
    if len(named) == 1:
        yield named[0], SAME_PORT
    votes: Counter[int] = Counter()
    for at in named or (at for at in free if _may_belong(one, ports[at])):
        track = ports[at].track
        count = sum(1 for _ in in_step(track, one.track, merger.coincide))
        if 2 * count >= min(len(track), len(one.track)):
            votes[at] = count
    for at, _ in votes.most_common(1):
        yield at, SAME_PORT_BY_TIME


def _is_same_place(one: _Function, port: _Function) -> bool:
    if one.slot and port.slot and one.slot == port.slot:
        return True
    # One function of an older card has two ports, so its address alone does not say which.
    is_second = "/" in (one.track[0].port or "") or (port.slot is not None and port.slot[2] > 0)
    return bool(one.bus) and one.bus == port.bus and not port.rdma and not is_second


def _may_belong(one: _Function, port: _Function) -> bool:
    """Whether nothing in their addresses or names rules it out."""
    if one.bus and port.bus:
        is_repeat = one.virtual or _is_past_second_function(one)
        return one.card == port.card if is_repeat else one.bus == port.bus
    if one.slot and port.slot and "p" in one.slot[0] and "p" in port.slot[0]:
        return one.virtual and one.slot[0].partition("s")[0] == port.slot[0].partition("s")[0]
    return True


def _describe(track: Track) -> _Function:
    port, bus = track[0].port or "", next((one.bus for one in track if one.bus), "")
    address, name = _BUS.fullmatch(bus), _SLOT.fullmatch(port)
    slot = None
    if name:
        number = int(name["port"] or int(name["second"] or 1) - 1)
        slot = name["slot"], int(name["function"] or 0), number
    card = address["card"] if address else ""
    return _Function(track, is_rdma_device(port), _is_virtual(port, bus), bus, card, slot)


def _is_virtual(port: str, bus: str) -> bool:
    """A card's real functions are device 0 of its bus. Bus 0 has the chipset's, and a guest's."""
    name, address = _SLOT.fullmatch(port), _BUS.fullmatch(bus)
    if (name and name["virtual"]) or _PODS_NAME.fullmatch(port):
        return bool(name) or (address is not None and not bus.endswith(("00.0", "00.1")))
    return address is not None and address["number"] != "00" != address["device"]


def _is_past_second_function(one: _Function) -> bool:
    """An RDMA card has one or two real functions, and numbers its virtual ones on from there."""
    return one.rdma and one.bus[-1:] > "1"
