"""What a lab tells its relay. Each order names the device on which one direction's frames come."""

from typing import NamedTuple

from testbed.faults.quality import Quality


class Order(NamedTuple):
    """Treat the frames that arrive from now on by this quality."""

    ifname: str
    quality: Quality


class Discard(NamedTuple):
    """Lose every frame that arrived before the cable was cut."""

    ifname: str
    cut_ns: int
