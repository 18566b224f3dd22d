"""Recognises a NIC's names, a device's names, and ports that have no fabric cable."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from testbed.fabric.spellings import name_variants

LOGICAL_PORT = "about a bundle or another logical interface"
MANAGEMENT_PORT = "about a management port"

_BUNDLE = re.compile(
    r"(port-?channel|po|bundle-ether|be|ae|reth|eth-trunk|lag|trk|team|(bridge|route)-aggregation"
    r"|bagg|ragg|mlag-port-channel|mpo|peerlink)[ -]?[\d/]*|bond[\w-]*",
    re.IGNORECASE,
)
_VLAN = re.compile(
    r"(vlan|vlanif|vl|vlan-interface|virtual-network|irb|bvi|bdi|ve|br|bridge)[ -]?[\d/]*"
    r"|br[-_].*|(irb|vlan)\.\d+",
    re.IGNORECASE,
)
_LOGICAL = re.compile(
    r"(loopback|inloopback|lo|tunnel(-ip|-te)?|tu|null|nve|vxlan|vx|vni|vtep|lsi|virbr|docker|tap"
    r"|tun|tunl|gre|gretap|sit|ipip|wg|dummy|ifb|vrf|dialer|multilink|nvi|vethernet|vfc|cni|wlan"
    r"|ata|usb|optics|coherentdsp|virtual-[a-z]+|(embedded-)?service-engine|appgigabitethernet"
    r"|stackport|cpu|recirc|ethernet-(bp|ib|rec)|switch|fabric|vnet|vmnet|vif|macvlan|macvtap"
    r"|ipvlan|dsc|esi|fti|jsrv|mtun|pime|pimd|pip|bme|cbp|rbeb|demux|pp|st|sup-eth|system"
    r"|voip-null|lsmpi|liin|eobc|virtualportgroup|recirc-channel|fc|san-port-channel"
    r"|(gr|ip|lt|mt|pd|pe|vt|pfe|pfh|lc|sp|si|ms|vcp)-)[ -]?[\d/]*"
    r"|(veth|cali|lxc|wlp|cilium_|flannel|kube-|ovs-|ovn-|genev_|vxlan[_.]|tap|qv[ob]|qbr|fw(br|pr|ln)"
    r"|podman|nodelocal|tmfifo_|virbr|tailscale).*|.*\.\d+"
    r"|(tmp|eni|azv|gke|oci)[0-9a-f]{5,12}"  # the host's ends of pods' interfaces
    r"|(en\w+)?pf\d+(vf\d+|sf\d+|hpf)(_r)?|en\w+(_\d+|r\d+|_rep\d*)|eth\d+_\d+",  # representors
    re.IGNORECASE,
)
_MANAGEMENT = re.compile(
    r"(management|mgmt(eth)?|meth|m-(gigabit)?ethernet|mge|fxp|me|ma|oob_net|oobm?) ?\d.*"
    r"|(re\d:)?mgmt(-\d+)?|vme|oobm|idrac|bmc\w*"
    r"|en[ps][\dpsf]+(u\d+)+(c\d+)?(i\d+)?",  # a USB device, such as a BMC's own interface
    re.IGNORECASE,
)
_RDMA_DEVICE = re.compile(
    r"(mlx\d_|bnxt_re|irdma|ionic_|roce|rdma|hfi1_|qedr|siw|rxe|erdma_)\w+(/\d+)?"
)
_ADDRESS = re.compile(r"[\d.]+|[0-9A-Fa-f]{0,4}:[0-9A-Fa-f]{0,4}:[0-9A-Fa-f:.]*(%.+)?")
_JUNOS_PORT = re.compile(r"(et|xe|ge|mge)-\d+/.*")
_FRONT_PANEL = re.compile(r"(swp|eth(ernet)?|etp)\d.*|.*\d/\d.*", re.IGNORECASE)
_NIC = re.compile(r"(en[opsP]|ib[opsP]?|rail)\d\w*|enx[0-9a-f]{12}")


@lru_cache(maxsize=65_536)
def why_ignored(port: str) -> str | None:
    """The reason to ignore a logical or management port, or None for a fabric port."""
    if is_bundle_or_vlan(port) or _LOGICAL.fullmatch(port):
        return LOGICAL_PORT
    return MANAGEMENT_PORT if _MANAGEMENT.fullmatch(port) else None


def is_bundle(port: str) -> bool:
    return bool(_BUNDLE.fullmatch(port))


@lru_cache(maxsize=65_536)
def is_bundle_or_vlan(port: str) -> bool:
    """Whether this is a logical interface that stands for some of a device's own cables."""
    return is_bundle(port) or bool(_VLAN.fullmatch(port))


@lru_cache(maxsize=65_536)
def is_rdma_device(port: str) -> bool:
    return bool(_RDMA_DEVICE.fullmatch(port))


@lru_cache(maxsize=65_536)
def is_nic(port: str) -> bool:
    """Whether only a host would give a port this name. A switch may have an `eth1` too."""
    return bool(_NIC.fullmatch(port)) or is_rdma_device(port)


def is_junos_port(port: str | None) -> bool:
    """Junos logs a down as a warning and an up as information, which it usually leaves out."""
    return bool(_JUNOS_PORT.fullmatch(port or ""))


@lru_cache(maxsize=65_536)
def why_ignored_on_linux_switch(port: str) -> str | None:
    """On SONiC and Cumulus Linux, real ports have set names, and bonds may have any."""
    if port == "eth0":
        return MANAGEMENT_PORT
    return None if port.isdigit() or _FRONT_PANEL.fullmatch(port) or is_nic(port) else LOGICAL_PORT


def is_ip_address(name: str) -> bool:
    """Whether a peer is named by address. A port, such as `et-0/0/1:2`, may have a colon too."""
    return bool(_ADDRESS.fullmatch(name))


def is_link_local(address: str) -> bool:
    return address.lower().startswith("fe80:")


def device_keys(nodes: Iterable[str]) -> dict[str, str]:
    """A key for each name that is equal for one device's names, such as `gpu1` and `GPU1.dc`.

    A short name that several long ones share, as `leaf1.dc1` and `leaf1.dc2` do, joins neither.
    """
    variants = {node: name_variants(node) for node in nodes}
    names = {spellings[0]: spellings[1:] for spellings in variants.values()}
    shortened = {short for shorter in names.values() for short in shorter}
    longest = (shorter for name, shorter in names.items() if name not in shortened)
    sharing = Counter(short for shorter in longest for short in shorter)
    return {
        node: next((s for s in reversed(shorter) if s in names and sharing[s] == 1), name)
        for node, (name, *shorter) in variants.items()
    }
