"""What a fleet is made of, and how often each part fails. No failure is in two classes."""

import math
from functools import cache
from typing import Literal, NamedTuple

from testbed.errors import InputError
from testbed.fabric import cost
from testbed.fabric.generators import generate
from testbed.fleet.inputs import DAY_S, HOUR_S, YEAR_S, Inputs
from testbed.spec.load import load_topology

Reach = Literal["nic", "leaf", "twin", "trunk", "node"]
"""What a job loses. A twin is one of a NIC's several ports, or its leaf. A trunk is any link or
switch above the leaves."""

_DESIGNS = {"rail-optimized": cost.rail_optimized, "rail-only": cost.rail_only}
_RADIX = cost.Prices().radix
_RATED_AT_C = 50


class Equipment(NamedTuple):
    links: int
    nic_links: int
    switches: int
    leaves: int

    @property
    def optics(self) -> int:
        return 2 * self.links


class Failure(NamedTuple):
    name: str
    reach: Reach
    per_year: float
    """Over the whole fleet."""
    outage_s: float
    """The mean time until the part works again."""
    is_brief: bool = False
    """It ends before a job would die of it."""
    is_repaired: bool = True


def equipment(inputs: Inputs) -> Equipment:
    hosts, rails = math.ceil(inputs.gpus / inputs.gpus_per_node), inputs.gpus_per_node
    if design := _DESIGNS.get(inputs.fabric):
        bill, leaves = design(hosts, rails, _RADIX), rails * math.ceil(hosts / (_RADIX // 2))
        return Equipment(bill.cables, hosts * rails, bill.switches, min(leaves, bill.switches))
    parts, nics = _counted(inputs.fabric)
    return Equipment(*(round(amount * inputs.gpus / nics) for amount in parts))


@cache
def _counted(topology: str) -> tuple[Equipment, int]:
    """And its NICs, which are one for each GPU."""
    try:
        fabric = generate(load_topology(topology))
    except InputError as error:
        raise InputError(f"--fabric: {error}") from None
    if fabric.is_mesh or not (nic_links := sum(map(fabric.is_access, fabric.links))):
        raise InputError("--fabric: this needs hosts that are cabled to switches")
    leaves = {leaf for host in fabric.hosts for leaf in fabric.leaves_of(host)}
    parts = Equipment(
        len(fabric.links), nic_links, len(fabric.nodes) - len(fabric.hosts), len(leaves)
    )
    return parts, max(1, nic_links // fabric.ports_per_nic)


def failures(inputs: Inputs) -> list[Failure]:
    """Those that happen, of the classes that `only` names."""
    parts, repair_s = equipment(inputs), inputs.repair_time
    flaps = (
        inputs.flaps_per_day_per_8k * inputs.gpus / 8000 * YEAR_S / DAY_S * ("flap" in inputs.only)
    )
    disruptive = flaps * inputs.disruptive_share
    gpus = inputs.gpus * YEAR_S / inputs.gpu_mtbf * ("gpu" in inputs.only)
    # Of a link's two optics. The published rate for links has them in it, as they are rated.
    rated = 2e-9 * inputs.optic_fit * YEAR_S / HOUR_S * ("optic" in inputs.only)
    optic = rated * 2 ** ((inputs.optic_temp - _RATED_AT_C) / 10)
    link = max(0, inputs.link_afr - rated) * ("link" in inputs.only)
    switch = inputs.switch_afr * ("switch" in inputs.only)
    trunks = parts.links - parts.nic_links
    alarms = inputs.false_alarms * parts.links * YEAR_S / DAY_S
    every = (
        Failure("self-healing flap", "nic", flaps - disruptive, inputs.flap_length, True, False),
        Failure("disruptive flap", "nic", disruptive, inputs.disruptive_length, is_repaired=False),
        Failure("link", "nic", link * parts.nic_links, repair_s),
        Failure("link", "trunk", link * trunks, repair_s),
        Failure("optic", "nic", optic * parts.nic_links, repair_s),
        Failure("optic", "trunk", optic * trunks, repair_s),
        Failure("switch", "leaf", switch * parts.leaves, repair_s),
        Failure("switch", "trunk", switch * (parts.switches - parts.leaves), repair_s),
        Failure("gpu", "node", gpus * inputs.replace_share, repair_s),
        Failure("gpu", "node", gpus * (1 - inputs.replace_share), 0, is_repaired=False),
        Failure("false alarm", "trunk", alarms, 0, is_brief=True, is_repaired=False),
    )
    twinned = ("nic", "leaf") if _has_twins(inputs.fabric) else ()
    happen = (failure for failure in every if failure.per_year > 0)
    return [one._replace(reach="twin") if one.reach in twinned else one for one in happen]


def _has_twins(fabric: str) -> bool:
    if fabric in _DESIGNS:
        return False
    parts, nics = _counted(fabric)
    return parts.nic_links > nics
