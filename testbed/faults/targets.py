"""Looks up the links and nodes that a fault names, and blames the right key for a bad name."""

from collections.abc import Iterable
from functools import lru_cache

from testbed.errors import FieldError, at_field, did_you_mean, quote
from testbed.fabric.graph import Fabric, Port

TIERS = {"access": {True}, "fabric": {False}, "all": {True, False}}
"""For each tier's name, the values of `Fabric.is_access` that its links have."""


@lru_cache(maxsize=64)  # every seed asks again
def link_names(wanted: str | tuple[str, ...], fabric: Fabric) -> list[str]:
    """The links that `wanted` stands for: one link, a list of links, or a whole tier."""
    if isinstance(wanted, tuple):
        for index, name in enumerate(wanted):
            named_port(name, fabric, index)
        return list(wanted)
    if ":" in wanted or "--" in wanted:
        return link_names((wanted,), fabric)
    if wanted not in TIERS:
        raise FieldError(f"{quote(wanted)} is no set of links; {did_you_mean(wanted, TIERS)}")
    if names := [link.name for link in fabric.links if fabric.is_access(link) in TIERS[wanted]]:
        return names
    raise FieldError(f"this topology has no {wanted} links")


def named_port(name: str, fabric: Fabric, *key: str | int) -> Port:
    """The first-named end of the link `name`, which the user wrote under `key`."""
    with at_field(*key):
        return fabric.port(name)


def check_node(name: str, fabric: Fabric, *key: str | int) -> None:
    with at_field(*key):
        fabric.node(name)


def check_switch(name: str, fabric: Fabric, *key: str | int) -> None:
    with at_field(*key):
        if fabric.node(name).role == "host":
            raise FieldError(f"{quote(name)} is a host, and this is a fault of a switch")


def one_name_per_link(ports: Iterable[Port]) -> tuple[str, ...]:
    """The ports' names for `Fault.group`. If both ends of a link are given, the later is kept."""
    return tuple({port.link: f"{port.node}:{port.name}" for port in ports}.values())
