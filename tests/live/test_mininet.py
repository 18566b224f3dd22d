"""Between fabrics and Mininet's topologies. The backend itself is in the contract suite."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
from mininet.topo import Topo

from testbed import api
from testbed.runtime.environment import search_path

CUSTOM = """
from mininet.topo import Topo

class Dumbbell(Topo):
    def build(self, each=1):
        left, right = self.addSwitch("s1"), self.addSwitch("s2")
        self.addLink(left, right, bw=5, delay="2ms", loss=1)
        self.addLink(left, right, bw=5)
        for n in range(each):
            self.addLink(self.addHost(f"a{n}"), left)
            self.addLink(right, self.addHost(f"b{n}"), bw=10)

print("a remark")
topos = {"dumbbell": Dumbbell}
"""
# As it is, mn raises the machine's limits when it starts, and cleans up by name when it fails.
TAME_MN = """
import runpy, sys, mininet.clean, mininet.net
mininet.net.fixLimits = mininet.clean.cleanup = lambda: None
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
TWO_HOSTS = "t = Topo(); a, b, s = t.addHost('a'), t.addHost('b'), t.addSwitch('s1')\n"


def cabling(fabric):
    return {(frozenset(link.ends), link.rate_bps) for link in fabric.links}


@pytest.mark.parametrize("topology", ["two-pods", "leaf-spine-4", "mesh-3x3"])
def test_a_fabric_survives_the_trip_through_a_topo(topology):
    fabric = api.load_fabric(topology)
    back = api.from_mininet(api.to_mininet(fabric))
    assert cabling(back) == cabling(fabric)
    assert {n.name: n.role for n in back.nodes.values()} == {
        n.name: n.role for n in fabric.nodes.values()
    }


@pytest.mark.parametrize(
    "saved", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_users_topo_becomes_a_fabric_and_what_is_left_out_is_said(testbed, write, saved):
    write(saved(CUSTOM), "dumbbell.py")
    done = testbed("topo", "show", "dumbbell.py", "--set", "topo=dumbbell,2", "--json")
    shown = json.loads(done.stdout)
    assert (shown["roles"], shown["links"]) == ({"host": 4, "leaf": 2}, 6)
    assert sorted(cable["rate_bps"] // 10**6 for cable in shown["cables"]) == [5, 5, 10, 10, 20, 20]
    assert shown["skipped"] == ["loss on 1 of the Topo's links"]


def test_rails_follow_a_hosts_ports_and_what_a_topo_cannot_hold_is_warned_of():
    topo = Topo()
    first, second = topo.addSwitch("s9"), topo.addSwitch("s1")
    topo.addLink(first, second, delay="1ms")
    for host, switch in product(map(topo.addHost, "ab"), (first, second)):
        topo.addLink(host, switch)
    fabric = api.from_mininet(topo)
    assert fabric.leaves_of("a") == fabric.leaves_of("b") == ("s9", "s1")
    with pytest.warns(UserWarning, match="left out: the topology's delay"):
        api.to_mininet(fabric)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("x = 1", "it must end with topos"),
        ("\n1 / 0", r"mine.py:3: ZeroDivisionError"),
        ("topos = {'a': Topo, 'b': Topo}", "the file has several"),
        ("topos = {'a': lambda: 5}", "is not a Topo"),
        (TWO_HOSTS + "t.addLink(a, s); topos = {'t': lambda: t}", "no path through switches"),
        (TWO_HOSTS + "t.addLink(a, b); topos = {'t': lambda: t}", "must lead to a switch"),
        (TWO_HOSTS + "t.addLink(a, s, bw=1e9); topos = {'t': lambda: t}", "outside the limits"),
        (TWO_HOSTS + "t.addLink(a, 'c'); topos = {'t': lambda: t}", "mine.py:3: KeyError: 'c'"),
    ],
)
def test_a_topo_that_is_no_fabric_is_refused_with_the_cause(write, text, says):
    with pytest.raises(api.InputError, match=says):
        api.load_fabric(write(f"from mininet.topo import Topo\n{text}", "mine.py"))


@pytest.mark.live
@pytest.mark.system
def test_a_campaign_runs_on_a_users_topo_found_beside_it(write):
    write(CUSTOM, "dumbbell.py")
    campaign = """
        topology: {kind: mininet, file: dumbbell.py}
        workload: {kind: allreduce, size: 32KiB}
        faults: {kind: fail, at: 100ms, link: "s1:eth2", mode: silent}
        detectors: [{kind: heartbeat, interval: 50ms}]
        duration: 1s
    """
    (fault,) = api.run(write(campaign)).faults.itertuples()
    assert (fault.detected, fault.outcome) == ("yes", "absorbed")


@pytest.mark.live
@pytest.mark.system
def test_mn_runs_an_exported_fabric_and_every_host_reaches_every_other(testbed, write):
    custom = write(testbed("topo", "export", "two-pods", "--format", "mininet").stdout, "fabric.py")
    walls = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--mount-proc"]
    mn = [sys.executable, "-c", TAME_MN, Path(sys.prefix, "mininet/usr/bin/mn"), "--custom", custom]
    done = subprocess.run(
        [*walls, *mn, "--topo", "fabric", "--test", "pingall"],
        env=os.environ | {"PATH": search_path()},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "0% dropped (12/12 received)" in done.stderr, done.stderr
