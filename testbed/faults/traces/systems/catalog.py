"""Finds the message in a line of a log, by trying the forms of every system in turn."""

import re
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

from testbed.faults.traces.names import is_bundle, why_ignored
from testbed.faults.traces.systems import (
    cumulus,
    dell,
    eos,
    frr,
    h3c,
    huawei,
    ios,
    junos,
    linux,
    nccl,
    netiron,
    networkd,
    nxos,
    operators,
    pytorch,
    slurm,
    sonic,
    srlinux,
    starts,
    subnet_manager,
)
from testbed.faults.traces.systems.form import Link, Report, Session, Source, Suspect
from testbed.faults.traces.timestamps import Timestamp, parse_timestamp

# The first match decides, so the least distinctive wordings come last.
_SYSTEMS: dict[Source, tuple[ModuleType, ...]] = {
    "operator": (operators,),
    "linux-switch": (sonic, cumulus),
    "device": (
        ios,
        eos,
        nxos,
        junos,
        frr,
        dell,
        huawei,
        h3c,
        srlinux,
        netiron,
        subnet_manager,
        networkd,
    ),
    "job": (nccl, pytorch, slurm),
    "kernel": (linux, starts),
}
_FORMS = tuple(
    (form, source)
    for source, systems in _SYSTEMS.items()
    for system in systems
    for form in system.FORMS
)
_KEYWORDS = tuple(form.keyword for form, _ in _FORMS)
_MULTIHOP = re.compile(r"mhop:yes|type:(?:multihop|vxlan)|_MHOP_|\(IFL 0\)")
_DESCRIPTION = re.compile(r"Interface \S{1,64}? ?\((.{1,300}?)\)(?:, changed state| is )")
DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
"""Translates a line into its shape, which lines that differ only in their digits share."""


class Message(NamedTuple):
    report: Report
    format_id: int
    """The index of the form that matched. One change is often logged in several."""
    length: int
    """The characters from the message's start to the end of the line. The rest is header."""
    source: Source
    node: str | None
    stamp: Timestamp | None
    description: str = ""
    """The port's description, which some switches give."""
    bundle: str = ""
    """The name of the bond that the port is in. It may be any word."""


@lru_cache(maxsize=1 << 14)
def possible_forms(shape: bytes) -> tuple[int, ...]:
    """The indexes of the forms whose keywords are in a line of this shape."""
    text = shape.decode()
    return tuple([index for index, keyword in enumerate(_KEYWORDS) if keyword in text])


@lru_cache(maxsize=1 << 17)  # a flapping port says the same again and again
def find_message(text: str) -> Message | None:
    for format_id in possible_forms(text.encode().translate(DIGITS_AS_ZEROS)):
        (_, pattern, read), source = _FORMS[format_id]
        if match := pattern.search(text):
            fields = {name: part for name, part in match.groupdict().items() if part is not None}
            report = read(fields)
            if isinstance(report, Link | Suspect) and report.port:
                # A bundle's shut explains why its members went down.
                is_shut = isinstance(report, Link) and report.state == "admin"
                if not (is_shut and is_bundle(report.port)):
                    report = why_ignored(report.port) or report
            elif isinstance(report, Session) and _MULTIHOP.search(text, match.start()):
                report = report._replace(multihop=True)
            described = "(" in text and _DESCRIPTION.search(text, match.start())
            stamp = parse_timestamp(fields["time"]) if "time" in fields else None
            length = len(text) - match.start()
            node, description = fields.get("node"), described[1] if described else ""
            bundle = fields.get("bundle", "")
            return Message(report, format_id, length, source, node, stamp, description, bundle)
    return None
