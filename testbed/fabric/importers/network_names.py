"""What a switch's name and labels say about its network, and what each network is called."""

import re
from collections.abc import Collection, Mapping

from testbed.fabric.graph import BACK_END

FRONT_END, STORAGE, MANAGEMENT = "front-end", "storage", "management"

# The first that matches wins: `fe-gpu-leaf1` is in the front end, `storage-backend-leaf1` storage.
_WORDS = {
    FRONT_END: r"front(?:end)?|feb?|ns|northsouth|inband",
    STORAGE: r"stor(?:e|age)?|stg|weka|lustre|ceph",
    BACK_END: r"back(?:end)?|be|ew|eastwest|rail|stripe|gpu|compute|roce|rdma",
}
_PATTERNS = {
    network: re.compile(rf"(?<![a-z])(?:{words})(?:leaf|spine|tor|sw|switch|lf|sp)?(?![a-z])")
    for network, words in _WORDS.items()
}
_STORAGE_HOST = re.compile(
    rf"(?<![a-z])(?:{_WORDS[STORAGE]}|nas|nfs|oss|mds|ddn|vast|netapp|beegfs|gpfs)(?![a-z])",
    re.IGNORECASE,
)
_LABELS = ("network", "fabric", "role", "device_role", "function", "group")
_MANAGEMENT_BPS = 10**9


def hinted_network(name: str, labels: Mapping[str, str]) -> str | None:
    """The network that a switch's name, or else one of its labels, suggests."""
    for text in (name, *(labels[key] for key in _LABELS if key in labels)):
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text[:200]).lower()
        words = re.sub(r"(north|east)[-_ ](south|west)", r"\1\2", spaced)
        for network, pattern in _PATTERNS.items():
            if pattern.search(words):
                return network
    return None


def are_storage(hosts: Collection[str]) -> bool:
    """Whether there are hosts, and all of them are named for storage."""
    return bool(hosts) and all(map(_STORAGE_HOST.search, hosts))


def unused_name(speed_bps: int | None, own_hosts: Collection[str], taken: Collection[str]) -> str:
    """A name for a network whose switches suggest none. `own_hosts` are its hosts without GPUs."""
    if speed_bps and speed_bps <= _MANAGEMENT_BPS:
        return MANAGEMENT
    return numbered_name(
        STORAGE if FRONT_END in taken and are_storage(own_hosts) else FRONT_END, taken
    )


def numbered_name(stem: str, taken: Collection[str]) -> str:
    names = (stem, *(f"{stem}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
