"""The link messages of each network OS and driver, as one table of patterns."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from testbed.faults.traces.events import State


class Message(NamedTuple):
    port: str
    state: State
    cause: str
    format_id: int
    """The index of the pattern that matched. One change is often logged in several formats."""
    length: int
    """The characters from the message's start to the end of the line. The rest is header."""
    from_kernel: bool


class _Format(NamedTuple):
    keyword: str
    """A substring of every such line, which is much quicker to search for than the pattern."""
    pattern: re.Pattern[str]
    state: State | None
    """The state, if the pattern has no `state` group. An `admin` group overrules `down`."""
    from_kernel: bool


def _format(
    keyword: str, pattern: str, state: State | None = None, *, kernel: bool = False
) -> _Format:
    for name, expansion in _PLACEHOLDERS.items():
        pattern = pattern.replace(name, expansion)
    return _Format(keyword, re.compile(pattern), state, kernel)


_PLACEHOLDERS = {
    "<PORT>": r"(?P<port>\w[\w/:.-]{0,62}\w)",
    "<NETDEV>": r"(?P<port>(?=[\w.-]{1,14}\d|[\w.-]\d)[A-Za-z][\w.-]{1,14})",
    "<UPDOWN>": r"(?P<state>(?i:up|down))\b",
    "<ANY>": r".{0,300}?",
}
_CHANGED = r"Interface <PORT>(?: ?\(<ANY>\))?, changed state to (?P<admin>(?i:administratively ))?"
_FORMATS = (
    # EOS, IOS and IOS XR
    _format("LINEPROTO-", rf"LINEPROTO-\d-UPDOWN ?: Line protocol on {_CHANGED}<UPDOWN>"),
    _format("LINK-", rf"LINK-\d-(?:UPDOWN|CHANGED) ?: {_CHANGED}<UPDOWN>"),
    _format("DISABLE", r"-ERR_?DISABLE: (?P<cause>[\w -]{1,40} error) detected on <PORT>", "down"),
    # NX-OS
    _format(
        "PORT-",
        r"PORT-\d-IF_(?:UP|DOWN(?P<admin>_ADMIN_DOWN|_CFG_CHANGE)?\w{0,50}): Interface <PORT>"
        r"(?:,? ?\(<ANY>\))? is <UPDOWN>(?: ?\((?P<cause>.{1,200})\))?",
    ),
    _format("_CHANNEL-", r"CHANNEL-\d-PORT_(?:INDIVIDUAL_DOWN|DOWN|UP): <ANY> <PORT> is <UPDOWN>"),
    # Junos, plain and structured
    _format(
        "SNMP_TRAP_LINK_",
        r"SNMP_TRAP_LINK_<UPDOWN><ANY>(?:ifAdminStatus |admin-status=\")(?P<admin>down)?"
        r".{0,80}?(?:ifName |interface-name=\")<PORT>",
    ),
    _format("LACP_INTF_DOWN", r"LACP_INTF_DOWN: <PORT>: ", "down"),
    # SONiC
    _format("oper state set", r"Port <PORT> oper state set from \w{1,20} to <UPDOWN>"),
    _format("operation status", r"Set operation status <UPDOWN> to host interface <PORT>"),
    _format("admin status to", r"(?:Set port|Configure) <PORT> admin status to down", "admin"),
    # Huawei
    _format("IF_STATE", r"/IF_STATE.{0,40}?Interface <PORT> has turned into <UPDOWN>"),
    _format("LINK_STATE", r"/LINK_STATE.{0,80}? interface <PORT> has entered the <UPDOWN>"),
    _format(
        "/linkDown_",
        r"/linkDown_<ANY>ifName=<PORT>, ?AdminStatus=(?:(?P<admin>DOWN)|UP), ?OperStatus=<UPDOWN>"
        r"(?:, ?Reason=(?P<cause>[^,)]{1,100}))?",
    ),
    _format(
        "/IF_LINK",
        r"/IF_LINK<UPDOWN><ANY>AdminStatus[= ](?:(?P<admin>2)|1).{0,40}?InterfaceName[= ]<PORT>",
    ),
    _format("change status to", r"(?<=[\s:])<PORT>: change status to <UPDOWN>"),
    # NetIron and FastIron
    _format(
        ", state ",
        r"Interface (?:[^,]{1,80}? )??(?P<port>(?:ethernet |ve |lag |management )?\d[\d/:]{0,12})"
        r", state <UPDOWN>(?: - (?P<admin>(?=disabled|admin))?(?P<cause>.{1,100}))?",
    ),
    # Linux. systemd-networkd's "Link DOWN" is the flag that `ip link set` clears.
    _format("networkd", r"(?<=\s)<NETDEV>: Link DOWN", "admin"),
    _format("networkd", r"(?<=\s)<NETDEV>: Link (?P<ignored>UP)", "up"),
    _format("Lost carrier", r"(?<=\s)<NETDEV>: Lost carrier", "down"),
    _format("Gained carrier", r"(?<=\s)<NETDEV>: Gained carrier", "up"),
    _format("definitely", r"\(slave <NETDEV>\): link status definitely <UPDOWN>", kernel=True),
    _format("definitely", r"link status definitely <UPDOWN> for interface <NETDEV>", kernel=True),
    _format("Port: ", r"(?<=\s)<NETDEV>: Port: \d Link DOWN", "down", kernel=True),
    _format("Port: ", r"(?<=\s)<NETDEV>: Port: \d Link ACTIVE", "up", kernel=True),
    _format("becomes ready", r"(?<=\s)<NETDEV>: link becomes ready", "up", kernel=True),
    _format(")]Link is", r"\(<NETDEV>\)\]Link is <UPDOWN>", kernel=True),
    _format(
        "ink ",
        r"(?<![^\s\]])<NETDEV>(?::? NIC(?: \w{1,8})?|:) [Ll]ink (?:is )?<UPDOWN>",
        kernel=True,
    ),
)
_TAGS = re.compile(r"UPDOWN|LINK-\d-CHANGED|-IF_DOWN|-IF_UP|TRAP_LINK_|_STATE\(|/linkDown_")


def find_message(text: str) -> Message | None:
    # Most of a log is about other things, and this rules that out in a tenth of the time.
    low = text.lower()
    if "down" in low or "up" in low or "link" in low or "carrier" in low or "disable" in low:
        return _match(text)
    return None


def has_link_tag(line: str) -> bool:
    """Whether a line that `find_message` did not match has the tag of a link message."""
    return ("%" in line or "_LINK_" in line) and bool(_TAGS.search(line))


@lru_cache(maxsize=65_536)  # a flapping port says the same again and again
def _match(text: str) -> Message | None:
    for format_id, (keyword, pattern, state, from_kernel) in enumerate(_FORMATS):
        if keyword in text and (match := pattern.search(text)):
            parts = match.groupdict()
            if parts.get("ignored"):
                return None
            if state is None:
                down: State = "down" if parts.get("admin") is None else "admin"
                state = "up" if parts["state"].lower() == "up" else down
            port, cause = intern(parts["port"]), intern((parts.get("cause") or "").strip())
            return Message(port, state, cause, format_id, len(text) - match.start(), from_kernel)
    return None
