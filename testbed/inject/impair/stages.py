"""Makes a lab's stages. A lab that impairs nothing tries and starts none of the mechanisms."""

import socket
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from testbed.fabric.graph import Port
from testbed.faults.quality import Quality
from testbed.inject.impair import Stage, bpf_loss, netem
from testbed.inject.impair.divert import Divert
from testbed.inject.impair.mechanisms import Lacks
from testbed.inject.impair.relay import RelayStage
from testbed.linux.netlink import Netlink
from testbed.runtime.child import Child
from testbed.spec.mechanisms import Means


class Slot(NamedTuple):
    """Which of a direction's stages carries an impairment out."""

    means: Means
    copies: bool = False
    """Within one netem a copy would make up for a loss, so copying gets one of its own."""

    @classmethod
    def of(cls, means: Means, quality: Quality) -> "Slot":
        return cls(means, means == "netem" and quality.duplicate > 0)


class Stages:
    """The caller must be in the namespace that holds the cables' middles."""

    def __init__(self, mtu: int, launch: Callable[[str, str], Child]) -> None:
        self._mtu, self._launch = mtu, launch
        self._middle = Netlink()

    @cached_property
    def lacks(self) -> Lacks:
        no_netem, no_bpf = netem.unavailable(self._middle), bpf_loss.unavailable()
        return {"netem": no_netem, "bpf": no_bpf, "relay": _no_packet_sockets()}

    def make(self, slot: Slot, sender: Port) -> Stage:
        name = f"{'copy' if slot.copies else slot.means}{sender.id}"
        divert = Divert(self._middle, name, self._mtu, returning=slot.means == "relay")
        match slot.means:
            case "netem":
                return netem.Netem(divert, sender.link.rate_bps)
            case "bpf":
                return bpf_loss.BpfLoss(divert)
            case "relay":
                return RelayStage(divert, self._relay)

    @cached_property
    def _relay(self) -> Child:
        return self._launch("relay", "testbed.inject.impair.relay_program")


def _no_packet_sockets() -> str | None:
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
    except OSError as error:
        return f"the relay needs packet sockets ({error.strerror})"
    return None
