"""Cabling tables of AI clusters, in the shapes that vendors' designs have."""

from collections import Counter
from itertools import product


class Cluster:
    """GPU hosts, to which each call adds a network. `back` collects the back end's switches."""

    def __init__(self, hosts=8):
        self.gpus = [f"gpu{n}" for n in range(hosts)]
        self.hosts, self.back = list(self.gpus), set()
        self.rows, self._ports = [], Counter()

    def cable(self, a, b, speed=""):
        self._ports.update((a, b))
        stems = ("eth" if node in self.hosts else "swp" for node in (a, b))
        ends = (f"{n}:{stem}{self._ports[n]}" for n, stem in zip((a, b), stems, strict=True))
        self.rows.append([*ends, speed])
        return self

    def back_end(self, ports=4, leaves=None, pods=1, spines=2, speed="", name="be", on=None):
        """`leaves` in each pod share a host's `ports`, in order."""
        hosts, leaves = on or self.gpus, leaves or ports
        for (n, host), port in product(enumerate(hosts), range(ports)):
            self.cable(
                host, f"{name}-p{n * pods // len(hosts)}-leaf{port * leaves // ports}", speed
            )
        for pod, leaf in product(range(pods), range(leaves)):
            self.back.add(f"{name}-p{pod}-leaf{leaf}")
            for spine in range(spines):
                self.cable(f"{name}-p{pod}-leaf{leaf}", f"{name}-spine{spine}", speed)
                self.back.add(f"{name}-spine{spine}")
        return self

    def front_end(
        self, ports=2, racks=1, above=("fe-spine0",), servers=3, speed="", name="fe", mlag=False
    ):
        """Each rack has a leaf for each port. The servers without GPUs are in the first rack."""
        others = [f"{'store' if name == 'storage' else 'head'}{n}" for n in range(servers)]
        self.hosts += others
        for (n, host), port in product(enumerate(self.gpus), range(ports)):
            self.cable(host, f"{name}-r{n * racks // len(self.gpus)}-leaf{port}", speed)
        for host, port in product(others, range(ports)):
            self.cable(host, f"{name}-r0-leaf{port}", speed)
        for rack in range(racks):
            for port, switch in product(range(ports), above):
                self.cable(f"{name}-r{rack}-leaf{port}", switch, speed)
            if mlag:
                self.cable(f"{name}-r{rack}-leaf0", f"{name}-r{rack}-leaf1", speed)
        return self

    def join(self, switch, *others):
        for other in others:
            self.cable(other, switch)
        return self

    def server(self, name, *leaves):
        """Add a host without GPUs to the back end."""
        self.hosts.append(name)
        self.back.update(leaves)
        for leaf in leaves:
            self.cable(name, leaf)
        return self

    def table(self, *, swap=(), anonymous=False):
        """The CSV, with two host ports' cables exchanged, or with names that say nothing."""
        swapped = dict(zip(swap, reversed(swap), strict=True))
        rows = ["from,from role,to,to role,speed"]
        for *ends, speed in self.rows:
            cells = []
            for end in ends:
                node, port = swapped.get(end, end).split(":")
                role = "host" if node in self.hosts else "switch"
                cells += [f"{self.alias(node) if anonymous else node}:{port}", role]
            rows.append(",".join([*cells, speed]))
        return "\n".join(rows)

    def alias(self, node):
        return f"x{sorted(self._ports).index(node)}"


DESIGNS = {
    "two stripes, a front end and storage": lambda: (
        Cluster(4)
        .back_end(8, pods=2)
        .front_end()
        .front_end(name="storage", above=["storage-spine0"])
    ),
    "the front end's ports first": lambda: Cluster().front_end(racks=2).back_end(8),
    "rail-only, and an MLAG pair": lambda: (
        Cluster().back_end(spines=0).front_end(above=(), mlag=True)
    ),
    "rail-only, and one front-end switch": lambda: (
        Cluster().back_end(8, spines=0).front_end(1, above=())
    ),
    "rail-only, and a slow switch": lambda: (
        Cluster().back_end(2, spines=0, speed="400G").front_end(1, above=(), servers=0, speed="25G")
    ),
    "four rails a leaf, and no spine": lambda: (
        Cluster(2)
        .back_end(8, leaves=2, spines=0)
        .front_end(1, servers=1)
        .front_end(name="storage", above=(), servers=1)
    ),
    "two rails a leaf": lambda: Cluster(6).back_end(8, leaves=4, pods=2).front_end(servers=0),
    "every NIC on the rack's leaf": lambda: Cluster(6).back_end(8, leaves=1, pods=3).front_end(),
    "two planes": lambda: Cluster().back_end(name="be0").back_end(name="be1").front_end(),
    "two rails, and as many front-end ports": lambda: Cluster().back_end(2).front_end(),
    "one fast port, and two slow ones": lambda: (
        Cluster().back_end(1, pods=2, speed="400G").front_end(speed="25G")
    ),
    "one port, and a bond": lambda: Cluster().back_end(1, pods=2).front_end(mlag=True),
    "one port, and dual-homed servers": lambda: Cluster().back_end(1, pods=2).front_end(),
    "more storage hosts than GPU hosts": lambda: Cluster(4).back_end().front_end(servers=12),
    "a shared border": lambda: (
        Cluster().back_end(3, pods=2).front_end().join("border0", "be-spine0", "fe-spine0")
    ),
    "planes with a shared core": lambda: (
        Cluster()
        .back_end(name="be0")
        .back_end(name="be1")
        .front_end(above=["core0"])
        .join("core0", "be0-spine0", "be1-spine0")
    ),
    "shared spines": lambda: Cluster().back_end(8).front_end(above=["be-spine0", "be-spine1"]),
    "two clusters on one front end": lambda: (
        (c := Cluster())
        .back_end(8, speed="400G", name="be0", on=c.gpus[:4])
        .back_end(8, speed="200G", name="be1", on=c.gpus[4:])
        .front_end(speed="100G")
    ),
    "one network": lambda: Cluster().back_end(pods=2),
    "racks named for their use": lambda: (
        (c := Cluster())
        .back_end(2, name="compute", spines=1, on=c.gpus[:4])
        .back_end(2, name="storage", spines=1, on=c.gpus[4:])
        .cable("compute-spine0", "storage-spine0")
    ),
    "storage on the last rails": lambda: (
        Cluster(3).back_end().server("s0", "be-p0-leaf2", "be-p0-leaf3").server("s1", "be-p0-leaf3")
    ),
    "storage on leaves of its own": lambda: (
        Cluster()
        .back_end()
        .server("s0", "storage-leaf0", "storage-leaf1")
        .join("be-spine0", "storage-leaf0", "storage-leaf1")
    ),
    "rail-only, with storage on one rail": lambda: (
        Cluster().back_end(spines=0).server("s0", "be-p0-leaf0")
    ),
    "two planes, with storage on one": lambda: (
        Cluster().back_end(2, name="be0").back_end(2, name="be1").server("s0", "be0-p0-leaf0")
    ),
    "stripes of unlike leaves": lambda: (
        (c := Cluster())
        .back_end(8, name="be0", spines=1, on=c.gpus[:5])
        .back_end(8, leaves=4, name="be1", spines=1, on=c.gpus[5:])
        .cable("be0-spine0", "be1-spine0")
    ),
}
