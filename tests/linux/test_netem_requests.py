"""The hand-packed requests that set and remove netem, as pyroute2 reads them."""

import struct
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyroute2.netlink import NLM_F_CREATE
from pyroute2.netlink.rtnl import TC_H_ROOT

from testbed.faults.quality import Quality
from testbed.inject.impair import netem
from tests.linux.decoding import Recorder, decode, fields, indexes

DELAY_DIST, LOSS, LATENCY64, JITTER64, PRNG_SEED = 2, 5, 10, 11, 14

chances = st.floats(0, 1)


def payloads(options):
    """Each attribute's bytes by its type, since pyroute2 has no decoders for these."""
    found = (slot.nla for slot in options["attrs"])
    return {a["header"]["type"]: a.data[a.offset + 4 : a.offset + a.length] for a in found}


def in_32_bits(chance):
    return pytest.approx(chance * (2**32 - 1), abs=1)


@given(indexes, st.integers(0, 10**9), st.sampled_from([0, 3000]), chances, chances, indexes)
def test_netem_gets_the_delay_jitter_loss_and_seed(index, delay, jitter, loss, duplicate, seed):
    stage = netem.Netem(SimpleNamespace(middle=(sent := Recorder()), entrance=index), 10**8)
    stage.set(Quality(delay_ns=delay, jitter_ns=jitter, loss=loss, duplicate=duplicate, seed=seed))
    qdisc = decode(sent.requests[-1], "RTM_NEWQDISC", NLM_F_CREATE)
    assert (qdisc.get("kind"), *fields(qdisc, "index", "parent")) == ("netem", index, TC_H_ROOT)
    options = qdisc.get("options")
    assert fields(options, "delay", "jitter", "loss", "gap") == (0, 0, 0, 0)
    assert options["duplicate"] == in_32_bits(duplicate)
    assert options["limit"] > 10**8 * delay / 1e9 / (8 * 34)
    found = payloads(options)
    assert found.keys() == {LOSS, LATENCY64, JITTER64, PRNG_SEED, *[DELAY_DIST] * bool(jitter)}
    numbers = [struct.unpack("q", found[kind])[0] for kind in (LATENCY64, JITTER64, PRNG_SEED)]
    assert numbers == [delay, jitter // 3, seed]
    length, gilbert_elliott, *_, loss_in_good_state = struct.unpack("HH4I", found[LOSS])
    assert (length, gilbert_elliott, loss_in_good_state) == (20, 2, in_32_bits(loss))


def test_the_check_for_netem_removes_the_qdisc_that_it_made():
    sent = Recorder()
    assert netem.unavailable(sent) is None
    made, removed = sent.requests
    place = fields(decode(made, "RTM_NEWQDISC", NLM_F_CREATE), "index", "handle", "parent")
    assert fields(decode(removed, "RTM_DELQDISC"), "index", "handle", "parent") == place
