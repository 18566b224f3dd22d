"""Parses Junos's `show interfaces diagnostics optics`, as text, `| display json` or XML."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from testbed.health.optics.formats import labels, values
from testbed.health.optics.formats.documents import naming_port, objects
from testbed.health.optics.formats.draft import ESSENTIAL, Draft
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.reading import BY_LANE, NAMES, Flag, Reading

_QUANTITIES = labels.COMMON | {
    "laser receiver power": "rx_dbm",
    "laser rx optical power": "rx_dbm",
    "rx signal avg optical power": "rx_dbm",
}
_PORT = re.compile(r"(?:Physical interface|Virtual chassis port): *([\w/:.-]{1,60})")
_COMMAND = re.compile(r"\bdiag\w* +opt\w*(?: +([a-z]{2,4}-[0-9/:]{1,20}))?")
_LANE = re.compile(r"Lane +(\S{1,20})")
_MEASURED = re.compile(rf"{values.NUMBER}(?: ?[A-Za-z%]|$)")
_UNITS = {"voltage_v": "V", "bias_ma": "mA", "tx_dbm": "mW", "rx_dbm": "mW", "temperature_c": "C"}
_LANES = "optics-diagnostics-lane-values"


def read(output: CommandOutput) -> Iterator[Reading]:
    draft, lane = None, None
    if "Physical interface" not in output.text and "chassis port" not in output.text:
        # `| match` may have removed the port's line, which leaves the command to name it.
        if not ((command := _COMMAND.search(output.command)) and "dBm" in output.text):
            return
        draft = _draft(command[1] or "")
    for line in output:
        key, value = labels.split(line)
        port = _PORT.fullmatch(line)
        if port or key in ("physical interface", "identifier"):
            if draft:
                yield _reading(draft)
            draft, lane = _draft(port[1]) if port else None, None
        elif draft and (found := _LANE.fullmatch(line)):
            if lane is None:
                _set_totals_aside(draft)
            lane = values.lane(found[1])
        elif draft and key and _add(draft, lane, key, value):
            output.take()
    if draft:
        yield _reading(draft)


def read_json(document: Mapping[str, Any]) -> Iterator[Reading]:
    for interface in objects(document.get("physical-interface")):
        for optics in objects(interface.get("optics-diagnostics")):
            draft = _draft(_text(interface.get("name")))
            with naming_port(draft.port):
                _add_elements(draft, None, optics)
                if lanes := objects(optics.get(_LANES)):
                    _set_totals_aside(draft)
                for fields in lanes:
                    _add_elements(draft, values.lane(_text(fields.get("lane-index"))), fields)
            yield _reading(draft)


def _draft(port: str) -> Draft:
    return Draft(port, "junos", ESSENTIAL, first_lane=0)


def _reading(draft: Draft) -> Reading:
    cage, is_channel, _ = draft.port.partition(":")
    return replace(draft.reading(), cage=cage.partition("-")[2] if is_channel else None)


def _add(draft: Draft, lane: int | None, key: str, text: str, unit: str = "") -> bool:
    """Add one field, and say whether it was one of the module's."""
    label = labels.parse(key)._replace(lane=lane)
    if quantity := _QUANTITIES.get(label.what):
        labels.add(draft, quantity, label, text, unit)
    elif key.endswith((" alarm", " warning", " warn")):
        if values.is_raised(text, "a flag"):
            draft.flags.append(Flag(key[:60], key == "module fault alarm", lane))
    elif label.is_threshold or _MEASURED.match(text):
        draft.add_other(label.what, lane, text, label.level)
    else:
        return False
    return True


def _set_totals_aside(draft: Draft) -> None:
    """A power or bias that comes before the lanes is the whole module's, and no lane's."""
    for quantity in BY_LANE:
        for value in draft.cells.pop(quantity, {}).values():
            if value is not None:
                draft.others[f"total {NAMES[quantity]}", None] = value


def _add_elements(draft: Draft, lane: int | None, fields: Mapping[str, Any]) -> None:
    for tag, given in fields.items():
        # Each power is given in mW, and again in dBm.
        if tag not in (_LANES, "lane-index", "attributes") and f"{tag}-dbm" not in fields:
            key = tag.removesuffix("-dbm").replace("-", " ")
            unit = _UNITS.get(_QUANTITIES.get(labels.parse(key).what, ""), "")
            _add(draft, lane, key, _text(given), "dBm" if tag.endswith("-dbm") else unit)


def _text(given: object) -> str:
    """The text of an element, which Junos writes as `[{"data": "3.29"}]`."""
    elements: Iterable[Mapping[str, Any]] = objects(given)
    return " ".join(str(element.get("data", "")).strip() for element in elements)
