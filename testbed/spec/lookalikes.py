"""Names the files that people take for cabling, so that a refusal can say what it was given."""

import re
from collections.abc import Collection

_EXPORT = "export its cables as CSV"
_NO_CABLES = "it lists no cables"

# Any one set of keys at the top of a YAML or JSON file names it.
_BY_KEYS = (
    (("apiVersion",), "a Kubernetes manifest", _NO_CABLES),
    (("project_id", "topology"), "a GNS3 project", _EXPORT),
    (("lab", "nodes"), "a Cisco Modeling Labs topology", _EXPORT),
    (("count", "results"), "NetBox JSON", "export NetBox's cables as CSV"),
    (("directed", "nodes"), "NetworkX's node-link JSON", "write it as GraphML"),
)
_BY_TEXT = (
    (r'"[ab]_terminations"|"termination_a"', "NetBox JSON", "export NetBox's cables as CSV"),
    (r"^[ -]*+a_node *:", "a KNE topology", _EXPORT),
    (
        r"^- (?:hosts|import_playbook) *:|^- name *:.*+\n  hosts *:|^  tasks *:",
        "an Ansible playbook",
        _NO_CABLES,
    ),
    (r"^\[[\w-]++:(?:children|vars)\]|^all:|\bansible_host\b", "an Ansible inventory", _NO_CABLES),
    (r"^services:$", "a Docker Compose file", _NO_CABLES),
    (r"^network:$", "a Netplan configuration", _NO_CABLES),
    (r"^# nThread \d", "the output of nccl-tests", _NO_CABLES),
    (
        r"^[ \t]*+(?:CA '\w++'$|hca_id:|Infiniband device ')",
        "the output of ibstat or the like",
        "it has only one host's ports; save that of ibnetdiscover or iblinkinfo",
    ),
    (
        r"^(?:Switch|Ca)[ \t]*+: 0x\w++ ports ",
        "the output of ibnodes, ibswitches or ibhosts",
        "it lists no cables; save that of ibnetdiscover or iblinkinfo",
    ),
    (
        r"\bGPU0[ \t]++(?:GPU1|NIC0|mlx\d|CPU Affinity|X\b)",
        "the output of nvidia-smi topo",
        "it describes the inside of one host",
    ),
    (r"<system version=", "NCCL's topology XML", "it describes the inside of one host"),
    (
        r"(?i:\b(?:(?:[rt]x\d?|receive|transmit|optical|output) ?power|bias current)\b)",
        "a reading of optics",
        "`testbed optics check` reads those",
    ),
    (
        r"^Device ID ++Local Intrfce|^Device ID ?:.*+\n(?:.*+\n){0,9}?Platform:",
        "a table of CDP neighbours",
        "save `show lldp neighbors`",
    ),
    (
        r"^[ \t]*+(?:NodeName|PartitionName|ClusterName)=",
        "Slurm's slurm.conf",
        "give its topology.conf or topology.yaml",
    ),
    (
        r"^(?:<\d{1,3}>|[*.]|\d{1,9}: ){0,2}(?:\d{4} )?[A-Z][a-z]{2} ++\d\d? (?:\d{4} )?\d\d:\d\d:"
        r"|^(?:<\d{1,3}>1? ?|\[)?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:|^\[ *+\d++\.\d{6}\] "
        r"|^\[\w{3} \w{3} [ \d]\d \d\d:| NCCL (?:INFO|WARN) |%[A-Z_]++-\d-[A-Z_]++:",
        "a log",
        "`testbed trace show` reads those",
    ),
    (
        r"^[ \t]*+(?:nv set |router (?:bgp|ospf)|set interfaces |interface \S++$|iface \S)",
        "a device's configuration",
        _NO_CABLES,
    ),
    (
        r"(?i:lldp.?(?:neighbou?r|remote)|\blldp\.\w++\.|\"lldp\"|\b(?:show|display) .{0,30}lldp)",
        "a form of LLDP output that is not read",
        "save the plain text of lldpctl, or of an EOS, NX-OS, IOS, Junos, SONiC, Cumulus or OS10 "
        "table with its headings",
    ),
    (r"^[ \t]*+(?:graph|flowchart) (?:TD|TB|LR|RL|BT)\b", "a Mermaid diagram", _EXPORT),
    (r"<mxfile|<mxGraphModel|<svg\b", "a drawing", _EXPORT),
    (r"<lab name=", "an EVE-NG lab", _EXPORT),
    (r"^graph\s*+\[|<gexf\b", "a graph in GML or GEXF", "write it as GraphML"),
    (r"(?i:<!doctype html|<html\b)", "a web page", "save the raw file"),
    (r"\A%PDF-", "a PDF", _EXPORT),
)


def by_keys(keys: Collection[str]) -> str | None:
    """What a YAML or JSON file with these keys at its top is, with advice."""
    found = (_say(what, why) for needed, what, why in _BY_KEYS if set(needed).issubset(keys))
    return next(found, None)


def by_text(text: str) -> str | None:
    """What a file that no reader knows seems to be, with advice."""
    found = (_say(what, why) for mark, what, why in _BY_TEXT if re.search(mark, text, re.MULTILINE))
    return next(found, None)


def _say(what: str, advice: str) -> str:
    return f"this seems to be {what}, and no cabling is read from that: {advice}"
