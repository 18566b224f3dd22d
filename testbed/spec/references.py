"""Spells a campaign's shorthand out: library names, paths, bare words, one item for a list.

Each spelled-out value keeps its own origin, so an error in an included file names that file.
"""

import os
from pathlib import Path
from typing import Any, get_args

from testbed.errors import did_you_mean, quote
from testbed.faults.registry import fault_kinds
from testbed.spec import cabling, document, library, limits
from testbed.spec.document import Node
from testbed.spec.library import Shelf
from testbed.spec.topology import Topology
from testbed.spec.workload import Workload


def kinds(union: Any) -> list[str]:
    """Every `kind` of the models in a tagged union."""
    models = get_args(get_args(union)[0])
    return [kind for model in models for kind in get_args(model.model_fields["kind"].annotation)]


BARE_WORDS: dict[Shelf, list[str]] = {
    "campaigns": [],
    "topologies": kinds(Topology),
    "workloads": kinds(Workload),
    "faults": list(fault_kinds()),
}
LISTS = ("detectors", "responses", "seeds", "capture", "remedies", "expect")


def expand_campaign(root: Node) -> None:
    """Expand in place. Expanding twice changes nothing."""
    if not isinstance(fields := root.value, dict):
        raise root.origin.error("a campaign is a mapping, with keys such as topology and faults")
    for key in fields.keys() & LISTS:
        fields[key] = Node(_as_list(fields[key]), fields[key].origin)
    if node := fields.get("remedies"):
        node.value = [item for item in _as_list(node) if item.value != "none"]
    if (node := fields.get("sweep")) and isinstance(node.value, dict):
        for values in node.value.values():
            values.value = _as_list(values)
    if node := fields.get("topology"):
        fields["topology"] = expand_topology(node)
    # The default is spelled out too, so that `--set` can reach into it.
    fields["workload"] = expand(fields.get("workload", Node("allreduce", root.origin)), "workloads")
    if node := fields.get("detectors"):
        node.value = [_bare_word(item) for item in _as_list(node)]
    _find_folder(fields["workload"])
    includes = _FaultIncludes()
    if node := fields.get("faults"):
        node.value = includes.expand(node)
    if (node := fields.get("scenarios")) and isinstance(node.value, dict):
        for scenario in node.value.values():
            scenario.value = includes.expand(scenario)


def expand_topology(node: Node) -> Node:
    if kind := foreign_kind(node):
        node = Node({"kind": Node(kind, node.origin), "file": node}, node.origin)
    return _with_full_path(_with_full_path(expand(node, "topologies"), "file"), "devices")


def foreign_kind(node: Node) -> str | None:
    """The kind of topology that reads it, if `node` is the path of another tool's file."""
    name = node.value
    if not isinstance(name, str) or name in (*BARE_WORDS["topologies"], *library.entries()):
        return None
    if name.endswith(".py"):
        return "mininet"
    path = node.origin.folder / os.path.expanduser(name)  # noqa: PTH111
    return "import" if cabling.is_foreign(path) else None


def expand_faults(node: Node) -> list[Node]:
    return _FaultIncludes().expand(node)


def expand(node: Node, shelf: Shelf) -> Node:
    """What `node` stands for: a library entry, a bare word, a file, or else itself."""
    if not isinstance(name := node.value, str):
        return node
    if name in BARE_WORDS[shelf]:
        return _bare_word(node)
    shelved = library.entries(shelf)
    if name in shelved:
        return document.read(shelved[name].path)
    path = node.origin.folder / os.path.expanduser(name)  # noqa: PTH111 - Path's version raises
    if os.path.exists(path):  # noqa: PTH110 - Path's version raises on an overlong name
        return document.read(path)
    if Path(name).suffix or os.sep in name:
        raise node.origin.error(f"there is no file {quote(path)}")
    hint = did_you_mean(name, [*shelved, *BARE_WORDS[shelf]])
    raise node.origin.error(f"{quote(name)} is neither a file nor in the library's {shelf}; {hint}")


class _FaultIncludes:
    """A list of faults may name other lists. This flattens them, within bounds."""

    def __init__(self) -> None:
        self._items = 0

    def expand(self, node: Node, depth: int = 0) -> list[Node]:
        if node.value is None:
            raise node.origin.error("no faults are given; write `none` if that is meant")
        faults = []
        for item in _as_list(node):
            self._items += 1 + 100 * isinstance(item.value, str)  # reading a file costs more
            if depth > limits.NESTING or self._items > limits.VALUES:
                raise item.origin.error("fault files include each other in a loop, or too often")
            if not isinstance(item.value, str):
                faults.append(_with_full_path(item, "file"))
            elif item.value != "none":
                faults += self.expand(expand(item, "faults"), depth + 1)
        return faults


def _with_full_path(node: Node, key: str) -> Node:
    """A path is found from the file that names it."""
    if (path := node.child(key)) and isinstance(path.value, str):
        path.value = str((path.origin.folder / os.path.expanduser(path.value)).absolute())  # noqa: PTH111
    return node


def _find_folder(workload: Node) -> None:
    """A command runs beside the file that gives it, unless it says where."""
    if isinstance(workload.value, dict) and (run := workload.child("run")):
        workload.value.setdefault("folder", Node(".", run.origin))
        _with_full_path(workload, "folder")


def _as_list(node: Node) -> list[Node]:
    if isinstance(node.value, list):
        return node.value
    return [] if node.value is None else [Node(node.value, node.origin)]


def _bare_word(node: Node) -> Node:
    return Node({"kind": node}, node.origin) if isinstance(node.value, str) else node
