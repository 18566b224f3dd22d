"""How lists of failed paths spread, in memory."""

from hypothesis import given
from hypothesis import strategies as st

from testbed.detect.gossip import MAX_PATHS, Gossip

ARRIVING = {0: list(range(0, 2 * MAX_PATHS, 2)), 1: [1, 3]}


@given(st.sets(st.sampled_from(ARRIVING[0]), min_size=1), st.integers(0, 2**33))
def test_a_list_arrives_whole_is_new_once_and_expires_unless_renewed(failed, now):
    frame, other = Gossip(ARRIVING).originate(0, failed, now), Gossip(ARRIVING)
    assert (other.receive(frame, now), other.receive(frame, now)) == (True, False)
    assert (other.failed(now + 1), other.failed(now + 3)) == (failed, set())


def test_a_host_floods_once_more_when_its_paths_recover_and_a_stale_list_is_ignored():
    host, other = Gossip(ARRIVING), Gossip(ARRIVING)
    frames = [
        host.originate(1, failed, now) for now, failed in enumerate([set(), {3}, set(), set()])
    ]
    assert [frame is not None for frame in frames] == [False, True, True, False]
    assert (other.receive(frames[2], 2), other.receive(frames[1], 2)) == (True, False)
    assert other.failed(2) == set()


@given(st.binary(max_size=60).map(lambda tail: b"\x05\x01" + tail))
def test_any_other_frame_does_no_harm(payload):
    gossip = Gossip(ARRIVING)
    gossip.receive(payload, 0)
    assert gossip.failed(0) <= {*ARRIVING[0], *ARRIVING[1]}
