"""The few things that the lab must know of a configuration before FRR reads it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Interface, IPv6Interface, ip_interface
from typing import NamedTuple

from testbed.configs.lines import Config, Line

# vtysh passes over the lines of a daemon that is not running, so each that is named is started.
_DAEMONS = {
    "staticd": r"(?:ip|ipv6) route .*",
    "bfdd": r"(?:.* )?bfd(?: .*)?",
    "bgpd": r"(?:router )?bgp .*|router bgp",
    "ospfd": r"(?:router|ip) ospf(?: .*)?",
    "ospf6d": r"(?:router|ipv6) ospf6(?: .*)?",
}
_UNFOLLOWED = re.compile(
    r"(?:ip |ipv6 )?router (?P<protocol>isis|openfabric|rip|babel|eigrp)\b.*"
    r"|(?P<policy>pbr)-(?:map|policy) .*"
)
_LOOPBACK = re.compile(r"(?:loopback|dummy)\d*|lo\d+", re.IGNORECASE)
# How a name is used, how it is defined, and what it means if it is not.
_REFERENCES = {
    (r" route-map (?!delay-timer)(\S+)", r"^route-map (\S+)"): (
        "the route-map {} is not defined, so it permits nothing"
    ),
    (r"\bbfd profile (\S+)", r"^profile (\S+)"): (
        "the BFD profile {} is not defined, so FRR's default timers apply"
    ),
}
_DEFAULT_BFD_MS = 300


class Assigned(NamedTuple):
    """An address that a configuration gives an interface."""

    interface: str
    address: IPv4Interface | IPv6Interface
    line: Line


def daemons(config: Config) -> list[str]:
    """The daemons that it needs besides zebra. Refuses what the lab could not follow."""
    for line in config:
        if found := _UNFOLLOWED.fullmatch(" ".join(line.words)):
            what = found["protocol"] or found["policy"]
            raise line.error(f"the lab runs BGP, OSPF, BFD and static routes, and not {what}")
    texts = _commands(config)
    return [name for name, sign in _DAEMONS.items() if any(re.fullmatch(sign, it) for it in texts)]


def addresses(config: Config) -> Iterator[Assigned]:
    interface = None
    for line in config:
        match line.words:
            case ["interface", name, *_]:
                interface = name
            case ["ip" | "ipv6", "address", address, *_] if interface and "/" in address:
                with suppress(ValueError):  # FRR refuses it
                    yield Assigned(interface, ip_interface(address), line)


def unnumbered(config: Config) -> set[str]:
    """The interfaces that have a BGP neighbour with no address."""
    words = (line.words for line in config)
    return {it[1] for it in words if it[0] == "neighbor" and it[2:3] == ["interface"]}


def interfaces(config: Config) -> set[str]:
    """The interfaces that it configures or peers over."""
    blocks = (line.words[1:2] for line in config if line.words[0] == "interface")
    return unnumbered(config).union(*blocks)


def in_a_vrf(config: Config) -> Iterator[tuple[str, Line]]:
    """The interfaces that it puts in a VRF, or peers over in one."""
    vrf = "default"
    for line in config:
        match line.words:
            case ["interface", name, "vrf", other] if other != "default":
                yield name, line
            case ["router", *rest]:
                vrf = rest[rest.index("vrf") + 1] if "vrf" in rest[:-1] else "default"
            case ["neighbor", name, "interface", *_] if vrf != "default":
                yield name, line


def quickest_bfd_ms(config: Config) -> int:
    """The shortest time between a BFD session's packets that it asks for."""
    words = (line.words for line in config)
    asked = (it[1] for it in words if it[0] == "transmit-interval" and it[1:] and it[1].isdecimal())
    return max(1, min(map(int, asked), default=_DEFAULT_BFD_MS))


def loopbacks(config: Config) -> list[str]:
    """The interfaces that are loopbacks on the real switch, as SONiC's `Loopback0` is."""
    return sorted(filter(_LOOPBACK.fullmatch, interfaces(config)))


def shut_down(config: Config) -> Iterator[str]:
    interface = None
    for line in config:
        match line.words:
            case ["interface", name, *_]:
                interface = name
            case ["exit" | "router" | "bfd", *_]:
                interface = None
            case ["shutdown"] if interface:
                yield interface


def undefined(config: Config) -> Iterator[str]:
    """What it refers to and does not define. FRR accepts that without a word."""
    texts = _commands(config)
    for (used, defined), effect in _REFERENCES.items():
        names = (dict.fromkeys(re.findall(it, "\n".join(texts), re.M)) for it in (used, defined))
        wanted, given = names
        yield from (effect.format(name) for name in wanted if name not in given)


def _commands(config: Config) -> list[str]:
    """Its lines with single spaces, and without descriptions, whose words mean nothing."""
    return [" ".join(line.words) for line in config if "description" not in line.words]
