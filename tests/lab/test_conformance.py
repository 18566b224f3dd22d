"""What each impairment does to the frames on a link, which is the same under every mechanism.

These tests count frames and check their order. tests/bench/test_impairment_accuracy.py times them,
and test_guest.py runs both again under netem.
"""

import time
from operator import sub

import pytest

from testbed.faults import fec
from tests.lab.impaired import (
    BACK,
    FRAMES,
    NETWORK_CONTROL,
    OUT,
    binomial,
    in_three_tries,
    under_each,
    under_each_that_holds_frames,
    with_each_impairment,
)
from tests.lab.wires import packets_in, python
from tests.machine import eventually

pytestmark = pytest.mark.live


@pytest.mark.parametrize(("kind", "ratio"), [("loss", 0.02), ("loss", 0.3), ("corrupt", 0.1)])
@under_each
def test_frames_are_lost_at_the_ratio_and_none_arrives_damaged(pair, kind, ratio):
    def check():
        reading = pair.under({"kind": kind, "ratio": ratio}, OUT, FRAMES)
        assert len(reading.lost) in binomial(FRAMES, ratio)
        return reading

    reading = in_three_tries(check)
    assert all(arrival.intact for arrival in reading.arrivals)
    assert reading.refused == 0


@under_each
def test_bursts_begin_and_end_at_the_chances_of_their_chain(pair):
    def check():
        reading = pair.under({"kind": "loss", "ratio": "20%", "burst": 5}, OUT, 2 * FRAMES)
        lost, bursts = len(reading.lost), len(reading.bursts)
        assert bursts in binomial(lost, 1 / 5)
        assert bursts in binomial(2 * FRAMES - lost, 0.2 / 0.8 / 5)

    in_three_tries(check)


@under_each
def test_a_thin_burst_loses_only_its_share(pair):
    """Bursts of two that hold half of all frames are the same as a coin's toss for each."""

    def check():
        thin = {"kind": "loss", "ratio": "15%", "burst": 2, "density": "30%"}
        assert len(pair.under(thin, OUT, FRAMES).lost) in binomial(FRAMES, 0.15)

    in_three_tries(check)


@under_each
def test_frames_are_duplicated_at_the_ratio(pair):
    def check():
        reading = pair.under({"kind": "duplicate", "ratio": "10%"}, OUT, FRAMES)
        assert len(reading.duplicated) in binomial(FRAMES, 0.1)
        return reading

    assert in_three_tries(check).lost == []


@under_each_that_holds_frames
def test_frames_are_overtaken_at_the_ratio(pair):
    def check():
        reorder = {"kind": "reorder", "ratio": "10%", "delay": "30ms"}
        reading = pair.under(reorder, OUT, FRAMES, gap_s=1e-5)
        assert len(reading.overtaken) in binomial(FRAMES, 0.1)
        return reading

    assert in_three_tries(check).lost == []


@pytest.mark.parametrize(("jitter_ms", "least_ms"), [(0, 39.9), (20, 19.9)])
@under_each_that_holds_frames
def test_no_frame_arrives_before_its_delay_has_passed(pair, jitter_ms, least_ms):
    delayed = {"kind": "delay", "delay": "40ms", "jitter": f"{jitter_ms}ms"}
    reading = pair.under(delayed, OUT, 300, gap_s=1e-5)
    assert reading.lost == []
    assert min(reading.delays_ms) >= least_ms
    assert bool(reading.overtaken) == bool(jitter_ms)


@under_each_that_holds_frames
def test_a_delay_that_holds_thousands_of_frames_loses_none_and_keeps_their_order(pair):
    reading = pair.under({"kind": "delay", "delay": "1s"}, OUT, 3000, gap_s=1e-6, quiet_s=1.1)
    first_ns = reading.arrivals[0].arrived_ns
    assert sum(arrival.sent_ns < first_ns for arrival in reading.arrivals) > 1000
    assert [arrival.number for arrival in reading.arrivals] == list(range(3000))


@under_each_that_holds_frames
def test_control_frames_do_not_wait_behind_a_slow_links_queue(pair):
    with pair.impaired({"kind": "slow", "rate": "100kbit"}):
        backlog = pair.send(OUT, 30, 9000, quiet_s=0)  # 20 seconds' worth
        control = pair.send(OUT, 50, tos=NETWORK_CONTROL)
        sent_bytes = pair.lab.sent_bytes()[OUT][0]
    assert control.lost == []
    assert len(backlog.lost) > 20
    assert pair.send(OUT, 1, quiet_s=1).lost == []
    assert pair.lab.sent_bytes()[OUT][0] > sent_bytes + 10 * 9000


@under_each
def test_bit_errors_cost_long_frames_more_than_short_ones(pair):
    def check():
        with pair.impaired({"kind": "ber", "ber": 1.8e-3, "flapping": False}):
            for frame_bytes, frames in ((100, FRAMES), (4000, 120)):
                chance = fec.frame_loss(fec.codeword_loss(1.8e-3), frame_bytes)
                assert len(pair.send(OUT, frames, frame_bytes).lost) in binomial(frames, chance)

    in_three_tries(check)


@pytest.mark.parametrize(("direction", "hurt", "spared"), [("tx", OUT, BACK), ("rx", BACK, OUT)])
@under_each
def test_a_one_way_loss_hurts_only_its_direction(pair, direction, hurt, spared):
    with pair.impaired({"kind": "loss", "ratio": "50%", "direction": direction}):
        assert len(pair.send(hurt, 300).lost) > 50
        assert pair.send(spared, 300).lost == []


@under_each
def test_the_two_directions_lose_different_frames(pair):
    with pair.impaired({"kind": "loss", "ratio": "50%"}):
        out, back = (set(pair.send(sender, 300).lost) for sender in (OUT, BACK))
    assert min(len(out - back), len(back - out)) > 20


@under_each
def test_control_frames_are_impaired_like_any_other(pair):
    reading = pair.under({"kind": "loss", "ratio": "50%"}, OUT, 300, tos=NETWORK_CONTROL)
    assert 50 < len(reading.lost) < 250


@under_each
def test_impairments_compose_and_each_takes_only_its_own_part_away(pair):
    sources = [
        {"kind": "loss", "ratio": "20%"},
        {"kind": "delay", "delay": "15ms"},
        {"kind": "corrupt", "ratio": "25%"},
        {"kind": "delay", "delay": "10ms"},
        {"kind": "reorder", "ratio": "10%", "delay": "50ms"},
    ]

    def check():
        with pair.impaired(*sources) as faults:
            reading = pair.send(OUT, FRAMES, gap_s=1e-5)
            assert len(reading.lost) in binomial(FRAMES, 1 - 0.8 * 0.75)
            assert min(reading.delays_ms) >= 24.9
            assert len(reading.overtaken) > 0
            for _ in range(2):
                pair.lab.heal(faults.pop(0).id)
            reading = pair.send(OUT, FRAMES, gap_s=1e-5)
            assert len(reading.lost) in binomial(FRAMES, 0.25)
            assert min(reading.delays_ms) >= 9.9

    in_three_tries(check)


@under_each
def test_copies_do_not_make_up_for_losses(pair):
    with pair.impaired({"kind": "loss", "ratio": "50%"}, {"kind": "duplicate", "ratio": "100%"}):
        reading = pair.send(OUT, 300)
    assert 100 < len(reading.lost) < 200
    assert len(reading.arrivals) == 2 * (300 - len(reading.lost))


@under_each
def test_loss_is_for_each_frame_and_not_for_each_offloaded_segment(pair):
    sixty_at_once = """if True:
        import socket, time
        udp = socket.socket(type=socket.SOCK_DGRAM)
        udp.setsockopt(socket.IPPROTO_UDP, 103, 1000)  # UDP_SEGMENT
        udp.sendto(bytes(60_000), ("10.0.0.2", 9))
        time.sleep(0.2)
    """
    before = packets_in(pair.lab, "h1")
    with pair.impaired({"kind": "loss", "ratio": "50%"}):
        python(pair.lab, "h0", sixty_at_once)
    assert 10 < packets_in(pair.lab, "h1") - before < 50


@under_each
def test_an_impairment_outlasts_a_flap_of_its_link(pair):
    with pair.impaired({"kind": "duplicate", "ratio": "100%"}):
        for mode in ("carrier", "silent"):
            with pair.impaired({"kind": "flap", "duration": "1s", "mode": mode}):
                assert pair.send(OUT, 20).arrivals == []
            time.sleep(0.1)
        assert len(pair.send(OUT, 20).arrivals) == 40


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
def test_even_a_short_cut_takes_the_frames_that_a_delay_holds(pair, cut, spares_way_back):
    """A slow machine may deliver some before the cut, but none may come that was due after it."""
    meters = {OUT: pair.meter, BACK: pair.second_meter}
    with pair.impaired({"kind": "delay", "delay": "300ms"}):
        before = pair.lab.sent_bytes()[OUT]
        for sender, meter in meters.items():
            meter.start(sender, 20, 1000, quiet_s=0.45)
        eventually(lambda: min(map(sub, pair.lab.sent_bytes()[OUT], before)) >= 20_000)
        with pair.impaired({"kind": "fail"} | cut):
            cut_ns = time.time_ns()
        out, back = (meter.finish() for meter in meters.values())
    assert [arrival for arrival in out.arrivals if arrival.arrived_ns > cut_ns] == []
    if spares_way_back:
        assert back.lost == []
    else:
        assert [arrival for arrival in back.arrivals if arrival.arrived_ns > cut_ns] == []
    with pair.impaired({"kind": "delay", "delay": "5ms"}):
        eventually(lambda: pair.send(OUT, 5, quiet_s=0.03).lost == [])


@with_each_impairment
@under_each
def test_every_impairment_clears_completely(pair, source):
    with pair.impaired(source):
        reading = pair.send(OUT, 100, gap_s=1e-5)
    assert [arrival.number for arrival in reading.arrivals] != list(range(100))

    def check():
        assert pair.delivers_in_order(OUT)
        assert pair.delivers_in_order(BACK)

    in_three_tries(check)


@under_each
def test_the_mechanism_is_recorded_and_one_that_is_seeded_replays(pair, mechanism):
    def lost(seed):
        with pair.impaired({"kind": "loss", "ratio": "30%", "burst": 3}, seed=seed):
            return pair.send(OUT, 500).lost

    first, again, other = lost(1), lost(1), lost(2)
    recorded = pair.mechanisms()["loss"]
    assert recorded.lower().startswith(mechanism)
    assert first != other
    assert (first == again) == recorded.endswith("seeded")
