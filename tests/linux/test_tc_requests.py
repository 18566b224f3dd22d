"""The hand-packed requests for qdiscs, classes and filters, as pyroute2 reads them."""

import socket
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyroute2.netlink import NLM_F_CREATE, NLM_F_REPLACE
from pyroute2.netlink.rtnl import TC_H_INGRESS, TC_H_ROOT
from pyroute2.netlink.rtnl.tcmsg.act_mirred import MIRRED_EACTIONS
from pyroute2.netlink.rtnl.tcmsg.common import tc_actions
from pyroute2.protocols import ETH_P_ALL, ETH_P_IP

from testbed.linux import attach, tc
from tests.linux.decoding import Recorder, attributes, decode, descriptors, fields, indexes

CREATE_OR_REPLACE = NLM_F_CREATE | NLM_F_REPLACE
HTB, HTB_CLASS, INGRESS = 0x1_0000, 0x1_0001, 0xFFFF_0000
TICK_S = 64e-9

rates = st.integers(100_000, 30 * 10**9)
frames = st.integers(82, 9014)
depths = st.integers(1, 2**31 - 1)


@st.composite
def matches(draw):
    size = draw(st.sampled_from([1, 2, 4]))
    bits = st.integers(0, 256**size - 1)
    return tc.Match(size * draw(st.integers(0, 15)), draw(bits), draw(bits), size)


def place(message):
    return message.get("kind"), *fields(message, "index", "handle", "parent")


def priority_and_protocol(message):
    return message["info"] >> 16, socket.ntohs(message["info"] & 0xFFFF)


def keys(u32_filter):
    """Each key's offset, mask and value.

    pyroute2 looks for the keys four bytes early, having left out the attribute's header. So its
    decoder of one key is pointed at each of them here.
    """
    selector = u32_filter.get("options").get("TCA_U32_SEL")
    assert selector["flags"] == 1  # terminal
    assert selector.length == 20 + 16 * selector["nkeys"]
    found = []
    for number in range(selector["nkeys"]):
        key = selector.u32_key(data=selector.data, offset=selector.offset + 20 + 16 * number)
        key.decode()
        found.append(fields(key, "key_off", "key_mask", "key_val"))
    return found


def burst_bytes(rate_bps, frame_bytes):
    """Two milliseconds of traffic, and at least one frame."""
    return max(frame_bytes, rate_bps // 4000)


@given(indexes, rates, frames, depths)
def test_a_shaper_is_an_htb_class_with_a_fifo_that_cs6_bypasses(index, rate, frame, depth):
    root, shaped, fifo, bypass = tc.htb_shaper(index, rate, frame, depth)
    root = decode(root, "RTM_NEWQDISC", CREATE_OR_REPLACE)
    assert place(root) == ("htb", index, HTB, TC_H_ROOT)
    assert fields(root.get("options").get("TCA_HTB_INIT"), "version", "defcls") == (3, 1)
    assert (shaped, fifo) == (tc.htb_class(index, rate, frame), tc.fifo(index, depth))
    bypass = decode(bypass, "RTM_NEWTFILTER", NLM_F_CREATE)
    assert (place(bypass), priority_and_protocol(bypass)) == (("u32", index, 0, HTB), (1, ETH_P_IP))
    assert bypass.get("options").get("TCA_U32_CLASSID") == HTB
    assert keys(bypass) == [(0, 0x00FC0000, 0x00C00000)]


@given(indexes, rates, frames)
def test_a_class_has_its_rate_as_its_ceiling_and_a_burst_of_two_milliseconds(index, rate, frame):
    shaped = decode(tc.htb_class(index, rate, frame), "RTM_NEWTCLASS", NLM_F_CREATE)
    assert place(shaped) == ("htb", index, HTB_CLASS, HTB)
    parameters = shaped.get("options").get("TCA_HTB_PARMS")
    assert fields(parameters, "rate", "ceil", "quantum") == (rate // 8, rate // 8, frame)
    assert fields(parameters, "rate_overhead", "rate_mpu", "prio") == (0, 0, 0)
    ticks = pytest.approx(burst_bytes(rate, frame) / (rate // 8) / TICK_S, abs=1)
    assert fields(parameters, "buffer", "cbuffer") == (ticks, ticks)


@given(indexes, depths)
def test_a_fifo_hangs_under_the_class_with_its_depth_in_bytes(index, depth):
    fifo = decode(tc.fifo(index, depth), "RTM_NEWQDISC", NLM_F_CREATE)
    assert place(fifo) == ("bfifo", index, 0x2_0000, HTB_CLASS)
    assert fifo.get("options") == depth.to_bytes(4, sys.byteorder).hex(":")


@given(indexes, rates, frames, depths)
def test_a_tbf_shaper_has_the_same_rate_depth_and_burst(index, rate, frame, depth):
    tbf = decode(tc.tbf_shaper(index, rate, frame, depth), "RTM_NEWQDISC", NLM_F_CREATE)
    assert place(tbf) == ("tbf", index, 0x3_0000, TC_H_ROOT)
    parameters, burst = (slot.nla for slot in tbf.get("options")["attrs"])
    assert fields(parameters, "rate", "peak", "limit") == (rate // 8, 0, depth)
    assert burst["header"]["type"] == 6  # TCA_TBF_BURST, for which pyroute2 has no decoder
    value = burst.data[burst.offset + 4 : burst.offset + burst.length]
    assert int.from_bytes(value, sys.byteorder) == burst_bytes(rate, frame)


@given(indexes, st.sampled_from([TC_H_ROOT, TC_H_INGRESS]))
def test_a_qdisc_is_removed_by_its_parent(index, parent):
    assert place(decode(tc.remove_qdisc(index, parent), "RTM_DELQDISC")) == (None, index, 0, parent)


@given(indexes, indexes)
def test_a_join_and_a_diversion_redirect_every_frame_and_the_diversion_is_first(index, to_index):
    ingress, join = tc.join(index, to_index)
    ingress = decode(ingress, "RTM_NEWQDISC", NLM_F_CREATE)
    assert place(ingress) == ("ingress", index, INGRESS, TC_H_INGRESS)
    assert join == tc.rejoin(index, to_index)
    handles = []
    for request in (tc.divert(index, to_index), join):
        redirect = decode(request, "RTM_NEWTFILTER", CREATE_OR_REPLACE)
        handles.append(redirect["handle"])
        assert place(redirect) == ("u32", index, handles[-1], INGRESS)
        assert (priority_and_protocol(redirect), keys(redirect)) == ((3, ETH_P_ALL), [(0, 0, 0)])
        (action,) = attributes(redirect.get("options").get("TCA_U32_ACT")).values()
        assert action.get("TCA_ACT_KIND") == "mirred"
        parameters = action.get("TCA_ACT_OPTIONS").get("TCA_MIRRED_PARMS")
        wanted = tc_actions["stolen"], MIRRED_EACTIONS["egress", "redirect"], to_index
        assert fields(parameters, "action", "eaction", "ifindex") == wanted
    assert tc.DROP_HANDLE < tc.MATCH_HANDLES[0] < tc.MATCH_HANDLES[-1] < handles[0] < handles[1]


@given(indexes, st.sampled_from(tc.MATCH_HANDLES), st.lists(matches(), min_size=1, max_size=4))
def test_a_selective_drop_compares_just_the_bytes_of_its_matches(index, handle, wanted):
    request = tc.drop_matching(index, handle, tuple(wanted), True)
    drop = decode(request, "RTM_NEWTFILTER", CREATE_OR_REPLACE)
    assert place(drop) == ("u32", index, handle, INGRESS)
    assert drop.get("options").get("TCA_U32_ACT") is None

    def in_packet(offset, size, bits):
        return (bytes(offset) + bits.to_bytes(size)).ljust(64, b"\0")

    for (offset, mask, value), match in zip(keys(drop), wanted, strict=True):
        assert offset % 4 == 0
        for found, bits in ((mask, match.mask), (value, match.value & match.mask)):
            assert in_packet(offset, 4, found) == in_packet(match.offset, match.size, bits)


@given(indexes)
def test_a_drop_matches_every_frame_and_each_filter_is_removed_by_its_own_handle(index):
    drop = decode(tc.drop(index, True), "RTM_NEWTFILTER", CREATE_OR_REPLACE)
    assert (place(drop), keys(drop)) == (("u32", index, tc.DROP_HANDLE, INGRESS), [(0, 0, 0)])
    for request, handle in (
        (tc.drop(index, False), tc.DROP_HANDLE),
        (tc.divert(index, None), tc.DIVERT_HANDLE),
    ):
        removal = decode(request, "RTM_DELTFILTER")
        assert (place(removal), removal["info"]) == ((None, index, handle, INGRESS), drop["info"])


@given(indexes, descriptors)
def test_each_bpf_program_goes_on_its_hook_at_its_priority_in_direct_action_mode(index, fd):
    ingress, egress, sent = 0xFFFF_FFF2, 0xFFFF_FFF3, Recorder()
    attach.program(sent, [index], fd, attach.INGRESS)
    attach.before_queue(sent, index, fd)
    attach.reattach(sent, index, attach.Attached(egress, 7 << 16 | socket.htons(ETH_P_IP), 1), fd)
    for request in sent.requests[::2]:
        clsact = decode(request, "RTM_NEWQDISC", NLM_F_CREATE)
        assert (place(clsact), len(clsact["attrs"])) == (
            ("clsact", index, INGRESS, TC_H_INGRESS),
            1,
        )
    attach.on_cable_entry(middle := Recorder(), index, fd)
    requests = [*sent.requests[1::2], attach.first_on_ingress(index, fd), *middle.requests]
    wanted = [
        (ingress, 0, ETH_P_ALL),
        (egress, 0, ETH_P_IP),
        (egress, 7, ETH_P_IP),
        (ingress, 1, ETH_P_ALL),
        (ingress, 2, ETH_P_IP),
    ]
    for request, (hook, *info) in zip(requests, wanted, strict=True):
        program = decode(request, "RTM_NEWTFILTER", NLM_F_CREATE)
        assert place(program) == ("bpf", index, 0, hook)
        assert list(priority_and_protocol(program)) == info
        assert attributes(program.get("options")) == {"TCA_BPF_FD": fd, "TCA_BPF_FLAGS": 1}
