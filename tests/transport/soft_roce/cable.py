"""Two TAP devices, each in its own network namespace, with this program as the cable between them.

Soft-RoCE works only in the first namespace, so it keeps that one, and this process moves to a new
one. That changes the machine's network, so it is only for a guest.
"""

import ctypes
import fcntl
import os
import select
import socket
import struct
import subprocess

from testbed.transport.roce.packets import UDP_PORT, Flow

ADDRESSES = {"rxe": "192.0.2.1", "ours": "192.0.2.2"}
OTHER = {"rxe": "ours", "ours": "rxe"}
DEVICE = "rxe0"

_MACS = {"rxe": "02:00:00:00:00:01", "ours": "02:00:00:00:00:02"}
_TUNSETIFF, _TAP_WITHOUT_PREFIX, _CLONE_NEWNET = 0x400454CA, 0x1002, 0x40000000
_HEADERS = struct.Struct("!12xH4xH3xB2x4s4sHH4x")  # Ethernet, IP and UDP
_IPV4 = 0x0800


class Cable:
    def __init__(self):
        self._taps = {"rxe": _open_tap("rxe")}
        subprocess.run(["rdma", "link", "add", DEVICE, "type", "rxe", "netdev", "rxe"], check=True)
        assert ctypes.CDLL(None).unshare(_CLONE_NEWNET) == 0
        self._taps["ours"] = _open_tap("ours")

    def take(self, wait_s):
        """The next RoCE frame from each side that has sent one, as pairs of side and frame."""
        ready, _, _ = select.select(self._taps.values(), [], [], wait_s)
        frames = [(side, os.read(tap, 1 << 16)) for side, tap in self._taps.items() if tap in ready]
        return [(side, frame) for side, frame in frames if _is_roce(frame)]

    def give_to_rxe(self, frame):
        os.write(self._taps["rxe"], frame)


def open_frame(frame):
    """A frame's UDP payload, and its flow with the IP id that a UDP socket would not show."""
    _, ip_id, _, source, destination, source_port, _ = _HEADERS.unpack_from(frame)
    flow = Flow(socket.inet_ntoa(source), source_port, socket.inet_ntoa(destination), ip_id)
    return frame[_HEADERS.size :], flow


def _is_roce(frame):
    ether_type, _, protocol, *_, port = _HEADERS.unpack_from(frame)
    return (ether_type, protocol, port) == (_IPV4, socket.IPPROTO_UDP, UDP_PORT)


def _open_tap(side):
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH22x", side.encode(), _TAP_WITHOUT_PREFIX))
    commands = f"""
        link set {side} address {_MACS[side]} up
        address add {ADDRESSES[side]}/24 dev {side}
        neighbour add {ADDRESSES[OTHER[side]]} lladdr {_MACS[OTHER[side]]} dev {side}
    """
    subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
    return tap
