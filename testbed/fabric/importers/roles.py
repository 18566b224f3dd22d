"""Infers each device's role from, in order: the user, labels, names, ports and the cabling.

A device first gets a *class*: a role, `switch` if its tier is unknown, or a key of `LEFT_OUT`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from testbed.fabric.compute_hosts import is_service
from testbed.fabric.graph import ROLES, Role
from testbed.fabric.importers.cables import is_management_port
from testbed.fabric.importers.inventory import Cable
from testbed.fabric.reachability import Neighbours, distances

LEFT_OUT = {
    "skip": "roles says to skip it",
    "management": "part of the management network",
    "placeholder": "a placeholder, and not a device",
}

_WORDS = {
    "management": r"oob.*|.*mgmt.*|management|ipmi|bmc|pdu|console",
    "placeholder": r"fake|dummy|placeholder|blackhole|unused|unconnected|nothing",
    "core": r".*superspine|ssp?|(?:ib)?cores?|internet",
    "spine": r".*spines?|spn?|aggr?|aggregation|dist|distribution",
    "leaf": r".*leafs?|leaves|lf|tors?|exit|border|access",
    "host": r".*hosts?|.*servers?|se?rv|svr|clients?|compute|gpu|[dh]gx|workers?|storage|pc|ixia",
    "switch": r".*switch(?:es)?|(?:ib)?sw|.*routers?|rtr|bridge|sonic|fanout|firewall",
}
_LABELS = ("function", "device_role", "type", "node_type", "group", "tier", "layer", "graph-icon")
_ROUTING_SOFTWARE = re.compile(r"frr|bird|quagga|sonic|cumulus|vyos|gobgp|openvswitch")
_HOST_NAME = re.compile(r"(?:h|cn)[-_]?\d+|(?:tor|leaf)\d+[-_.](?:node|cn|h)\d+", re.IGNORECASE)
_NAMED_FOR_ITS_NETWORK = re.compile(
    r"(?:gpu|compute|storage)[-_]?(?:rail|fabric|back-?end|front-?end)[-_\d]*$", re.IGNORECASE
)
_HOST_PORT = re.compile(r"(?:en[opsx]|ibp?|mlx\d_|hca-?|p\d+p|rail|gpu|nic|bond)\d", re.IGNORECASE)
_LINUX_PORT = re.compile(r"eth\d+")
_SWITCH_PORT = re.compile(r"swp\d|\w*ethernet|\w*gige|e\d+-\d|[gx]e-|et-|et?h?\d+/", re.IGNORECASE)


def stated_class(name: str, labels: Mapping[str, str]) -> str | None:
    """The class that a device's labels or name state, or None if they state none."""
    named = "host" if _HOST_NAME.fullmatch(name) else _class_in(name)
    if labels.get("software") == "network" and _NAMED_FOR_ITS_NETWORK.search(name):
        named = "switch"
    trusted = _class_in(labels.get("role", ""))
    if trusted is None and named == "management":
        return named
    hints = (trusted, *(_class_in(labels[key]) for key in _LABELS if key in labels), named)
    found = [device_class for device_class in hints if device_class]
    if found[:1] == ["switch"]:
        return next((device_class for device_class in found if device_class in ROLES[1:]), "switch")
    if found:
        return found[0]
    image = labels.get("image", labels.get("os", "")).lower()
    routes = labels.get("software") == "network" or _ROUTING_SOFTWARE.search(image)
    return "switch" if routes else None


def management_class(name: str) -> str:
    """Whether a device of the management network is a host or a switch, going by its name."""
    words = re.findall(r"[a-z]+", name.lower())
    return "host" if "host" in map(_class_of_word, words) else "switch"


def guess_hosts(
    classes: Mapping[str, str | None],
    cables: Iterable[Cable],
    labels: Mapping[str, Mapping[str, str]],
) -> set[str]:
    """Guess which devices of unknown class are hosts. A host's neighbours are all switches."""
    ports, far_ports, neighbours = defaultdict(list), defaultdict(list), defaultdict(set)
    for a, b, *_ in cables:
        for near, far in ((a, b), (b, a)):
            ports[near.node].append(near.port)
            far_ports[near.node].append(far.port)
            neighbours[near.node].add(far.node)
    unknown = [n for n in ports if not classes[n] and not any(map(_SWITCH_PORT.match, ports[n]))]
    has_spines = "spine" in classes.values()

    def is_like_a_host(node: str) -> bool:
        if any(map(_HOST_PORT.match, ports[node])) or labels[node].get("software") == "general":
            return True
        under_leaves = has_spines and all(classes[other] == "leaf" for other in neighbours[node])
        return under_leaves or len(neighbours[node]) == 1

    hosts = set(filter(is_like_a_host, unknown))
    if not hosts and "host" not in classes.values() and unknown:
        fewest = min(len(neighbours[node]) for node in unknown)
        hosts = {node for node in unknown if len(neighbours[node]) == fewest}
    if len(hosts) == len(ports):
        return hosts  # a mesh
    every_host = hosts | {node for node, device_class in classes.items() if device_class == "host"}

    def is_a_server(node: str) -> bool:
        """Whether a device that sits where a spine might has a server's name, or its ports."""
        around = neighbours[node]
        if is_service(node):
            return True
        if not all(map(_LINUX_PORT.fullmatch, ports[node])):
            return False
        beside = neighbours[min(around)] & every_host
        is_on_switches = all(map(_SWITCH_PORT.match, far_ports[node]))
        return is_on_switches and any(around <= neighbours[host] for host in beside)

    hosts |= {n for n in unknown if n not in hosts and is_a_server(n)}
    return {n for n in hosts if len(neighbours[n]) == 1 or neighbours[n].isdisjoint(every_host)}


def out_of_band_switches(
    classes: Mapping[str, str], every_cable: Iterable[Cable], in_fabric: Iterable[Cable]
) -> set[str]:
    """The switches with more cables to hosts' management ports than others, and no host's NIC."""
    to_hosts = Counter(
        near.node
        for a, b in {frozenset((c.a, c.b)) for c in every_cable if c.a != c.b}
        for near, far in ((a, b), (b, a))
        if classes[far.node] == "host" and is_management_port(far.port)
    )
    others = defaultdict(list)
    for a, b, *_ in in_fabric:
        others[a.node].append(classes[b.node])
        others[b.node].append(classes[a.node])
    return {
        node
        for node, number in to_hosts.items()
        if classes[node] in ("switch", "leaf")
        if number > len(others[node]) and "host" not in others[node]
    }


def assign_tiers(classes: Mapping[str, str], neighbours: Neighbours) -> dict[str, Role]:
    """Each node's role. A switch of unknown tier gets one by its distance from a host."""
    height = distances(neighbours, (node for node in neighbours if classes[node] == "host"))
    for node, hops in distances(
        neighbours, (n for n in neighbours if classes[n] == "leaf")
    ).items():
        height[node] = min(hops + 1, height.get(node, hops + 1))

    def tier(node: str) -> Role:
        if stated := next((role for role in ROLES if role == classes[node]), None):
            return stated
        hops, around = height.get(node, 1), set(neighbours[node])
        # A leaf without hosts is as far from them as a core is, but shares its spines with a leaf.
        beside = (n for n in neighbours[min(around)] if height.get(n) == 1)
        if hops == 3 and len(around) > 1 and any(around.issubset(neighbours[n]) for n in beside):
            return "leaf"
        return ROLES[min(hops, len(ROLES) - 1)]

    return {node: tier(node) for node in neighbours}


def _class_in(text: str) -> str | None:
    """The class of the last known word: `gpu-leaf1` is a leaf, and `leaf1-gpu2` a host."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text[:200]).lower()
    words = re.findall(r"[a-z]+", re.sub(r"super[-_ ]spine", "superspine", spaced))
    classes = list(filter(None, map(_class_of_word, words)))
    if left_out := next(
        (device_class for device_class in classes if device_class in LEFT_OUT), None
    ):
        return left_out
    if classes[-1:] == ["switch"]:
        return next(
            (device_class for device_class in reversed(classes) if device_class in ROLES[1:]),
            "switch",
        )
    return classes[-1] if classes else None


@lru_cache(maxsize=1024)
def _class_of_word(word: str) -> str | None:
    return next(
        (device_class for device_class, words in _WORDS.items() if re.fullmatch(words, word)), None
    )
