"""Each impairment, measured on the wire and held to the same tolerances under every mechanism.

IMPAIR_WITH names the mechanisms to try. test_guest.py runs this again under netem.
"""

import math
import os
import statistics
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, count
from operator import sub

import pytest
from pydantic import TypeAdapter

from testbed.fabric.generators import generate
from testbed.faults import fec
from testbed.faults.fault import Timetable
from testbed.faults.registry import AnyFault
from testbed.faults.schedule import Scheduler
from testbed.lab.client import open_lab
from testbed.spec.topology import Rail
from testbed.spec.units import S
from tests.lab.meter import Meter
from tests.lab.wires import packets_in, python
from tests.machine import eventually

pytestmark = pytest.mark.live

OUT, BACK, OTHER = "h0:rail0", "leaf0:swp1", "h1:rail0"
RATE_MBIT, FRAMES = 100, 2000
NETWORK_CONTROL = 0xC0
MECHANISMS = os.environ.get("IMPAIR_WITH", "bpf relay").split()

under_each = pytest.mark.parametrize("mechanism", MECHANISMS)
# Where no frame is lost or copied, `bpf` has no part, and would only measure the relay again.
under_each_that_holds_frames = pytest.mark.parametrize(
    "mechanism", [m for m in MECHANISMS if m != "bpf"]
)


class Bench:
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
        specs = TypeAdapter(list[AnyFault]).validate_python(written)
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

    def is_healthy(self, sender=OUT):
        reading = self.send(sender, 300, gap_s=1e-5)
        in_order = [arrival.number for arrival in reading.arrivals] == list(range(300))
        return in_order and reading.delay_ms < self.delay_ms(OTHER) + 0.2

    def mechanisms(self):
        return self.lab.play(Timetable((), time.monotonic_ns(), 0, 0, S))


@contextmanager
def open_bench(mechanism, **settings):
    pair = {"hosts": 2, "rails": 1, "spines": 0, "rate": f"{RATE_MBIT}Mbit"}
    fabric = generate(Rail(**pair, impair_with=mechanism, **settings))
    with open_lab(fabric) as lab:
        yield Bench(lab, fabric)


@pytest.fixture(scope="module")
def benches():
    with ExitStack() as stack:
        yield cache(lambda mechanism: stack.enter_context(open_bench(mechanism)))


@pytest.fixture
def bench(benches, mechanism):
    return benches(mechanism)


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


def about_ms(delay_ms):
    return pytest.approx(delay_ms, abs=max(0.2, 0.05 * delay_ms))


@pytest.mark.parametrize(("kind", "ratio"), [("loss", 0.02), ("loss", 0.3), ("corrupt", 0.1)])
@under_each
def test_frames_are_lost_at_the_ratio_and_none_arrives_damaged(bench, kind, ratio):
    def check():
        reading = bench.under({"kind": kind, "ratio": ratio}, OUT, FRAMES)
        assert len(reading.lost) in binomial(FRAMES, ratio)
        return reading

    reading = in_three_tries(check)
    assert all(arrival.intact for arrival in reading.arrivals)
    assert reading.refused == 0


@under_each
def test_bursts_begin_and_end_at_the_chances_of_their_chain(bench):
    def check():
        reading = bench.under({"kind": "loss", "ratio": "20%", "burst": 5}, OUT, 2 * FRAMES)
        lost, bursts = len(reading.lost), len(reading.bursts)
        assert bursts in binomial(lost, 1 / 5)
        assert bursts in binomial(2 * FRAMES - lost, 0.2 / 0.8 / 5)

    in_three_tries(check)


@under_each
def test_a_thin_burst_loses_only_its_share(bench):
    """Bursts of two that hold half of all frames are the same as a coin's toss for each."""

    def check():
        thin = {"kind": "loss", "ratio": "15%", "burst": 2, "density": "30%"}
        assert len(bench.under(thin, OUT, FRAMES).lost) in binomial(FRAMES, 0.15)

    in_three_tries(check)


@under_each
def test_frames_are_duplicated_at_the_ratio(bench):
    def check():
        reading = bench.under({"kind": "duplicate", "ratio": "10%"}, OUT, FRAMES)
        assert len(reading.duplicated) in binomial(FRAMES, 0.1)
        return reading

    assert in_three_tries(check).lost == []


@under_each_that_holds_frames
def test_frames_are_overtaken_at_the_ratio(bench):
    def check():
        reorder = {"kind": "reorder", "ratio": "10%", "delay": "30ms"}
        reading = bench.under(reorder, OUT, FRAMES, gap_s=1e-5)
        assert len(reading.overtaken) in binomial(FRAMES, 0.1)
        assert reading.delay_ms < 3
        return reading

    assert in_three_tries(check).lost == []


@pytest.mark.parametrize("delay_ms", [10, 40])
@under_each_that_holds_frames
def test_the_median_delay_is_as_asked(bench, delay_ms):
    def check():
        healthy_ms = bench.delay_ms()
        with bench.impaired({"kind": "delay", "delay": f"{delay_ms}ms"}):
            assert bench.delay_ms() - healthy_ms == about_ms(delay_ms)

    in_three_tries(check)


@under_each_that_holds_frames
def test_jitter_spreads_delays_evenly(bench):
    def check():
        jittery = {"kind": "delay", "delay": "40ms", "jitter": "20ms"}
        delays_ms = bench.under(jittery, OUT, FRAMES, gap_s=1e-5).delays_ms
        assert statistics.quantiles(delays_ms) == [about_ms(30), about_ms(40), about_ms(50)]
        assert min(delays_ms) >= 19.9

    in_three_tries(check)


@under_each_that_holds_frames
def test_a_delay_that_holds_thousands_of_frames_loses_none_and_keeps_their_order(bench):
    reading = bench.under({"kind": "delay", "delay": "1s"}, OUT, 3000, gap_s=1e-6, quiet_s=1.1)
    first_ns = reading.arrivals[0].arrived_ns
    assert sum(arrival.sent_ns < first_ns for arrival in reading.arrivals) > 1000
    assert [arrival.number for arrival in reading.arrivals] == list(range(3000))


@under_each_that_holds_frames
def test_a_slow_link_sends_at_its_rate_and_then_at_its_own_again(bench):
    def check():
        with bench.impaired({"kind": "slow", "rate": "20Mbit"}):
            assert bench.send(OUT, 100, 9000).rate_mbit == pytest.approx(20, rel=0.05)
        assert bench.send(OUT, 120, 9000).rate_mbit == pytest.approx(RATE_MBIT, rel=0.05)

    in_three_tries(check)


@under_each_that_holds_frames
def test_control_frames_do_not_wait_behind_a_slow_links_queue(bench):
    with bench.impaired({"kind": "slow", "rate": "100kbit"}):
        backlog = bench.send(OUT, 30, 9000, quiet_s=0)  # 20 seconds' worth
        control = bench.send(OUT, 50, tos=NETWORK_CONTROL)
        sent_bytes = bench.lab.sent_bytes()[OUT][0]
    assert control.lost == []
    assert len(backlog.lost) > 20
    assert bench.send(OUT, 1, quiet_s=1).lost == []
    assert bench.lab.sent_bytes()[OUT][0] > sent_bytes + 10 * 9000


@under_each
def test_bit_errors_cost_long_frames_more_than_short_ones(bench):
    def check():
        with bench.impaired({"kind": "ber", "ber": 1.8e-3, "flapping": False}):
            for frame_bytes, frames in ((100, FRAMES), (4000, 120)):
                chance = fec.frame_loss(fec.codeword_loss(1.8e-3), frame_bytes)
                assert len(bench.send(OUT, frames, frame_bytes).lost) in binomial(frames, chance)

    in_three_tries(check)


@pytest.mark.parametrize(("direction", "hurt", "spared"), [("tx", OUT, BACK), ("rx", BACK, OUT)])
@under_each
def test_a_one_way_loss_hurts_only_its_direction(bench, direction, hurt, spared):
    with bench.impaired({"kind": "loss", "ratio": "50%", "direction": direction}):
        assert len(bench.send(hurt, 300).lost) > 50
        assert bench.send(spared, 300).lost == []


@under_each
def test_the_two_directions_lose_different_frames(bench):
    with bench.impaired({"kind": "loss", "ratio": "50%"}):
        out, back = (set(bench.send(sender, 300).lost) for sender in (OUT, BACK))
    assert min(len(out - back), len(back - out)) > 20


@under_each
def test_control_frames_are_impaired_like_any_other(bench):
    reading = bench.under({"kind": "loss", "ratio": "50%"}, OUT, 300, tos=NETWORK_CONTROL)
    assert 50 < len(reading.lost) < 250


@under_each
def test_impairments_compose_and_each_takes_only_its_own_part_away(bench):
    sources = [
        {"kind": "loss", "ratio": "20%"},
        {"kind": "delay", "delay": "15ms"},
        {"kind": "corrupt", "ratio": "25%"},
        {"kind": "delay", "delay": "10ms"},
        {"kind": "reorder", "ratio": "10%", "delay": "50ms"},
    ]

    def check():
        with bench.impaired(*sources) as faults:
            reading = bench.send(OUT, FRAMES, gap_s=1e-5)
            assert len(reading.lost) in binomial(FRAMES, 1 - 0.8 * 0.75)
            assert reading.delay_ms == about_ms(25)
            held = sum(delay_ms > 70 for delay_ms in reading.delays_ms)
            assert held in binomial(len(reading.arrivals), 0.1)
            for _ in range(2):
                bench.lab.heal(faults.pop(0).id)
            reading = bench.send(OUT, FRAMES, gap_s=1e-5)
            assert len(reading.lost) in binomial(FRAMES, 0.25)
            assert reading.delay_ms == about_ms(10)

    in_three_tries(check)


@under_each
def test_copies_do_not_make_up_for_losses(bench):
    with bench.impaired({"kind": "loss", "ratio": "50%"}, {"kind": "duplicate", "ratio": "100%"}):
        reading = bench.send(OUT, 300)
    assert 100 < len(reading.lost) < 200
    assert len(reading.arrivals) == 2 * (300 - len(reading.lost))


@under_each
def test_loss_is_for_each_frame_and_not_for_each_offloaded_segment(bench):
    sixty_at_once = """if True:
        import socket, time
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setsockopt(socket.IPPROTO_UDP, 103, 1000)  # UDP_SEGMENT
        udp.sendto(bytes(60_000), ("10.0.0.2", 9))
        time.sleep(0.2)
    """
    before = packets_in(bench.lab, "h1")
    with bench.impaired({"kind": "loss", "ratio": "50%"}):
        python(bench.lab, "h0", sixty_at_once)
    assert 10 < packets_in(bench.lab, "h1") - before < 50


@under_each
def test_an_impairment_outlasts_a_flap_of_its_link(bench):
    with bench.impaired({"kind": "duplicate", "ratio": "100%"}):
        for mode in ("carrier", "silent"):
            with bench.impaired({"kind": "flap", "duration": "1s", "mode": mode}):
                assert bench.send(OUT, 20).arrivals == []
            time.sleep(0.1)
        assert len(bench.send(OUT, 20).arrivals) == 40


@pytest.mark.parametrize(
    ("cut", "spares_way_back"),
    [
        *(
            ({"mode": mode}, mode == "one-way")
            for mode in ("silent", "one-way", "carrier", "one-end")
        ),
        ({"kind": "fail", "link": None, "node": "leaf0"}, False),
        ({"kind": "reboot", "link": None, "node": "leaf0", "duration": "1s"}, False),
    ],
    ids=["silent", "one-way", "carrier", "one-end", "failed node", "reboot"],
)
@under_each_that_holds_frames
def test_even_a_short_cut_takes_the_frames_that_a_delay_holds(bench, cut, spares_way_back):
    """A slow machine may deliver some before the cut, but none may come that was due after it."""
    meters = {OUT: bench.meter, BACK: bench.second_meter}
    with bench.impaired({"kind": "delay", "delay": "300ms"}):
        before = bench.lab.sent_bytes()[OUT]
        for sender, meter in meters.items():
            meter.start(sender, 20, 1000, quiet_s=0.45)
        eventually(lambda: min(map(sub, bench.lab.sent_bytes()[OUT], before)) >= 20_000)
        with bench.impaired({"kind": "fail"} | cut):
            cut_ns = time.time_ns()
        out, back = (meter.finish() for meter in meters.values())
    assert [arrival for arrival in out.arrivals if arrival.arrived_ns > cut_ns] == []
    if spares_way_back:
        assert back.lost == []
    else:
        assert [arrival for arrival in back.arrivals if arrival.arrived_ns > cut_ns] == []
    with bench.impaired({"kind": "delay", "delay": "5ms"}):
        eventually(lambda: bench.send(OUT, 5, quiet_s=0.03).lost == [])


@pytest.mark.parametrize(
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
@under_each
def test_every_impairment_clears_completely(bench, source):
    with bench.impaired(source):
        reading = bench.send(OUT, 100, gap_s=1e-5)
    assert [arrival.number for arrival in reading.arrivals] != list(range(100))

    def check():
        assert bench.is_healthy(OUT)
        assert bench.is_healthy(BACK)

    in_three_tries(check)


@under_each
def test_the_mechanism_is_recorded_and_one_that_is_seeded_replays(bench, mechanism):
    def lost(seed):
        with bench.impaired({"kind": "loss", "ratio": "30%", "burst": 3}, seed=seed):
            return bench.send(OUT, 500).lost

    first, again, other = lost(1), lost(1), lost(2)
    recorded = bench.mechanisms()["loss"]
    assert recorded.lower().startswith(mechanism)
    assert first != other
    assert (first == again) == recorded.endswith("seeded")


@under_each_that_holds_frames
def test_a_standing_delay_is_on_its_links_both_ways_and_faults_add_to_it(mechanism):
    with open_bench(mechanism, delay="10ms", ports={OTHER: {"delay": "0s"}}) as bench:

        def check():
            healthy_ms = bench.delay_ms(OTHER)
            assert healthy_ms < 1
            with bench.impaired({"kind": "delay", "delay": "20ms", "direction": "tx"}):
                assert bench.delay_ms(OUT) - healthy_ms == about_ms(30)
                assert bench.delay_ms(BACK) - healthy_ms == about_ms(10)
            assert bench.delay_ms(OUT) - healthy_ms == about_ms(10)

        in_three_tries(check)
