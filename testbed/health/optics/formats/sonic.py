"""Parses SONiC's `show interfaces transceiver eeprom --dom`, and `sfputil show eeprom --dom`."""

import re
from collections.abc import Iterator

from testbed.health.optics.formats import values
from testbed.health.optics.formats.draft import ESSENTIAL, Draft
from testbed.health.optics.formats.transcript import CommandOutput
from testbed.health.optics.reading import Reading

QUANTITIES = {
    "temperature": "temperature_c",
    "temp": "temperature_c",
    "vcc": "voltage_v",
    "txbias": "bias_ma",
    "txpower": "tx_dbm",
    "rxpower": "rx_dbm",
}
_PORT = re.compile(r"(\S{1,60}?) ?: SFP EEPROM (.{1,80})")
_SECTION = re.compile(r"(?:Channel|Module)(?:Monitor|Threshold)Values|(?:Monitor|Threshold)Data")
_MONITOR = re.compile(
    r"(temperature|temp|vcc|[rt]x(?=[0-9]{0,2}(?:power|bias)))([0-9]{0,2})(power|bias|)"
    r"(?:(high|low)(alarm|warning))?"
)
_TYPE = re.compile(r"^Identifier|compliance|Advertisement|^[0-9]{1,2}$", re.IGNORECASE)
_SETTINGS = ("Supported ", "Requested ")
_NO_DOM = "no readings; `show interfaces transceiver eeprom --dom` prints them"


def read(output: CommandOutput) -> Iterator[Reading]:
    if "SFP EEPROM" in output.text:
        yield from (draft.reading() for draft in _drafts(output))


def _drafts(output: CommandOutput) -> Iterator[Draft]:
    draft, in_dom = None, False
    for line in output:
        key, colon, value = (part.strip() for part in line.partition(":"))
        port = _PORT.fullmatch(line)
        # Output that follows with no prompt between: ethtool's, Junos's, or SONiC's `status`.
        is_other = line.endswith(":") and key.startswith("Ethernet")
        is_other |= key == "Physical interface" or (key == "Identifier" and value.startswith("0x"))
        if port or is_other:
            if draft:
                yield draft
            draft, in_dom = _start(port[1], port[2]) if port else None, False
            if port:
                output.take()
        elif draft and colon:
            if _SECTION.fullmatch(key):
                in_dom = True
                if draft.why_unmonitored == _NO_DOM:
                    draft.why_unmonitored = values.UNMONITORED
            elif _add(draft, key, value, in_dom):
                output.take()
    if draft:
        yield draft


def _start(port: str, state: str) -> Draft:
    why = {"detected": _NO_DOM, "not detected": values.EMPTY_CAGE}.get(state.lower())
    return Draft(port, "sonic", ESSENTIAL, why_unmonitored=why or f"its EEPROM {state}")


def _add(draft: Draft, key: str, text: str, in_dom: bool) -> bool:
    """Add one field, and say whether it was one of the module's."""
    found = _MONITOR.fullmatch(key.lower())
    if found and (quantity := QUANTITIES.get(found[1] + found[3])):
        if found[4]:
            draft.add_limit(quantity, f"{found[4]}_{found[5]}", text)
        else:
            draft.add_value(quantity, values.lane(found[2]) if found[2] else None, text)
    elif key == "Vendor SN":
        draft.serial = values.serial(text)
    elif key == "Vendor PN":
        draft.part = values.serial(text)
    elif key == "Media Lane Count":
        draft.lane_count = values.count(text, key)
    elif key.startswith(_SETTINGS):
        pass
    elif in_dom and re.match(values.NUMBER, text):
        draft.add_other(key, None, text)
    else:
        if not key.startswith("Length") and values.is_copper(text):
            draft.why_unmonitored = values.COPPER
        elif _TYPE.search(key):
            draft.types.append(text)
        return False
    return True
