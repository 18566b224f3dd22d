"""When two spellings name the same port, and which ports are not cables of a fabric."""

import re
from functools import lru_cache

# A switch takes any beginning of these. Where several share one, it means the first.
_FAMILIES = (
    "ethernet",
    "gigabitethernet",
    "fastethernet",
    "fortygigabitethernet",
    "fourhundredgigabitethernet",
    "fivegigabitethernet",
    "fiftygigabitethernet",
    "tengigabitethernet",
    "twogigabitethernet",
    "twentyfivegigabitethernet",
    "twohundredgigabitethernet",
    "hundredgigabitethernet",
    "xgigabitethernet",
)
_INITIALS = {"ge": "gig", "xge": "xgig", "fh": "four", "tf": "twe", "th": "twoh"}
_NUMBERED = re.compile(r"([A-Za-z]+)[ -]?(\d+(?:[/:_-]\d+)*)")
_LINUX = re.compile(r"eth\d+")
_LOGICAL = re.compile(
    r"(vlan|vlanif|vl|loopback|lo|tunnel(-ip|-te)?|tu|null|nve|vxlan|irb|bvi|bdi|vtep|ve|lsi"
    r"|port-?channel|po|bundle-ether|be|ae|reth|eth-trunk|lag|bond|team|br|virbr|docker|tap|tun"
    r"|dialer|virtual-access|cni|wlan|ata|usb|optics|coherentdsp)[ -]?[\d/]*"
    r"|(veth|cali|lxc|br-|wlp).*|.*\.\d+",
    re.IGNORECASE,
)
_MANAGEMENT = re.compile(r"(management|mgmt(eth)?|meth|fxp|me|ma) ?\d.*", re.IGNORECASE)


@lru_cache(maxsize=65_536)
def port_key(name: str) -> str:
    """The same for `Et1/49/1` and `Ethernet1/49/1`."""
    # SONiC has both an `eth0` and an `Ethernet0`.
    if _LINUX.fullmatch(name) or not (match := _NUMBERED.fullmatch(name)):
        return name.casefold()
    word = _INITIALS.get(word := match[1].lower(), word).replace("gige", "gig")
    family = next((family for family in _FAMILIES if family.startswith(word)), match[1].lower())
    return family + re.sub(r"\D", "/", match[2])


@lru_cache(maxsize=65_536)
def why_no_cable(port: str) -> str | None:
    if _LOGICAL.fullmatch(port):
        return "about a bundle or another logical interface"
    return "about a management port" if _MANAGEMENT.fullmatch(port) else None


def is_address(node: str) -> bool:
    return ":" in node or node.replace(".", "").isdigit()


def without_domain(node: str) -> list[str]:
    """`a.b.c`, `a.b` and `a`: a dot may be part of the name proper."""
    parts = [node] if is_address(node) else node.split(".")
    return [".".join(parts[:kept]).casefold() for kept in range(len(parts), 0, -1)]
