"""A fabric's single points of failure, oversubscription and cost, at real link speeds."""

from collections import Counter, defaultdict
from typing import Any

from testbed.fabric.cost import Bill, Prices, rail_only, rail_optimized
from testbed.fabric.failure_impact import FailureAnalysis
from testbed.fabric.graph import Fabric
from testbed.fabric.listing import other_networks
from testbed.fabric.rails import compute_host_ports, rail_violations

Json = dict[str, Any]


def assess(fabric: Fabric, prices: Prices) -> Json:
    analysis = FailureAnalysis(fabric)
    switches, links = list(analysis.of_switches()), list(analysis.of_links())
    fatal = sorted((x for x in switches + links if x.hosts_lost), key=lambda x: -x.hosts_lost)
    usual = 0 if fabric.is_mesh else compute_host_ports(fabric)
    switch_ports = sum(len(fabric.ports[switch.name]) for switch in switches)
    bill = Bill(len(switches), switch_ports, len(links))
    return {
        "counts": {"hosts": len(fabric.hosts), "islands": analysis.islands, **_counts(bill)},
        "single_points_of_failure": [impact._asdict() for impact in fatal],
        "switches": [impact._asdict() for impact in switches],
        "links": [impact._asdict() for impact in links],
        "oversubscription": _oversubscription(fabric),
        "rail_violations": [
            {"link": link.name, "why": why} for link, why in rail_violations(fabric)
        ],
        "incomplete_hosts": [host for host in fabric.hosts if len(fabric.ports[host]) < usual],
        "cost": _costs(fabric, bill, prices),
        "other_networks": other_networks(fabric),
        "skipped": fabric.skipped,
        "notes": fabric.notes,
    }


def _oversubscription(fabric: Fabric) -> Json:
    """Downlink over uplink bandwidth, by tier, for the switches that have both."""
    down, up = Counter[str](), Counter[str]()
    for link in fabric.links:
        low, high = sorted((fabric.nodes[end.node] for end in link.ends), key=lambda n: n.tier)
        if low.tier < high.tier:
            up[low.name] += fabric.speed_of(link)
            down[high.name] += fabric.speed_of(link)
    ratios: dict[str, dict[str, float]] = defaultdict(dict)
    for name, node in fabric.nodes.items():
        if down[name] and up[name]:
            ratios[node.role][name] = down[name] / up[name]
    return {
        role: {
            "overall": sum(down[name] for name in by_switch) / sum(up[name] for name in by_switch),
            "worst": max(by_switch.values()),
            "worst_switch": max(by_switch, key=by_switch.__getitem__),
            "by_switch": by_switch,
        }
        for role, by_switch in ratios.items()
    }


def _costs(fabric: Fabric, cabled: Bill, prices: Prices) -> Json:
    """The cost as cabled, and of non-blocking designs with the same number of host ports."""
    bills = {"as_cabled": cabled}
    if fabric.hosts and not fabric.is_mesh:
        rails = compute_host_ports(fabric)
        hosts = -(-sum(map(fabric.rails_of, fabric.hosts)) // rails)
        bills["rail_optimized"] = rail_optimized(hosts, rails, prices.radix)
        bills["rail_only"] = rail_only(hosts, rails, prices.radix)
    costs: Json = {name: _counts(b) | {"dollars": b.cost(prices)} for name, b in bills.items()}
    if "rail_only" in bills and (full := bills["rail_optimized"].cost(prices)):
        costs["rail_only_saves"] = 1 - bills["rail_only"].cost(prices) / full
    return costs | {"assumed": prices._asdict()}


def _counts(bill: Bill) -> Json:
    return bill._asdict() | {"optics": bill.optics}
