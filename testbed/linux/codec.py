"""pyroute2's encoding and decoding of routing netlink, for all the work that is not timed.

Messages travel on the caller's `Netlink` socket, not on an `IPRoute`. An `IPRoute` opens a new
socket for each thread that uses it, in whichever namespace that thread is in, and cannot go on
after its receive buffer has overflowed. A lab's sockets are shared by threads, must stay in their
nodes' namespaces, and do overflow.

Importing pyroute2 takes tenths of a second, and most of a trial's processes never need it. So it is
imported at first use.
"""

from functools import cache
from typing import Any

from testbed.linux.netlink import REQUEST, Message, Netlink, request

Decoded = Any
"""A pyroute2 message. Its fields are items, and `get` also finds its attributes."""


def preload() -> None:
    """Import pyroute2 at once, for a caller that cannot afford the pause at first use."""
    _marshal()


def decode(message: Message) -> Decoded:
    (decoded,) = _marshal().parse(request(message.type, 0, message.body))
    return decoded


def encode(kind: int, flags: int = 0, **values: object) -> bytes:
    """A request. A value whose name is in capitals is an attribute, and any other is a field."""
    message = _marshal().msg_map[kind]()
    message["header"].update(type=kind, flags=REQUEST | flags)
    message.update({name: value for name, value in values.items() if not name.isupper()})
    message["attrs"] = [(name, value) for name, value in values.items() if name.isupper()]
    message.encode()
    return bytes(message.data)


def get(netlink: Netlink, kind: int, **values: object) -> Decoded:
    """Ask the kernel for one object. A refusal raises `OSError`."""
    (reply,) = netlink.execute([encode(kind, 0, **values)])
    return decode(reply)


@cache
def _marshal() -> Any:
    from testbed.linux.codec_extensions import make_marshal

    return make_marshal()
