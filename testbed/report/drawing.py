"""Where a fabric's nodes go on the page: in tiers, pod beside pod, with leaves in rail order."""

from collections import defaultdict
from typing import Any

import networkx as nx

from testbed import journal

_HEIGHT = {"host": 0.0, "leaf": 0.55, "spine": 1.0}
_OF_A_POD = 0.86  # the share of its width that its nodes take

Labels = dict[str, tuple[str, int | None, int | None]]


def node_names(trial: journal.Trial) -> list[str]:
    return list(_labels(trial))


def draw(trial: journal.Trial) -> dict[str, Any]:
    """Each node as name, x, y and role; each link as name, its nodes' numbers, and rail."""
    labels = _labels(trial)
    number = {name: index for index, name in enumerate(labels)}
    pods = sorted({pod for _, pod, _ in labels.values() if pod is not None})
    is_mesh = len({role for role, _, _ in labels.values()}) == 1
    places = _by_springs(trial) if is_mesh else _by_tiers(labels, pods)
    return {
        "nodes": [[name, *places[name], role, rail] for name, (role, _, rail) in labels.items()],
        "links": [
            [name, number[a], number[b], labels[b][2] if labels[a][2] is None else labels[a][2]]
            for name, (a, b, _) in trial.links.items()
        ],
        "pods": pods,
    }


def _labels(trial: journal.Trial) -> Labels:
    """A journal need not say what its nodes are."""
    ends = (node for a, b, _ in trial.links.values() for node in (a, b))
    guessed = {node: ("host" if node in trial.hosts else "leaf", None, None) for node in ends}
    return trial.nodes | {node: guess for node, guess in guessed.items() if node not in trial.nodes}


def _by_tiers(labels: Labels, pods: list[int]) -> dict[str, tuple[float, float]]:
    rows = defaultdict(list)
    for name, (role, pod, _) in sorted(labels.items(), key=lambda item: item[1][2] or 0):
        rows[role, pod].append(name)
    places = {}
    for (role, pod), names in rows.items():
        middle, width = (
            (0.5, 1) if pod is None else ((pods.index(pod) + 0.5) / len(pods), 1 / len(pods))
        )
        for index, name in enumerate(names):
            x = middle + ((index + 0.5) / len(names) - 0.5) * width * _OF_A_POD
            places[name] = round(x, 5), _HEIGHT.get(role, 1.0)
    return places


def _by_springs(trial: journal.Trial) -> dict[str, tuple[float, float]]:
    graph: nx.Graph[str] = nx.Graph(ends[:2] for ends in trial.links.values())
    graph.add_nodes_from(trial.nodes)
    start = nx.spectral_layout(graph)
    places = nx.spring_layout(graph, pos=start, seed=1, scale=0.45, center=(0.5, 0.5))
    return {name: (round(float(x), 4), round(float(y), 4)) for name, (x, y) in places.items()}
