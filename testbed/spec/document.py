"""YAML as a tree in which every value knows the file and line that it came from.

Only numbers, `true`, `false` and null are interpreted. YAML 1.1's other guesses (`no` as false,
`1:30` as ninety, `010` as eight, dates) would silently misread names, so those stay as written.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from testbed.errors import InputError, printable, quote
from testbed.spec import limits
from testbed.text.decoding import decode

Scalar: TypeAlias = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,29})")
_DECIMAL = re.compile(r"[-+]?[0-9]{0,30}\.[0-9]{1,30}")


@dataclass(frozen=True)
class Origin:
    """Where a value was written. Relative paths in it start from `folder`."""

    source: str
    folder: Path = Path()
    line: int | None = None

    def __str__(self) -> str:
        return printable(self.source) + ("" if self.line is None else f":{self.line}")

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")


@dataclass
class Node:
    """A YAML node: a scalar, a sequence or a mapping, with where it was written."""

    value: "Scalar | list[Node] | dict[str, Node]"
    origin: Origin

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def child(self, key: str | int) -> "Node | None":
        if isinstance(self.value, dict):
            return self.value.get(str(key))
        if isinstance(self.value, list) and isinstance(key, int) and key < len(self.value):
            return self.value[key]
        return None

    def error(self, path: Iterable[str | int], message: str) -> InputError:
        """An error at the line of `path`, or of its deepest key that is in the file."""
        node, trail, keys = self, [], list(path)
        for step, key in enumerate(keys, 1):
            # pydantic's paths pass through a mapping's kind, which may also be one of its keys.
            is_kind = step < len(keys) and (kind := node.child("kind")) and kind.value == key
            if not is_kind and (child := node.child(key)):
                node = child
                trail.append(printable(str(key)[:80]))
        return node.origin.error(f"{'.'.join(trail)}: {message}" if trail else message)


def read(path: Path) -> Node:
    origin = Origin(str(path), path.parent)
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise origin.error(f"cannot be read: {error.strerror}") from None
    if len(data) > limits.FILE_BYTES:
        raise origin.error(f"larger than the limit of {limits.FILE_BYTES >> 20} MiB")
    origin = replace(origin, line=1)
    node = parse(decode(data, path), origin)
    if node.value is None:
        raise origin.error("the file is empty; `testbed init demo` writes one to start from")
    return node


def parse(text: str, origin: Origin, *, large: bool = False) -> Node:
    """A `large` text is read by libyaml, which is ten times as fast but has poorer errors."""
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader) if large else yaml.SafeLoader
    # Text copied from a web page is indented with no-break spaces.
    text = text.replace("\xa0", " ")
    builder = _Builder(origin, limits.CABLING_VALUES if large else limits.VALUES)
    try:
        _refuse_deep_nesting(yaml.parse(text, loader), builder)
        trees = [builder.build(root) for root in yaml.compose_all(text, loader)]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in problem:
            problem = "it does not allow tabs here; use spaces"
        raise builder.at(mark.line if mark else 0).error(f"not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position)
        raise builder.at(line).error("not a text file: it holds control characters") from None
    trees = [tree for tree in trees if tree.value is not None]
    if len(trees) > 1:
        raise trees[1].origin.error("a second YAML document starts here; keep one in a file")
    return trees[0] if trees else Node(None, origin)


def _refuse_deep_nesting(events: Iterable[yaml.Event], builder: "_Builder") -> None:
    """PyYAML composes by recursion, so depth is checked on the flat stream of events first."""
    depth = 0
    for number, event in enumerate(events):
        if number > 2 * builder.max_values:  # a value takes one event or two
            raise builder.too_many(event.start_mark.line if event.start_mark else 0)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > limits.NESTING:
            raise builder.too_deep(event.start_mark.line if event.start_mark else 0)


class _Builder:
    """Turns PyYAML's graph into a tree, counting what aliases expand to."""

    def __init__(self, origin: Origin, max_values: int) -> None:
        self._origin = origin
        self.max_values = max_values
        self._values = 0

    def at(self, line_index: int) -> Origin:
        if self._origin.line is None:
            return self._origin
        return Origin(self._origin.source, self._origin.folder, line_index + 1)

    def too_deep(self, line_index: int) -> InputError:
        return self.at(line_index).error(f"nested deeper than the limit of {limits.NESTING}")

    def too_many(self, line_index: int) -> InputError:
        message = f"expands to more than the limit of {self.max_values:,} values"
        return self.at(line_index).error(message)

    def build(self, node: yaml.Node, depth: int = 0) -> Node:
        origin = self.at(node.start_mark.line)
        self._values += 1
        if self._values > self.max_values:
            raise self.too_many(node.start_mark.line)
        if depth > limits.NESTING:
            raise self.too_deep(node.start_mark.line)
        if isinstance(node, yaml.MappingNode):
            return Node(self._mapping(node, depth + 1), origin)
        if isinstance(node, yaml.SequenceNode):
            return Node([self.build(item, depth + 1) for item in node.value], origin)
        quoted = isinstance(node, yaml.ScalarNode) and node.style
        return Node(node.value if quoted else _interpret(node.value), origin)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Node]:
        written: dict[str, Node] = {}
        for key, value in node.value:
            origin = self.at(key.start_mark.line)
            if not isinstance(key, yaml.ScalarNode):
                raise origin.error("a key must be a plain word")
            if key.value in written:
                raise origin.error(f"{quote(key.value)} is given twice")
            written[key.value] = Node(self.build(value, depth).value, origin)
        if merge := written.pop("<<", None):
            for base in merge.value if isinstance(merge.value, list) else [merge]:
                if not isinstance(base.value, dict):
                    raise merge.origin.error("<< merges mappings only")
                written = base.value | written
        return written


def _interpret(text: str) -> Scalar:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
