"""`--set KEY=VALUE`: change one value of a campaign without editing its file."""

from testbed.errors import did_you_mean, quote
from testbed.spec import document
from testbed.spec.document import Node, Origin

_MUTUALLY_EXCLUSIVE = {"faults": "scenarios", "scenarios": "faults"}


def apply(root: Node, setting: str) -> None:
    origin = Origin(f"--set {setting[:80]}")
    key, equals, text = setting.partition("=")
    if not equals or not all(key.strip().split(".")):
        raise origin.error("write it as KEY=VALUE, as in workload.engine=gloo")
    put(root, key, Node(document.parse(text, origin).value, origin))


def put(root: Node, key: str, value: Node) -> None:
    """Set the value at a dotted path. A list's item goes by its index from 0, name or kind."""
    first, *steps = key.strip().split(".")
    if not steps and first in _MUTUALLY_EXCLUSIVE and isinstance(root.value, dict):
        root.value.pop(_MUTUALLY_EXCLUSIVE[first], None)
    if first == "sweep" and steps:
        steps = [".".join(steps)]  # its keys are paths themselves
    node = root
    for step in (first, *steps):
        node = _step_into(node, step, value.origin)
    node.value, node.origin = value.value, value.origin


def _step_into(node: Node, step: str, origin: Origin) -> Node:
    if isinstance(node.value, dict):
        return node.value.setdefault(step, Node({}, origin))
    if not isinstance(node.value, list):
        raise origin.error(f"{quote(node.value)} has no {quote(step)} inside it")
    items = {str(index): item for index, item in enumerate(node.value)}
    for item in node.value:
        if label := item.child("name") or item.child("kind"):
            items.setdefault(str(label.value), item)
    if step not in items:
        hint = did_you_mean(step, items) if items else "it is empty"
        raise origin.error(f"the list has no item {quote(step)}; {hint}")
    return items[step]
