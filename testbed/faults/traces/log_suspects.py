"""Recognises a line that plainly reports a change of a port or a session, in any system's words.

It is tried only on lines that no known form matches. Whether such a line is refused, or only
repeats a change that was read, is decided in `log_echoes`.
"""

import re

from testbed.faults.traces.names import why_ignored
from testbed.faults.traces.systems.form import Suspect

_TAG = re.compile(
    r"LINK-\d-(?:UPDOWN|CHANGED)|LINEPROTO-\d-UPDOWN|PORT-\d-IF_(?:DOWN|UP)|TRAP_LINK_(?:UP|DOWN)"
    r"|IFNET/\d/(?:IF_STATE|LINK_STATE|linkDown_|IF_LINK|(?:PHY|LINK)_UPDOWN\b)|OSTATE_(?:UP|DN)"
    r"|oper state set from"
    r"|(?:(?:ifi|ifindex) \d{1,10}, oper|setting kernel carrier:?)(?: (?:u|d|do|dow))? {0,80}$"
    r"|OperStatus: (?:Port \S{1,64}(?: oper(?: state(?: set)?)?)?|Set operation status) {0,80}$"
)
_SESSION_TAG = re.compile(
    r"BGP-\d-ADJCHANGE|%ADJCHANGE: neighbor|BFD-\d-(?:SESSION_STATE_(?:UP|DOWN)|STATE_CHANGE)"
    r"|RPD_BGP_NEIGHBOR_STATE|BFDD_(?:STATE_UP_TO|TRAP_\w{0,5}STATE)|BFD_STATE_CHANGE"
)
# The rest is matched in lower case.
_HINTS = (
    *("down", "carrier", "lost", "loss of", "link", "-line", "operational", "disconnected"),
    *("bgp", "bfd", "adjchange", "ifnet/", "ostate_", "oper state", "operstatus", ", oper"),
)
_UP = re.compile(r"up(?![a-z])(?<![a-z]up)")
# Other things that have links and ports, protocols that only follow a port, typed commands, and
# operations that failed.
_OTHER_SUBJECT = re.compile(
    r"(?<![a-z])(?:s?ata|sas|scsi|pcie?|pciehp|pcieport|usb|xhci|thunderbolt|drm|nvlink|nvswitch"
    r"|ntb|lpfc|qla|fcoe|(?:lib)?fc|hba|iscsid?|wlan|wifi|wpa|ssid|radio|knet|corosync|drbd"
    r"|ospf(?:d|v)?|isisd?|eigrp|rip|pimd?|igmp|ldpd?|mpls|rsvp|vrrpd?|hsrp|keepalived|track"
    r"|lldpd?|cdp|lacpd?|lagg?|teamd|mlag|clagd|vpc|vlt|vlti|[mr]?stpd?|spantree|spanning|bpdu"
    r"|dot1x|poe|ilpower|stack(?:mgr|ing)?|pppd?|pppoe|ipsec|(?:open)?vpn|tunnel"
    r"|bm-distrib|fex|ptp4l|ovs-vswitchd|lnet(?:error)?|calico|felix|cilium|kubelet|containerd"
    r"|cdc_ether|management\d? ethernet|ifreload|nv set|ip link set"
    r"|ntpd|chronyd|dhclient|avahi|haproxy|sshd|systemd\[|ifup|ifdown|cloud-init"
    r"|sudo|command|cmd|cmdline|audit|failed to|unable to|cannot|could not)(?![a-z])"
)
# SONiC tags a daemon with its container. They all print ports' states, which orchagent changes.
_SONIC_DAEMON = re.compile(r" (?:swss|syncd|pmon|mux|eventd|snmp|gnmi)\d{0,2}#")
_FILLER = (
    r"(?:[\s:=,_'\"(\[>-]{1,4}(?:is|was|has|been|went|gone|goes|going|come|came|now|became|set|to"
    r"|changed?|changes|turned|transitioned|detected|into|the|event|(?<=-)[a-z](?=-)"
    r"|from \w{1,16}|(?:up|down)(?= ?(?:->|to ))))"
    r"{0,6}[\s:=,_'\"(\[>-]{0,4}"
)
_STATE = (
    r"(?P<state>down|up|o(?:ff|n)-line|(?:not|no longer) operational|disconnected)"
    r"(?![a-z/]| to (?:\d|up|down)| ?->|[ _-]?(?:time|count|delay|stream|and\b|or\b))"
)
_NAME = (
    r"(?<![\w/.-])(?:(?:eth(?:ernet|er)?|swp|en[opsx]|ib[ops]?|mlx\d_|vmnic|port)\d[\w/:.]{0,30}"
    r"|[a-z\d][a-z\d-]{0,30}?[a-z]-?\d{1,3}(?:/\d{1,3}){1,4}(?:[:.]\d{1,5}){0,2})(?<![:.])"
)
_PORTS = (
    re.compile(
        r"(?<![a-z])(?:interface|intf|ifname)[\s:=#'\"(\[]{1,3}"
        r"((?:[a-z-]{1,30} ?)?\d[\w/:.-]{0,30})(?<![:.])"
    ),
    re.compile(rf"({_NAME})"),
    re.compile(
        r"(?<![a-z])(?:port|ifindex)[\s:=#.'\"(\[]{1,3}([a-z-]{0,30}\d{1,3}(?:[/:.]\d{1,3}){0,3})\b"
    ),
    re.compile(r"(?<![\w.-])([a-z][a-z-]{1,14}\d{1,3})\)?:? link"),
    re.compile(r"link(?:[ _-]?(?:up|down))?: {1,2}(\d{1,3}[/.]\d{1,3})\b"),
)
_CHANGE = re.compile(
    rf"(?P<admin>admin\w{{0,10}}[ _-]?)?(?P<subject>link|state|status|oper|carrier|protocol|port"
    rf"|interface|{_NAME}"
    r"|(?<![\w.])\d{1,3}(?:[/:.]\d{1,3}){0,2}(?= (?:is|was|has|went|changed) ))"
    rf"(?P<filler>{_FILLER}){_STATE}"
    r"|(?P<lost>(?:lost|loss of) (?:carrier|link)|(?:carrier|link) (?:is |was )?(?:lost|off\b))"
)
_OF_A_NIC = re.compile(r"(?:nic|network|ethernet) link|\b(?:mlx\w{1,8}|i40e|ice|ixgbe|bnxt_en) \d")
_SESSION = re.compile(r"(?<![a-z])(?:bgp|bfd)")
_PEER = re.compile(r"peer|neighbou?r|nbr|session")
_SESSION_CHANGE = re.compile(
    r"(?<![a-z])(?:established|up)(?: to | ?-> ?)(?:down|idle|active|connect|init)"
    r"|(?:(?:peer|neighbou?r|session)(?: \S{0,60}\d\S{0,20}){0,2}|state|status)"
    rf"{_FILLER}down(?![a-z/])"
)


def has_tag(line: str) -> str | None:
    """What a line is, if it has the tag of a known message. It must then be read, or refused."""
    if _SESSION_TAG.search(line):
        return "session change"
    return (
        "link event" if _TAG.search(line) and not why_ignored(_port(line.lower()) or "") else None
    )


def may_be_event(line: str) -> bool:
    """A quick test that rules out most of a log."""
    low = line.lower()
    return any(map(low.__contains__, _HINTS)) or bool(_UP.search(low))


def find_suspect(text: str) -> Suspect | None:
    """Judge a line by its wording. `text` must not include the host's name."""
    text = text.lower()
    if _OTHER_SUBJECT.search(text):
        return None
    if _SESSION.search(text):
        changed = "admin" not in text and _PEER.search(text) and _SESSION_CHANGE.search(text)
        return Suspect("session change", up=False) if changed else None
    change = next((one for one in _CHANGE.finditer(text) if not one["admin"]), None)
    if change is None:
        return None
    port = _port(text)
    if why_ignored(port) if port else not _OF_A_NIC.search(text):
        return None
    up, filler = change["state"] in ("up", "on-line"), (change["filler"] or "").strip()
    if _SONIC_DAEMON.search(text) and "updateportoperstatus" not in text:
        return Suspect("link event", up, port, "node")
    is_status = change["subject"] not in (None, "link") and filler in ("is", "", ":", "=")
    return Suspect("link event", up, port, "port" if is_status else "change")


def _port(text: str) -> str | None:
    return next((match[1] for pattern in _PORTS if (match := pattern.search(text))), None)
