"""Declares to pyroute2 the few attributes that a lab needs and that it does not know.

Importing this module imports pyroute2, so only `testbed.linux.codec` does, when it must.
"""

from typing import Any

from pyroute2.netlink import nla
from pyroute2.netlink.rtnl.marshal import MarshalRtnl
from pyroute2.netlink.rtnl.rtmsg import rtmsg
from pyroute2.netlink.rtnl.tcmsg import sched_pfifo, tcmsg


class _RouteMessage(rtmsg):  # type: ignore[misc]
    """A route lookup may name a flow's protocol and ports, which the ECMP hash covers."""

    nla_map = (
        *((number, *entry) for number, entry in enumerate(rtmsg.nla_map)),
        (27, "RTA_IP_PROTO", "uint8"),
        (28, "RTA_SPORT", "be16"),
        (29, "RTA_DPORT", "be16"),
    )


class _BpfOptions(nla):  # type: ignore[misc]
    nla_map = ((11, "TCA_BPF_ID", "uint32"),)


class _TcMessage(tcmsg):  # type: ignore[misc]
    @staticmethod
    def get_options(message: Any, *arguments: object, **keywords: object) -> Any:
        """pyroute2 calls this to choose the decoder of TCA_OPTIONS."""
        ours = {"bfifo": sched_pfifo.options, "bpf": _BpfOptions}  # both FIFOs have only a limit
        return ours.get(message.get("kind")) or tcmsg.get_options(message, *arguments, **keywords)


def make_marshal() -> Any:
    """pyroute2's table of routing netlink messages, with those attributes added."""
    marshal = MarshalRtnl()
    extended: dict[Any, Any] = {rtmsg: _RouteMessage, tcmsg: _TcMessage}
    for message in extended.values():
        message().compile_nla_table()  # or it inherits its parent's, if that has been used already
    marshal.msg_map = {kind: extended.get(cls, cls) for kind, cls in marshal.msg_map.items()}
    return marshal
