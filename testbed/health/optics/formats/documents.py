"""Takes the JSON and XML documents out of a command's output, and gives both as JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from testbed.errors import InputError, quote
from testbed.health.optics.formats.transcript import CommandOutput, echoed_port
from testbed.health.optics.formats.values import UnreadableError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# At the start of a line, or wherever `cat` left it after a file that lacks a last newline.
_START = re.compile(
    r'^(?:\[\s{0,9})?\{\s*(?:["}]|\Z)|\{\s{0,9}"(?:result|status|interfaces|TABLE_interface)"'
    r"|<(?P<root>rpc-reply|interface-information)[\s>]",
    re.MULTILINE,
)


class Document(NamedTuple):
    content: object
    line: int
    port: str | None
    """The port that a shell loop echoed before it."""


class _Repeated(list[object]):
    """The values of a key that one object has more than once."""


def take_documents(output: CommandOutput) -> list[Document]:
    """The output's documents. Their lines are left blank, so the others keep their numbers."""
    text, rest, documents, at, line = output.text, [], [], 0, output.first_line
    while start := _START.search(text, at):
        rest.append(before := text[at : start.start()])
        line += before.count("\n")
        if start["root"]:
            content, at = _xml(text, start.start(), start["root"], line)
        else:
            content, at = _json(text, start.start(), output.first_line)
        documents.append(Document(content, line, echoed_port(before.rstrip().rpartition("\n")[2])))
        rest.append("\n" * (lines := text.count("\n", start.start(), at)))
        line += lines
    if documents:
        output.set_text("".join([*rest, text[at:]]))
    return documents


def each_given(value: object) -> list[object]:
    """Every value that a key was given."""
    return value if isinstance(value, _Repeated) else [value]


def objects(value: object) -> list[Mapping[str, Any]]:
    """The objects of a field that may hold one, or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


@contextmanager
def naming_port(port: str) -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise UnreadableError(f"port {quote(port)}: {error}") from None


def _keep_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key not in fields:
            fields[key] = value
        elif isinstance(earlier := fields[key], _Repeated):
            earlier.append(value)
        else:
            fields[key] = _Repeated([earlier, value])
    return fields


def _json(text: str, start: int, first_line: int) -> tuple[object, int]:
    try:
        return json.JSONDecoder(object_pairs_hook=_keep_repeats).raw_decode(text, start)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line}: its JSON is damaged or cut short: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or has too long a number") from None


def _xml(text: str, start: int, root: str, line: int) -> tuple[object, int]:
    from defusedxml.ElementTree import ParseError, fromstring

    if (end := text.find(closing := f"</{root}>", start)) < 0:
        raise InputError(f"line {line}: its XML is cut short: there is no {closing}")
    end += len(closing)
    try:
        # A part that was copied out of a reply uses the prefix without declaring it.
        return _as_json(fromstring(f'<x xmlns:junos="junos">{text[start:end]}</x>')), end
    except ParseError as error:
        raise InputError(f"line {line + error.position[0] - 1}: its XML is damaged") from None
    except RecursionError:
        raise InputError("its XML is nested too deeply") from None


def _as_json(element: "Element") -> dict[str, Any]:
    """An element in the shape that Junos's `| display json` gives it."""
    fields: dict[str, Any] = {}
    for child in element:
        fields.setdefault(child.tag.rpartition("}")[2], []).append(_as_json(child))
    return fields or {"data": element.text or ""}
