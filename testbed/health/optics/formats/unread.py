"""Refuses what no format read, and names the format that it seems to be."""

import re

from testbed.errors import InputError
from testbed.health.optics.formats.transcript import CommandOutput

FORMATS = (
    "`ethtool -m`, `mlxlink -m -c`, or the transceiver readings of SONiC, EOS, Junos, NX-OS or IOS"
)

_CELL = r" +(?:-?[0-9]{1,4}\.[0-9]{1,4}|N/A)(?: *[-+]{1,2}(?![0-9]))?"
_READING = re.compile(
    r"(?:[0-9]|inf) ?(?:dbm|[mu]w)\b|[(\[/](?:dbm|[mu]w)[)\]]"  # optical power, or its column
    r"|\bbias\b.{0,40}[0-9] ?ma\b|\b[rt]x[0-9]{0,2}[ _-]?(?:power|pwr|bias)\b.{0,40}[0-9]\.[0-9]"
    r"|^module (?:temperature|voltage)\b.{0,60}[0-9]"
    rf"|^[a-z]\S{{0,40}}(?: +(?:[0-9]{{1,2}}|N/A))? +-?[0-9]{{1,4}}\.[0-9]{{1,4}}(?:{_CELL}){{3}}",
    re.IGNORECASE,
)
_JSON_READING = re.compile(r"'[\w -]{0,40}(?:rx|input)[\w -]{0,20}(?:power|pwr)", re.IGNORECASE)
_LOOKS = {
    "Huawei's `display transceiver`": r"transceiver (?:diagnostic )?information:|Power\(dBM\)",
    "Dell's `show interface phy-eth`": r"^Q?SFP\S{0,9} ?\S{1,12} .{0,40}= ",
    "Aruba's `show interface dom`": r"\(mW/dBm\)",
    "NVIDIA's `nv show`, where `ethtool -m` would do": r"\bnv show |^ch-rx-power|^vendor-sn ",
    "NVIDIA's cable diagnostics, where `mlxlink -m -c` would do": r"Cable DDM|mlxcables|ibdiagnet",
    "IOS XR's `show controllers`": r"^Controller State:|^Operational data for|^PHY data for",
    "Cisco's `show hw-module` or `show idprom`": r"Transceiver [RT]x optical power|^IDPROM for",
    "Nokia's `show port`": r"Transceiver Digital Diagnostic Monitoring",
    "MikroTik's `interface ethernet monitor`": r"sfp-rx-power:",
    "Brocade's `sfpshow` or `show optic`": r"^RX Power: .{0,30}uW|Tx Bias Current$",
    "FreeBSD's `ifconfig -v`": r"^plugged: ",
    "a raw EEPROM, which `ethtool -m` decodes unless given `hex on`": r"^0x0000:\s",
    "Junos's optics, without their `Physical interface` lines": r"^Laser receiver power|^Lane 0$",
    "SONiC's optics, without their `SFP EEPROM detected` lines": r"^RX[0-9]?Power:",
    "SONiC's `presence`, where `eeprom --dom` has the readings": r"^Port +Presence",
    "`ethtool` without `-m`": r"^Settings for \S+:|^NIC statistics:",
    "a campaign, which `testbed run` reads": r"^(?:detectors|faults|workload):",
    "a cabling file, which `testbed topo show` reads": (
        r"^(?:strict )?(?:di)?graph\b.{0,80}\{|^(?:topology|links):|^(?:switch|ca)guid="
        r"|^(?:CA|Switch): ?.{0,80}0x[0-9a-f]{16}|\"(?:nodes|links)\":|<graphml|^- topology:"
        r"|^SwitchName="
    ),
    "a log, which `testbed trace show` reads": (
        r"^.{0,30}[0-9]{2}:[0-9]{2}:[0-9]{2}.{0,100}: |^\[ {0,9}[0-9]{1,10}\.[0-9]{6}\] |NCCL WARN"
        r"|%%[0-9]{2}[A-Z]{1,20}/[0-7]/|%[A-Z][A-Z0-9_]{1,30}-[0-7]-[A-Z]"
    ),
    "a CSV table, as of cabling or of faults": r"\A[^\n,{]{1,60}(?:,[^\n,]{1,60}){1,40}\n.{0,200},",
}
_LOOKED_AT_CHARS = 200_000


def refuse_readings_left(output: CommandOutput, whole: str) -> None:
    """Refuse the first line that still looks like a reading. `whole` is the output as it was."""
    for line in output:
        if _READING.search(line):
            raise output.error(f"cannot read this reading{_guess(whole)}")


def refuse_document(content: object, line: int) -> None:
    """Refuse a JSON or XML document that no format read, if it has readings."""
    if found := _JSON_READING.search(repr(content)):
        key = found[0].lstrip("'")
        raise InputError(f'line {line}: cannot read the "{key}" in this data; expected {FORMATS}')


def no_module(text: str) -> InputError:
    return InputError(f"has no module in it{_guess(text)}")


def _guess(text: str) -> str:
    start = "\n".join(line.strip()[:300] for line in text[:_LOOKED_AT_CHARS].split("\n"))
    for name, sign in _LOOKS.items():
        if re.search(sign, start, re.MULTILINE):
            return f"; it seems to be {name}"
    return f"; expected {FORMATS}"
