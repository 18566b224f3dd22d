"""The probes' one-way delay over each link, which shows congestion and its direction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from testbed.health.clocks.probe_times import Links, Times, group_probes
from testbed.health.clocks.timeline import Estimate
from testbed.journal import Probes


@dataclass(frozen=True, eq=False)
class Delays:
    t_ns: Times
    """When each probe that arrived was sent, on the common timeline, in order."""
    delay_ns: Times
    """Each probe's time in the sender's queue and in the cable."""
    cable_ns: Times
    """Each probe's time in the cable alone."""


def one_way_delays(
    probes: Sequence[Probes], links: Links, estimates: Mapping[str, Estimate]
) -> dict[tuple[str, str], Delays]:
    """The delays by link and sender, where a probe arrived and both clocks are known."""
    found = {}
    for (link, sender), probe_times in group_probes(probes, links).items():
        if sender in estimates and probe_times.receiver in estimates:
            sent_ns = estimates[sender].all_corrected(probe_times.sent_ns)
            received_ns = estimates[probe_times.receiver].all_corrected(probe_times.received_ns)
            left_ns = estimates[sender].all_corrected(probe_times.left_ns)
            found[link, sender] = Delays(sent_ns, received_ns - sent_ns, received_ns - left_ns)
    return found
