"""The hand-packed requests for routes, next hops and rules, as pyroute2 reads them."""

from socket import AF_INET
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from pyroute2.netlink import NLM_F_CREATE, NLM_F_REPLACE
from pyroute2.netlink.rtnl import rt_proto, rt_scope, rt_type
from pyroute2.netlink.rtnl.fibmsg import FR_ACT_TO_TBL
from pyroute2.netlink.rtnl.rtmsg import RTNH_F_ONLINK

from testbed.fabric.addresses import Prefix, link_address
from testbed.fabric.generators import generate
from testbed.fabric.routes import Route
from testbed.linux import fib, port_state
from testbed.linux.fib import Fib
from testbed.spec.topology import Rail
from testbed.transport.tcp import Tcp
from tests.linux.decoding import Recorder, attributes, decode, dotted, fields, indexes, ips, names

FABRIC = generate(Rail(hosts=4, rails=2, spines=2))
PORTS = FABRIC.ports["leaf0"]
IFINDEX = {port.id: 100 + port.number for port in PORTS}
MAIN, LOCAL = 254, 255

prefixes = st.builds(Prefix, ips, st.integers(0, 32))
hops = st.lists(st.sampled_from(PORTS), min_size=1, unique=True).map(tuple)
tables = st.dictionaries(prefixes, st.builds(Route, hops, st.none()), max_size=5)


def requests_for(new, old=None, tcp=None):
    Fib(sent := Recorder(), IFINDEX, (tcp or Tcp()).route_metrics, old or {}).install(new)
    return sent.requests


def added(request):
    return decode(request, "RTM_NEWROUTE", NLM_F_CREATE | NLM_F_REPLACE)


def key(route):
    assert fields(route, "family", "proto") == (AF_INET, rt_proto["static"])
    return f"{route.get('dst')}/{route['dst_len']}", route.get("RTA_TABLE")


def next_hops(route):
    return [(*fields(h, "oif", "flags", "hops"), h.get("gateway")) for h in route.get("multipath")]


@given(prefixes, hops)
def test_a_route_shares_its_traffic_equally_among_its_ports_peers(prefix, ports):
    (route,) = map(added, requests_for({prefix: Route(ports, None)}))
    assert (key(route), route["type"]) == ((str(prefix), MAIN), rt_type["unicast"])
    assert attributes(route).keys() == {"RTA_TABLE", "RTA_DST", "RTA_MULTIPATH"}
    peers = [(IFINDEX[p.id], 0, 0, dotted(link_address(FABRIC.peer(p).id))) for p in ports]
    assert next_hops(route) == peers


@given(prefixes, hops, ips, st.integers(1, 10_000), names)
def test_a_hosts_route_carries_its_source_and_tcp_settings(prefix, ports, source, rto_ms, name):
    tcp = Tcp(rto_ms * 10**6, name)
    (route,) = map(added, requests_for({prefix: Route(ports, source)}, tcp=tcp))
    assert route.get("prefsrc") == dotted(source)
    assert attributes(route.get("metrics")) == {
        "RTAX_LOCK": 1 << 13,  # the bit of RTAX_RTO_MIN
        "RTAX_RTO_MIN": rto_ms,
        "RTAX_CC_ALGO": name,
    }


@given(prefixes, ips, indexes)
def test_a_switch_discards_by_blackhole_and_a_host_by_a_dead_next_hop(prefix, source, index):
    (switch,) = map(added, requests_for({prefix: Route((), None)}))
    assert (switch["type"], switch.get("multipath")) == (rt_type["blackhole"], None)
    with patch.object(port_state, "link_index", return_value=index):
        (host,) = map(added, requests_for({prefix: Route((), source)}))
    assert host["type"] == rt_type["unicast"]
    assert next_hops(host) == [(index, RTNH_F_ONLINK, 0, "10.253.0.1")]


@given(tables, tables, tables)
def test_a_change_adds_what_differs_and_only_then_deletes_what_has_gone(shared, old, new):
    old, new = old | shared, new | shared
    requests = requests_for(new, old)
    differing = [(str(prefix), MAIN) for prefix in new if old.get(prefix) != new[prefix]]
    assert [key(added(request)) for request in requests[: len(differing)]] == differing
    deleted = [decode(request, "RTM_DELROUTE") for request in requests[len(differing) :]]
    assert sorted(map(key, deleted)) == sorted((str(p), MAIN) for p in old.keys() - new.keys())
    assert {route["type"] for route in deleted} <= {rt_type["unspec"]}


@given(st.sampled_from(PORTS), names, prefixes, hops)
def test_a_rule_sends_what_arrives_on_a_port_to_that_ports_table(port, name, prefix, ports):
    main = Fib(sent := Recorder(), IFINDEX, Tcp().route_metrics, {})
    with patch.object(port_state, "link_name", return_value=name.encode() + b"\0"):
        main.add_ingress_table(port).install({prefix: Route(ports, None)})
    rule, table = decode(sent.requests[0], "RTM_NEWRULE", NLM_F_CREATE), 1000 + port.number
    assert fields(rule, "family", "action") == (AF_INET, FR_ACT_TO_TBL)
    assert attributes(rule) == {"FRA_IIFNAME": name, "FRA_PRIORITY": 1000, "FRA_TABLE": table}
    assert [key(added(request)) for request in sent.requests[1:]] == [(str(prefix), table)]


@given(st.lists(ips, max_size=4))
def test_a_node_accepts_an_address_through_a_local_route_on_its_loopback(addresses):
    fib.add_local_routes(sent := Recorder(), addresses)
    for request, address in zip(sent.requests, addresses, strict=True):
        route = decode(request, "RTM_NEWROUTE", NLM_F_CREATE)
        wanted = 32, LOCAL, rt_scope["host"], rt_type["local"]
        assert fields(route, "dst_len", "table", "scope", "type") == wanted
        assert attributes(route) == {"RTA_DST": dotted(address), "RTA_OIF": 1}
