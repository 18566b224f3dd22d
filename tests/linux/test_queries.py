"""The hand-packed queries of timed code, as pyroute2 reads them."""

from socket import AF_INET

import pytest
from pyroute2.netlink import NLM_F_DUMP

from testbed.linux import port_state
from tests.linux.decoding import Recorder, decode, fields

INDEX = 1_000_003


@pytest.mark.parametrize(
    ("read", "event", "parent"),
    [
        (port_state.filters, "RTM_GETTFILTER", 0xFFFF_0000),
        (port_state.queue_depth_bytes, "RTM_GETQDISC", 0),
        (port_state.queue_and_rate_bps, "RTM_GETTCLASS", 0),
    ],
)
def test_a_tc_query_is_a_dump_for_one_device(read, event, parent):
    read(sent := Recorder(), INDEX)
    (query,) = (decode(request, event, NLM_F_DUMP) for request in sent.requests)
    assert fields(query, "index", "handle", "parent") == (INDEX, 0, parent)


def test_the_address_query_is_a_dump_of_ipv4():
    port_state.addresses(sent := Recorder())
    (query,) = (decode(request, "RTM_GETADDR", NLM_F_DUMP) for request in sent.requests)
    assert fields(query, "family", "index") == (AF_INET, 0)


def test_a_link_query_names_one_device():
    with pytest.raises(ValueError, match="not enough values"):  # a recorder never replies
        port_state.link_flags(sent := Recorder(), INDEX)
    (query,) = (decode(request, "RTM_GETLINK") for request in sent.requests)
    assert fields(query, "index", "flags", "change") == (INDEX, 0, 0)
