"""Where a fabric's nodes go on the page: in tiers, pod beside pod, with leaves in rail order."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import networkx as nx

from testbed import journal

_TIER_HEIGHT = {"host": 0.0, "leaf": 0.55, "spine": 1.0, "core": 1.45}
_POD_FILL = 0.86  # the share of a pod's width that its nodes take
_MAX_SPRING_NODES = 499  # for a larger spring layout, NetworkX needs SciPy

Labels = dict[str, tuple[str, int | None, int | None]]


def node_names(trial: journal.Trial) -> list[str]:
    return list(_labels(trial))


def fabric_data(trial: journal.Trial) -> dict[str, Any]:
    """The fabric for the report's script, which draws it.

    A node is its name, x, y, role and rail. A link is its name, its nodes' numbers and its rail.
    """
    labels = _labels(trial)
    number = {name: index for index, name in enumerate(labels)}
    places = node_positions(labels, (ends[:2] for ends in trial.links.values()))
    return {
        "nodes": [[name, *places[name], role, rail] for name, (role, _, rail) in labels.items()],
        "links": [
            [name, number[a], number[b], labels[b][2] if labels[a][2] is None else labels[a][2]]
            for name, (a, b, _) in trial.links.items()
        ],
        "pods": _pods(labels),
    }


def node_positions(
    labels: Labels, cables: Iterable[tuple[str, str]]
) -> dict[str, tuple[float, float]]:
    """Each node's place in the unit square, from its role, pod and rail."""
    is_flat = len({role for role, _, _ in labels.values()}) == 1
    return _spring_layout(labels, cables) if is_flat else _tier_layout(labels)


def _pods(labels: Labels) -> list[int]:
    return sorted({pod for _, pod, _ in labels.values() if pod is not None})


def _labels(trial: journal.Trial) -> Labels:
    """Each node's role, pod and rail. The role is guessed if the journal does not give it."""
    ends = (node for a, b, _ in trial.links.values() for node in (a, b))
    guessed = {node: ("host" if node in trial.hosts else "leaf", None, None) for node in ends}
    return trial.nodes | {node: guess for node, guess in guessed.items() if node not in trial.nodes}


def _tier_layout(labels: Labels) -> dict[str, tuple[float, float]]:
    rows = defaultdict(list)
    for name, (role, pod, _) in sorted(labels.items(), key=lambda item: item[1][2] or 0):
        rows[role, pod].append(name)
    # Where only some of a tier's nodes are in pods, the rest get a column beside them.
    tiers_in_pods = {role for role, pod in rows if pod is not None}
    has_podless = any(pod is None and role in tiers_in_pods for role, pod in rows)
    columns = {pod: n for n, pod in enumerate([*_pods(labels), *[None] * has_podless])}
    top = max(1.0, *(_TIER_HEIGHT.get(role, 1.0) for role, _ in rows))
    places = {}
    for (role, pod), names in rows.items():
        width = 1 / len(columns) if role in tiers_in_pods else 1
        middle = (columns[pod] + 0.5) * width if role in tiers_in_pods else 0.5
        for index, name in enumerate(names):
            x = middle + ((index + 0.5) / len(names) - 0.5) * width * _POD_FILL
            places[name] = round(x, 5), round(_TIER_HEIGHT.get(role, 1.0) / top, 5)
    return places


def _spring_layout(
    labels: Labels, cables: Iterable[tuple[str, str]]
) -> dict[str, tuple[float, float]]:
    graph: nx.Graph[str] = nx.Graph(cables)
    graph.add_nodes_from(labels)
    places = nx.circular_layout(graph, scale=0.45, center=(0.5, 0.5))
    if len(graph) <= _MAX_SPRING_NODES:
        start = nx.spectral_layout(graph) if nx.is_connected(graph) else places
        places = nx.spring_layout(graph, pos=start, seed=1, scale=0.45, center=(0.5, 0.5))
    return {name: (round(float(x), 4), round(float(y), 4)) for name, (x, y) in places.items()}
