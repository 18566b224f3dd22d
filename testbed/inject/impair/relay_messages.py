"""The messages that a lab sends to its relay. Each names the device of one cable direction."""

from typing import NamedTuple

from testbed.faults.quality import Quality


class SetQuality(NamedTuple):
    """Treat the frames that arrive from now on by this quality."""

    ifname: str
    quality: Quality


class Discard(NamedTuple):
    """Lose every frame that arrived before the cable was cut."""

    ifname: str
    cut_ns: int
