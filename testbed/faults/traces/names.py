"""Recognises a NIC's names, and ports that have no fabric cable."""

import re
from functools import lru_cache

_LOGICAL = re.compile(
    r"(vlan|vlanif|vl|loopback|lo|tunnel(-ip|-te)?|tu|null|nve|vxlan|irb|bvi|bdi|vtep|ve|lsi"
    r"|port-?channel|po|bundle-ether|be|ae|reth|eth-trunk|lag|bond|team|br|virbr|docker|tap|tun"
    r"|dialer|virtual-access|cni|wlan|ata|usb|optics|coherentdsp)[ -]?[\d/]*"
    r"|(veth|cali|lxc|br-|wlp).*|.*\.\d+",
    re.IGNORECASE,
)
_MANAGEMENT = re.compile(r"(management|mgmt(eth)?|meth|fxp|me|ma) ?\d.*", re.IGNORECASE)
_RDMA_DEVICE = re.compile(r"(mlx\d_|bnxt_re|irdma|ionic_|roce|rdma)\w+")
_NIC = re.compile(r"(en[opsP]|ib[opsP]?|rail)\d\w*|enx[0-9a-f]{12}")


@lru_cache(maxsize=65_536)
def why_ignored(port: str) -> str | None:
    """The reason to ignore a logical or management port, or None for a fabric port."""
    if _LOGICAL.fullmatch(port):
        return "about a bundle or another logical interface"
    return "about a management port" if _MANAGEMENT.fullmatch(port) else None


@lru_cache(maxsize=65_536)
def is_rdma_device(port: str) -> bool:
    return bool(_RDMA_DEVICE.fullmatch(port))


@lru_cache(maxsize=65_536)
def is_nic(port: str) -> bool:
    """Whether only a host would give a port this name. A switch may have an `eth1` too."""
    return bool(_NIC.fullmatch(port)) or is_rdma_device(port)
