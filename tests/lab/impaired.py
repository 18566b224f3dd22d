"""A small lab in which impairments are measured, under each mechanism that IMPAIR_WITH names."""

import math
import os
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, count

import pytest
from pydantic import TypeAdapter

from testbed.fabric.generators import generate
from testbed.faults.fault import Timetable
from testbed.faults.schedule import Scheduler
from testbed.lab.client import open_lab
from testbed.spec.faults import FaultSource
from testbed.spec.topology import Rail
from testbed.spec.units import S
from tests.lab.meter import Meter

OUT, BACK, OTHER = "h0:rail0", "leaf0:swp1", "h1:rail0"
RATE_MBIT, FRAMES = 100, 2000
NETWORK_CONTROL = 0xC0
MECHANISMS = os.environ.get("IMPAIR_WITH", "bpf relay").split()

under_each = pytest.mark.parametrize("mechanism", MECHANISMS)
# Where no frame is lost or copied, `bpf` has no part, and would only measure the relay again.
under_each_that_holds_frames = pytest.mark.parametrize(
    "mechanism", [m for m in MECHANISMS if m != "bpf"]
)


class ImpairedPair:
    """Two hosts on one leaf, with a meter on their links."""

    def __init__(self, lab, fabric):
        self.lab, self._fabric = lab, fabric
        self.meter, self._ids = Meter(lab), count()
        self.send = self.meter.send

    @cached_property
    def second_meter(self):
        meter = Meter(self.lab, first_udp_port=30_000)
        for started in (self.meter, meter):
            started.send(OUT, 1)
        return meter

    @contextmanager
    def impaired(self, *sources, seed=None):
        """With a new seed each time, unless one is given. Yields the faults, still in force."""
        whole = ({"at": "0s", "link": OUT} | source for source in sources)
        written = [{key: it for key, it in one.items() if it is not None} for one in whole]
        specs = TypeAdapter(list[FaultSource]).validate_python(written)
        schedule = Scheduler(self._fabric, 60 * S, S).schedule(specs, seed or next(self._ids))
        faults = [replace(fault, id=next(self._ids)) for fault in schedule]
        for fault in faults:
            self.lab.inject(fault)
        try:
            yield faults
        finally:
            for fault in faults:
                self.lab.heal(fault.id)

    def under(self, source, *train, **options):
        with self.impaired(source):
            return self.send(*train, **options)

    def delay_ms(self, sender=OUT):
        return self.send(sender, 41, gap_s=0.002).delay_ms

    def delivers_in_order(self, sender=OUT):
        reading = self.send(sender, 300, gap_s=1e-5)
        return [arrival.number for arrival in reading.arrivals] == list(range(300))

    def mechanisms(self):
        return self.lab.play(Timetable((), time.monotonic_ns(), 0, 0, S))


@contextmanager
def open_pair(mechanism, **settings):
    shape = {"hosts": 2, "rails": 1, "spines": 0, "rate": f"{RATE_MBIT}Mbit"}
    fabric = generate(Rail(**shape, impair_with=mechanism, **settings))
    with open_lab(fabric) as lab:
        yield ImpairedPair(lab, fabric)


@pytest.fixture(scope="module")
def pairs():
    with ExitStack() as stack:
        yield cache(lambda mechanism: stack.enter_context(open_pair(mechanism)))


@pytest.fixture
def pair(pairs, mechanism):
    return pairs(mechanism)


def in_three_tries(check):
    """A right mechanism misses a 99.9% interval one time in 1,000, and three in a row never.

    Each try is a new sample, held to the full tolerance.
    """
    for _ in range(2):
        try:
            return check()
        except AssertionError as miss:
            print("measuring again after:", miss)
    return check()


def binomial(trials, chance):
    """The counts within the central 99.9% of the distribution."""

    def mass(n):
        ways = math.lgamma(trials + 1) - math.lgamma(n + 1) - math.lgamma(trials - n + 1)
        return math.exp(ways + n * math.log(chance) + (trials - n) * math.log1p(-chance))

    below = list(accumulate(map(mass, range(trials + 1))))
    return range(sum(p < 0.0005 for p in below), sum(p < 0.9995 for p in below) + 1)


with_each_impairment = pytest.mark.parametrize(
    "source",
    [
        {"kind": "loss", "ratio": "50%", "burst": 4},
        {"kind": "corrupt", "ratio": "100%"},
        {"kind": "delay", "delay": "5ms", "jitter": "5ms"},
        {"kind": "reorder", "ratio": "30%"},
        {"kind": "duplicate", "ratio": "50%"},
        {"kind": "ber", "ber": 3e-3, "flapping": False},
    ],
    ids=lambda source: source["kind"],
)
