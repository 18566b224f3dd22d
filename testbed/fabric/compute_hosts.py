"""Infers how many ports a compute host has, in a fabric whose hosts have unequal NICs.

Two hosts with many NICs among many with few may be GPU hosts among storage hosts, or the reverse.
The cabling is the same either way, so host names are consulted first and the cabling second.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_GPU_NAME = re.compile(r"gpu|[dh]gx", re.IGNORECASE)
_SERVICE_NAME = re.compile(
    r"(?<![a-z])(?:stor(?:e|age)?|nas|nfs|ceph|lustre|weka|oss|mds|login|head)(?![a-z])",
    re.IGNORECASE,
)


def compute_size(leaves: Mapping[str, Sequence[str]]) -> int:
    """The commonest number of ports among the likely compute hosts, and the larger in a tie.

    `leaves` has, for each host, the switch that each of its ports leads to. The result is never
    above the second largest of those hosts' counts, since a job needs two hosts.
    """
    sizes = [len(leaves[host]) for host in _likely_compute_hosts(leaves)]
    most = _second_largest(sizes)
    hosts_with = Counter(min(size, most) for size in sizes)
    return max(hosts_with, key=lambda size: (hosts_with[size], size), default=0)


def gpu_hosts(leaves: Mapping[str, Sequence[str]]) -> list[str]:
    """The likely compute hosts, with any that are cabled as widely and not named for a service."""
    likely, usual = set(_likely_compute_hosts(leaves)), compute_size(leaves)
    width = _second_largest(len(set(leaves[host])) for host in likely)
    return [
        host
        for host, ports in leaves.items()
        if (host in likely and 4 * len(ports) >= 3 * usual)
        or (len(ports) >= usual and 2 * len(set(ports)) > width and not is_service(host))
    ]


def is_named_for_gpus(host: str) -> bool:
    return bool(_GPU_NAME.search(host))


def is_service(host: str) -> bool:
    """Whether a host is named as a storage, login or head node."""
    return bool(_SERVICE_NAME.search(host))


def _likely_compute_hosts(leaves: Mapping[str, Sequence[str]]) -> list[str]:
    hosts = [host for host in leaves if not is_service(host)]
    if len(hosts) < 2:
        hosts = list(leaves)
    if len(named := list(filter(is_named_for_gpus, hosts))) >= 2:
        return named
    # A compute host has a leaf on each rail, so further NICs on the same leaves prove nothing.
    widths = {host: len(set(leaves[host])) for host in hosts}
    if _second_largest(widths.values()) == 1:
        widths = {host: len(leaves[host]) for host in hosts}
    widest = _second_largest(widths.values())
    return [host for host in hosts if 2 * widths[host] > widest]


def _second_largest(numbers: Iterable[int]) -> int:
    return min(sorted(numbers)[-2:], default=0)
