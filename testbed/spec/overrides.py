"""`--set KEY=VALUE`: change one value of a campaign without editing its file."""

from testbed.errors import did_you_mean, quote
from testbed.spec import document
from testbed.spec.document import Node, Origin

_ALTERNATIVES = {"faults": "scenarios", "scenarios": "faults"}


def apply(root: Node, setting: str) -> None:
    """KEY is a dotted path. In a list, a step is an index from 0, or an item's name or kind."""
    origin = Origin(f"--set {setting[:80]}")
    path, equals, text = setting.partition("=")
    *parents, last = steps = path.strip().split(".")
    if not equals or not all(steps):
        raise origin.error("write it as KEY=VALUE, as in workload.engine=gloo")
    if not parents and last in _ALTERNATIVES and isinstance(root.value, dict):
        root.value.pop(_ALTERNATIVES[last], None)
    node = root
    for step in parents:
        node = _step_into(node, step, origin)
    target = _step_into(node, last, origin)
    target.value, target.origin = document.parse(text, origin).value, origin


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
