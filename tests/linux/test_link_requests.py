"""The hand-packed requests for links, addresses and neighbours, as pyroute2 reads them."""

from socket import AF_INET

from hypothesis import given
from hypothesis import strategies as st
from pyroute2.netlink import NLM_F_CREATE, NLM_F_REPLACE
from pyroute2.netlink.rtnl.ifaddrmsg import IFA_F_NOPREFIXROUTE
from pyroute2.netlink.rtnl.ifinfmsg import IFF_NOARP, IFF_UP, XDP_FLAGS_SKB_MODE
from pyroute2.netlink.rtnl.ndmsg import NUD_PERMANENT

from testbed.linux import link_requests
from testbed.linux.link_requests import Device
from tests.linux.decoding import (
    attributes,
    decode,
    descriptors,
    dotted,
    fields,
    indexes,
    ips,
    macs,
    mtus,
    names,
)

devices = st.builds(
    Device, names, mtus, st.just(0) | indexes, st.none() | macs, st.none() | descriptors
)


def given_only(**values):
    return {name: value for name, value in values.items() if value is not None}


@given(devices, devices)
def test_a_veth_request_describes_both_ends_down_with_one_queue_and_no_offload(near, far):
    link = decode(link_requests.veth(near, far), "RTM_NEWLINK", NLM_F_CREATE)
    assert link.get(("linkinfo", "kind")) == "veth"
    for end, device in ((link, near), (link.get(("linkinfo", "data", "VETH_INFO_PEER")), far)):
        assert fields(end, "index", "flags", "change") == (device.ifindex, 0, 0)
        found = attributes(end)
        found.pop("IFLA_LINKINFO", None)
        assert found == given_only(
            IFLA_IFNAME=device.name,
            IFLA_MTU=device.mtu,
            IFLA_NUM_TX_QUEUES=1,
            IFLA_NUM_RX_QUEUES=1,
            IFLA_GSO_MAX_SEGS=1,
            IFLA_ADDRESS=device.mac and device.mac.hex(":"),
            IFLA_NET_NS_FD=device.namespace_fd,
        )


@given(indexes, st.booleans())
def test_a_change_of_state_touches_only_the_up_flag(index, up):
    link = decode(link_requests.link_state(index, up), "RTM_NEWLINK")
    assert fields(link, "index", "flags", "change", "attrs") == (index, IFF_UP * up, IFF_UP, [])


@given(indexes, mtus, st.none() | names, st.none() | macs)
def test_bringing_a_device_up_turns_arp_on_and_sets_only_what_is_given(index, mtu, name, mac):
    link = decode(link_requests.bring_up(index, mtu, name, mac), "RTM_NEWLINK")
    assert fields(link, "index", "flags", "change") == (index, IFF_UP, IFF_UP | IFF_NOARP)
    wanted = given_only(IFLA_MTU=mtu, IFLA_IFNAME=name, IFLA_ADDRESS=mac and mac.hex(":"))
    assert attributes(link) == wanted


@given(indexes, st.none() | descriptors)
def test_an_xdp_program_is_attached_or_detached_in_generic_mode(index, program):
    link = decode(link_requests.xdp(index, program), "RTM_NEWLINK")
    assert fields(link, "index", "change") == (index, 0)
    assert attributes(link.get("xdp")) == {
        "IFLA_XDP_FD": -1 if program is None else program,
        "IFLA_XDP_FLAGS": XDP_FLAGS_SKB_MODE,
    }


@given(indexes, ips, st.integers(0, 32), st.booleans(), st.booleans())
def test_an_address_gets_a_prefix_route_only_if_connected(index, ip, length, connected, replace):
    request = link_requests.address(index, ip, length, connected=connected, replace=replace)
    address = decode(request, "RTM_NEWADDR", NLM_F_REPLACE if replace else NLM_F_CREATE)
    assert fields(address, "family", "index", "prefixlen") == (AF_INET, index, length)
    flags = 0 if connected else IFA_F_NOPREFIXROUTE
    assert attributes(address) == {"IFA_LOCAL": dotted(ip), "IFA_FLAGS": flags}


@given(indexes, ips, macs)
def test_a_neighbour_is_permanent_and_replaces_any_other(index, ip, mac):
    request = link_requests.neighbour(index, ip, mac)
    entry = decode(request, "RTM_NEWNEIGH", NLM_F_CREATE | NLM_F_REPLACE)
    assert fields(entry, "family", "ifindex", "state") == (AF_INET, index, NUD_PERMANENT)
    assert attributes(entry) == {"NDA_DST": dotted(ip), "NDA_LLADDR": mac.hex(":")}
