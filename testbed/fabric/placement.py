"""Chooses a job's hosts, in the order of its ring.

A *pod* here is a set of hosts that share their leaves, so in a leaf-spine fabric it is a rack.
Within a pod a ring stays on its rails, and between pods it crosses the spines. A job that does not
name its hosts gets only compute hosts, since a host with fewer NICs would cost it rails.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest

from testbed.errors import FieldError, InputError, at_field, quote
from testbed.fabric.graph import Fabric
from testbed.fabric.rails import cabled_rails
from testbed.spec.job import Placed


def place(job: Placed, fabric: Fabric, taken: Collection[str] = ()) -> tuple[str, ...]:
    """Choose the job's hosts. A job that gives only a count gets none of those in `taken`."""
    if isinstance(job.hosts, tuple):
        with at_field("hosts"):
            check_hosts(job.hosts, fabric)
        return job.hosts
    if job.hosts is None and job.placement == "aligned":
        return tuple(fabric.compute_hosts)
    free = [host for host in fabric.compute_hosts if job.hosts is None or host not in taken]
    wanted = job.hosts or len(free)
    if wanted > len(free):
        message = f"only {len(free)} of {describe_pool(fabric)} are free"
        advice = "add hosts, or name some to share them"
        if len(fabric.compute_hosts) < len(fabric.hosts):
            advice += " or to use those with fewer NICs"
        raise FieldError(f"{message}; {advice}", "hosts")
    pods = sorted(_pods(free, fabric), key=len, reverse=True)
    if job.placement == "aligned":
        return tuple(chain(*pods))[:wanted]
    if len(pods) < 2:
        raise FieldError("this needs free hosts in two pods or racks, or more", "placement")
    return tuple(filter(None, chain(*zip_longest(*pods))))[:wanted]


def free_for_spares(hosts: Sequence[str], fabric: Fabric) -> tuple[str, ...]:
    """The other hosts that have all the rails of a job on `hosts`, with compute hosts first."""
    rails, rail_of = fabric.rails_shared_by(hosts), cabled_rails(fabric)
    rails_on = {
        h: {rail_of.get(port.id) for port in fabric.ports[h]} - {None} for h in fabric.hosts
    }
    needed = set() if fabric.is_mesh else set.intersection(*(rails_on[host] for host in hosts))
    in_order = dict.fromkeys([*fabric.compute_hosts, *fabric.hosts])
    free = (host for host in in_order if host not in hosts)
    return tuple(
        host for host in free if fabric.rails_of(host) >= rails and needed <= rails_on[host]
    )


def describe_pool(fabric: Fabric, rails: int | None = None) -> str:
    """Describe, for an error, the hosts with this many rails, or else the compute hosts."""
    rails = rails or fabric.rails
    eligible = sum(fabric.rails_of(host) >= rails for host in fabric.hosts)
    return f"the fabric's {eligible} hosts" + f" with {rails} rails" * (
        eligible < len(fabric.hosts)
    )


def check_hosts(names: Sequence[str], fabric: Fabric) -> None:
    for index, name in enumerate(names):
        with at_field(index):
            check_host(name, fabric)
            if name in names[:index]:
                raise InputError(f"{quote(name)} appears twice; list each once")


def check_host(name: str, fabric: Fabric) -> None:
    if (role := fabric.node(name).role) != "host":
        raise InputError(f"{quote(name)} is a {role}, and not a host")


def _pods(hosts: list[str], fabric: Fabric) -> list[list[str]]:
    by_leaves = defaultdict(list)
    for host in hosts:
        by_leaves[fabric.leaves_of(host)[: fabric.rails]].append(host)
    return list(by_leaves.values())
