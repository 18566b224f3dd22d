"""What a device heard on one port, in the same terms for each system."""

import re
from typing import NamedTuple

from testbed.fabric.importers.inventory import Line

Lines = list[tuple[Line, str]]
"""Lines that are not blank, with their indentation."""

PORT = re.compile(r"[A-Za-z][A-Za-z_-]{0,30} ?\d[\w/:.-]{0,40}+|vme|en[ops]\w{1,14}")
"""The shape of a port's name."""
MAC = re.compile(r"(?:[0-9a-f]{2}[:-]){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4}", re.I)

_NOT_GIVEN = re.compile(r"-?|(?:- )?not advertised|null|n/a|none|unknown", re.IGNORECASE)
# A description is free text, so it names a port only if it starts as real ports' names do.
_DESCRIBED_PORT = re.compile(
    r"(?:eth?|en[a-z]|em|ib[a-z]?|p|swp|vmnic|rail|rdma|(?:[gx]e|et)-|[a-z]{0,20}(?:ethernet|gige)-?"
    r"|gi|te|fa|fo|hu|twe|fxp|me|mgmt|management) ?\d[\w/:.]{0,20}",
    re.IGNORECASE,
)
_LLDPAD_PORT = re.compile(r"Interface +\d+ as (\S+)")
_SONIC_ALIAS = re.compile(r"etp\d+[a-z]?|[a-z][A-Za-z]+GigE\d+/\d+|Eth\d+(?:/\d+)?\(Port\d+\)")
_UNIT = re.compile(r"\.\d{1,5}$")


class Neighbour(NamedTuple):
    port: str
    """The port on which it was heard."""
    name: str
    """Empty if it gave none."""
    far_ports: tuple[str, ...]
    """What its own port may be called, likeliest first."""
    address: str
    """Its chassis id, or else its port's MAC address."""
    line: Line
    is_cut: bool = False
    """Whether the table may have cut its name short."""
    speed: str = ""
    table: int = 0
    """Which command's output it is from."""


def neighbour(line: Line, fields: dict[str, str], *, is_cut: bool = False) -> Neighbour:
    """From the fields `port`, `name`, `far_port`, `description`, `chassis` and `speed`."""
    given = {key: text for key, text in fields.items() if not _NOT_GIVEN.fullmatch(text)}
    name, port_id, description = (given.get(key, "") for key in ("name", "far_port", "description"))
    address = given.get("chassis") or next(filter(MAC.fullmatch, (name, port_id)), "")
    if name.endswith(("...", "\u2026")):
        name, is_cut = name.rstrip(".\u2026"), True
    if MAC.fullmatch(name):
        name = ""
    if found := _LLDPAD_PORT.fullmatch(description):
        description = found[1]
    names = [port_id, description if _DESCRIBED_PORT.fullmatch(description) else ""]
    # SONiC advertises a port's alias, and describes it by the name that its own table uses.
    if _SONIC_ALIAS.fullmatch(port_id) and re.fullmatch(r"Ethernet\d+", description):
        names.reverse()
    far_ports = tuple(
        _UNIT.sub("", it)
        for it in names
        if PORT.fullmatch(it) and not MAC.fullmatch(it) and not it.endswith("...")
    )
    port = _UNIT.sub("", fields["port"])
    return Neighbour(port, name, far_ports, address, line, is_cut, given.get("speed", ""))
