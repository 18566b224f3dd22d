"""Recognises another tool's cabling file, and its format, by its content and never by its name."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import yaml

from testbed.spec import limits, lookalikes
from testbed.spec.document import Origin
from testbed.text.decoding import decode
from testbed.text.terminal import without_noise, without_prompts

Format = Literal[
    "air",
    "containerlab",
    "csv",
    "dot",
    "graphml",
    "iblinkinfo",
    "ibnetdiscover",
    "lldp",
    "netlab",
    "ns3",
    "slurm",
    "slurm-yaml",
    "xlsx",
]

LLDP_HEADINGS = {
    "cisco": r"Device ID ++Local Intf ++Hold-time",
    "eos": r"Port ++Neighbor Device ID ++Neighbor Port ID",
    "junos": r"Local Interface ++(?:Parent Interface ++)?Chassis Id ++Port info",
    "sonic": r"LocalPort ++RemoteDevice ++RemotePortID",
    "cumulus": r"(?:Local ?Port|Interface) [\w ]{0,80}? Remote {0,2}Host\b(?=.*Remote ?Port)"
    r"|Local ?Port [\w ]{0,80}? Remote ?Port ++Remote {0,2}Host",
    "os10": r"Loc PortID ++Rem Host Name ++Rem Port Id",
}
"""How the line of headings starts in each system's table of LLDP neighbours."""
LLDP_ENTRY = (
    r"Interface: ++\S+, via: |Interface \S++ detected \d++ LLDP|Local (?:Intf|Port id): "
    r"|Local Interface *+: "
)
"""How the line that names the local port starts in the detailed forms."""

_SAMPLE_CHARS = 1 << 17  # how much of a file is searched to recognise its format
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SIGNATURES: dict[Format, str] = {
    "graphml": r"^[ \t]*+(?:<[?!][^>]{0,500}>\s*+){0,9}<(?:\w+:)?graphml\b",
    "containerlab": r"^topology *:.*+\n(?:[ \t#].*+\n|\n){0,9999}? ++nodes *:"
    r"""|\A(?=(?s:.*?)\btopology["']? *:)(?s:.*?)\bendpoints["']? *: *+[\[\n]""",
    "dot": r'^[ \t]*+(?:strict\s++)?(?:di)?graph\b\s*+(?:"[^"\n]*+"|[\w.-]++)?\s*+\{',
    "ibnetdiscover": r'^[ \t]*+(?:(?:Switch|Ca|Hca|Rt)[ \t]++\d++[ \t]++"|vendid=0x'
    r"|(?:SW|CA) ++\d++ ++\d++ 0x)",
    "iblinkinfo": r"\d\[[ \d]{1,4}\] ++==\(",
    "lldp": rf"^[ \t]*+(?:[\w.-]++(?::| ++\|) ++)?(?:{'|'.join(LLDP_HEADINGS.values())}"
    rf"|{LLDP_ENTRY})",
    "slurm": r"^[ \t]*+(?:Switch|Block|Ring)Name[ \t]*+=",
    "slurm-yaml": r"\A(?:[ \t]*+(?:#.*+|---.*+)?\n)*+[ \t]*+-\s++(?:topology|cluster_default) *:",
    "ns3": r"\A(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+\d++(?:[ \t]++\d++){2,5}(?:[ \t]++\w++)?[ \t]*+$",
}
_AIR_NODE = re.compile(r'\\?"(?:os|interface|oob|cpu)\\?"\s*+:')
_NETLAB_KEYS = {"nodes", "links", "groups", "provider", "plugin", "module", "components", "fabric"}
# A topology of our own that lacks its `kind`, for which the YAML loader has the best errors.
_OUR_KEYS = {"file", "hosts", "rails", "pods", "spines", "leaves", "rate", "faults", "detectors"}
_OUR_KIND = re.compile(r"""^[ \t{]*+["']?(?:kind|topology)["']? *+:""", re.MULTILINE)
_NAME_OR_NOTHING = re.compile(r"(?:\s*+#.*+)*+\s*+[\w./-]*+\s*+")
_TABLE = re.compile(r"^(?! *+(?:#|[\w-]++: ))[^\n,;|]*[,;|\t]", re.MULTILINE)


def is_cabling_file(path: Path) -> bool:
    """Whether this is not YAML of our own. A pipe is not examined, since it is read just once."""
    if os.path.isdir(path):  # noqa: PTH112 - Path's raises
        return True
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 - Path's raises
        return False
    with path.open("rb") as file:
        data = file.read(limits.CABLING_BYTES)
    if is_workbook(data):
        return True
    sample = _sample(data, path)
    keys = _top_keys(sample)
    return _known_format(sample, keys) is not None or not _is_ours(sample, keys)


def recognise(data: bytes, file: object) -> Format | None:
    """The file's format. Text with delimiters is taken for CSV, whose reader looks for headings."""
    if is_workbook(data):
        return "xlsx"
    sample = _sample(data, file)
    keys = _top_keys(sample)
    may_be_table = _TABLE.search(sample) and not (_is_json(sample) or lookalikes.by_keys(keys))
    return _known_format(sample, keys) or ("csv" if may_be_table else None)


def why_unread(data: bytes, file: object, otherwise: str = "") -> str:
    """Why no reader takes a file: what it seems to be, or else `otherwise`."""
    sample = "" if is_workbook(data) else _sample(data, file)
    if seems := lookalikes.by_keys(keys := _top_keys(sample)) or lookalikes.by_text(sample):
        return seems
    if keys and _is_ours(sample, keys):
        return "this is a topology or a campaign of testbed's own, and not a cabling file"
    known = f"not recognised as any of {', '.join(get_args(Format))}"
    if _is_json(sample) or len(keys) > 1:
        return f"this is YAML or JSON, but no topology with a `kind`, and is {known}"
    return otherwise or f"not a topology in YAML, and {known}"


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def json_as_yaml(text: str) -> str:
    """YAML gives each value its line, and reads any JSON but tabs and escaped surrogates."""
    return re.sub(r"\\u[dD][89a-fA-F]\w\w", "_", text.replace("\t", " "))


def _sample(data: bytes, file: object) -> str:
    return without_prompts(without_noise(as_text(data, file)[:_SAMPLE_CHARS]))


def _known_format(text: str, keys: set[str]) -> Format | None:
    if _is_json(text) and keys & {"nodes", "content"}:
        is_air = "format" in keys or _AIR_NODE.search(text)
        if is_air and not keys & {"topology", "directed", "lab"}:
            return "air"
    if lookalikes.by_keys(keys):
        return None
    for form, signature in _SIGNATURES.items():
        if re.search(signature, text, re.MULTILINE | re.IGNORECASE):
            return form
    is_netlab = keys & _NETLAB_KEYS and not (_is_json(text) or keys & {"kind", "topology"})
    if is_netlab and (keys & {"links", "components", "fabric"} or len(keys & _NETLAB_KEYS) > 1):
        return None if re.search(r"\ba_node *:", text) else "netlab"
    return None


def _is_json(text: str) -> bool:
    return bool(re.match(r"\s*+(?:\[\s*+)?\{", text))


def _is_ours(text: str, keys: set[str]) -> bool:
    if lookalikes.by_keys(keys):
        return False
    if keys:
        return bool(keys & {"kind", "topology"}) or 2 * len(keys & _OUR_KEYS) >= len(keys)
    is_broken_yaml = _OUR_KIND.search(text) and not lookalikes.by_text(text)
    return bool(is_broken_yaml or _NAME_OR_NOTHING.fullmatch(text))


def _top_keys(text: str) -> set[str]:
    """The keys of a YAML or JSON mapping, as far as it can be read."""
    keys: set[str] = set()
    depth = entries = 0
    with suppress(yaml.YAMLError):
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        for event in yaml.parse(json_as_yaml(text), loader):
            if isinstance(event, yaml.SequenceStartEvent) and not depth:
                break
            if isinstance(event, yaml.NodeEvent) and depth == 1:
                if isinstance(event, yaml.ScalarEvent) and entries % 2 == 0:
                    keys.add(event.value.partition(".")[0])  # netlab nests keys with dots
                entries += 1
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                break
    return keys


def read(path: Path) -> bytes:
    origin = Origin(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limits.CABLING_BYTES + 1)
    except (OSError, ValueError) as error:
        raise origin.error(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.CABLING_BYTES:
        raise origin.error(f"larger than the limit of {limits.CABLING_BYTES >> 20} MiB")
    if max(data.count(b"\n"), data.count(b"\r")) > limits.CABLING_LINES:
        raise origin.error(f"longer than the limit of {limits.CABLING_LINES:,} lines")
    return data


def as_text(data: bytes, file: object) -> str:
    """The file's text, with plain spaces and line feeds."""
    return re.sub(r"\r{1,2}\n|\r", "\n", decode(data, file)).replace("\xa0", " ")
