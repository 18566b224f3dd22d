"""The links that a fault source names: one, a list, or a whole tier."""

from functools import lru_cache

from testbed.errors import FieldError, at_field, did_you_mean, quote
from testbed.fabric.graph import Fabric


@lru_cache(maxsize=64)  # every seed asks again
def link_names(wanted: str | tuple[str, ...], fabric: Fabric) -> list[str]:
    if isinstance(wanted, tuple):
        for index, name in enumerate(wanted):
            with at_field(index):
                fabric.port(name)
        return list(wanted)
    if ":" in wanted or "--" in wanted:
        return link_names((wanted,), fabric)
    tiers = {"access": {True}, "fabric": {False}, "all": {True, False}}
    if wanted not in tiers:
        raise FieldError(f"{quote(wanted)} is no set of links; {did_you_mean(wanted, tiers)}")
    if names := [link.name for link in fabric.links if fabric.is_access(link) in tiers[wanted]]:
        return names
    raise FieldError(f"this topology has no {wanted} links")
