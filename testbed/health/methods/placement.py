"""Finds a job whose ring crosses between pods more than it must, and overloads an uplink."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from testbed.health.methods.queues import Queue
from testbed.health.observed import Observed
from testbed.health.symptoms import Symptom

_BOTTLENECK, _BUSY = 1.3, 0.6

Pod = frozenset[str]
"""A pod, identified by its hosts' leaves."""


def placement(observed: Observed, queues: list[Queue]) -> Iterator[Symptom]:
    pods = {
        host: frozenset(observed.far_end(link, host) for link in observed.links_at[host])
        for host in observed.hosts.union(*observed.job_hosts.values())
    }
    for job, hosts in observed.job_hosts.items() if queues else ():
        own = [queue for queue in queues if queue.link in observed.job_links.get(job, ())]
        uplinks = [
            queue for queue in own if observed.hosts.isdisjoint(observed.links[queue.link][:2])
        ]
        crossings = [host for n, host in enumerate(hosts) if pods[host] != pods[hosts[n - 1]]]
        if not uplinks or len(crossings) <= (fewest := _fewest_crossings(len(hosts), pods)):
            continue
        uplink = max(uplinks, key=lambda queue: queue.usual_load)
        nic_load = max((queue.usual_load for queue in own if queue.node in hosts), default=1)
        if uplink.usual_load > max(_BUSY, _BOTTLENECK * nic_load):
            main_pod = Counter(pods[host] for host in hosts).most_common(1)[0][0]
            text = (
                f"the ring of {job} ({', '.join(hosts)}) crosses between pods {len(crossings)} "
                f"times, where {fewest} would do; from the start, {uplink.link} was "
                f"{min(1, uplink.usual_load):.0%} full and the hosts' own links {nic_load:.0%}"
            )
            misplaced = next(host for host in crossings if pods[host] != main_pod)
            yield Symptom(0, "placement", misplaced, "placement", text, 0)


def _fewest_crossings(ranks: int, pods: dict[str, Pod]) -> int:
    capacity = accumulate(sorted(Counter(pods.values()).values(), reverse=True))
    needed = 1 + sum(hosts < ranks for hosts in capacity)
    return needed if needed > 1 else 0
