"""Queues and background flows on a live fabric: they do what they say, compose, and clear."""

import os
import statistics
import time

import pytest

from testbed.lab.client import open_lab
from tests.lab.wires import output
from tests.machine import allows_user_namespaces, as_plain_user, eventually

pytestmark = pytest.mark.live
needs_bpf = pytest.mark.skipif(os.geteuid() != 0, reason="BPF needs root")

STAR = "{kind: rail, hosts: 3, rails: 1, spines: 0, mtu: 1500, queue: 64KiB}"
FLOOD = "{kind: incast, at: 0s, to: h0, size: 1GiB, flows: 2}"
LINK, LEAF_END = "h0:rail0", 1


def queue(settings, direction="rx"):
    return f'{{kind: queue, at: 0s, link: "{LINK}", direction: {direction}, {settings}}}'


@pytest.fixture
def schedule(plan_of):
    def schedule(*faults, **changes):
        plan = plan_of(topology=STAR, workload="none", faults=f"[{', '.join(faults)}]", **changes)
        return plan.fabric, plan.trials[0].schedule

    return schedule


def towards_h0(traffic, counts):
    return getattr(traffic, counts).get(LINK, (0, 0))[LEAF_END]


def watch(lab, size_bytes, from_onset_of=None):
    """The drops, the marks and the median queue, while h0 is sent this much."""
    samples = [lab.traffic()]
    if from_onset_of:
        lab.inject(from_onset_of)

    def risen(counts):
        return towards_h0(samples[-1], counts) - towards_h0(samples[0], counts)

    eventually(lambda: samples.append(lab.traffic()) or risen("sent_bytes") > size_bytes)
    queued = statistics.median(towards_h0(sample, "queued_bytes") for sample in samples)
    return risen("drops"), risen("marks"), queued


def sent_in(lab, seconds, link):
    before = lab.sent_bytes()[link][0]
    time.sleep(seconds)
    return lab.sent_bytes()[link][0] - before


def tcp_count(lab, host, name):
    lines = output(lab, host, "cat", "/proc/net/netstat", "/proc/net/snmp").splitlines()
    names, values = " ".join(lines[::2]).split(), " ".join(lines[1::2]).split()
    return int(values[names.index(name)])


@needs_bpf
def test_tcp_backs_off_on_marks_so_even_a_slow_port_queues_less_and_drops_nothing(schedule):
    slow = f'{{kind: slow, at: 0s, link: "{LINK}", rate: 12Mbit}}'
    fabric, (marking, *others) = schedule(queue("ecn: 16KiB"), FLOOD, slow)
    with open_lab(fabric) as lab:
        for fault in (marking, *others):
            lab.inject(fault)
        watch(lab, 500_000)  # slow start overshoots
        drops, marks, short = watch(lab, 700_000)
        assert (drops, marks > 0) == (0, True)
        assert tcp_count(lab, "h1", "TCPDeliveredCE") > 0
        assert tcp_count(lab, "h0", "InHdrErrors") == 0
        lab.heal(marking.id)
        eventually(lambda: watch(lab, 100_000)[0] > 0)
        _, marks, long = watch(lab, 500_000)
        assert marks == 0
        assert short < 32 * 1024 < long <= 64 * 1024


@needs_bpf
def test_a_queue_that_stays_under_its_threshold_marks_nothing(schedule):
    bursts = "{kind: incast, at: 0s, to: h0, size: 8KiB, interval: 50ms}"
    fabric, (incast, lower) = schedule(bursts, queue("ecn: 2KiB"), topology__ecn="40KiB")
    with open_lab(fabric) as lab:
        lab.inject(incast)
        assert watch(lab, 100_000)[:2] == (0, 0)
        lab.inject(lower)
        eventually(lambda: towards_h0(lab.traffic(), "marks") > 0)


def test_depths_compose_on_the_named_port_and_clear(schedule):
    faults = (queue("depth: 6KiB"), queue("depth: 256KiB"), FLOOD)
    fabric, (shallow, deep, flood) = schedule(*faults)

    def depths():
        shown = (
            output(lab, node, "tc", "-raw", "qdisc", "show", "dev", port)
            for node, port in (("leaf0", "swp1"), ("leaf0", "swp2"), ("h0", "rail0"))
        )
        return [text.partition("limit ")[2].split()[0] for text in shown]

    with open_lab(fabric) as lab:
        before = depths()
        for fault in (shallow, deep):
            lab.inject(fault)
        # Once some flows have backed off, the rest can go a long while without a drop.
        drops, marks, queued = watch(lab, 300_000, from_onset_of=flood)
        assert depths() == ["6Kb", *before[1:]]
        assert (drops > 0, marks, queued <= 6 * 1024) == (True, 0, True)
        lab.heal(shallow.id)
        eventually(lambda: towards_h0(lab.traffic(), "queued_bytes") > 64 * 1024)
        lab.heal(deep.id)
        assert depths() == before
        assert before[0] == "64Kb" != before[2]


def test_flows_stop_with_their_host_resume_with_it_and_end_with_their_fault(schedule):
    pause, fail = "{kind: pause, at: 0s, node: h1, duration: 1s}", "{kind: fail, at: 0s, node: h1}"
    fabric, (flood, *stops) = schedule(FLOOD, pause, fail)
    with open_lab(fabric) as lab:
        lab.inject(flood)
        for stop in stops:
            eventually(lambda: sent_in(lab, 0.1, "h1:rail0") > 50_000)
            lab.inject(stop)
            eventually(lambda: sent_in(lab, 0.3, "h1:rail0") == 0)
            eventually(lambda: sent_in(lab, 0.1, "h2:rail0") > 50_000)
            lab.heal(stop.id)
        lab.heal(flood.id)
        eventually(lambda: not lab.traffic().queued_bytes)
        assert [tcp_count(lab, host, "CurrEstab") for host in fabric.hosts] == [0, 0, 0]


def test_an_elephant_keeps_to_its_rail_and_direction(schedule):
    elephant = "{kind: elephant, at: 0s, from: h2, to: h0, rail: 1}"
    fabric, (fault,) = schedule(elephant, topology__rails=2)
    with open_lab(fabric) as lab:
        lab.inject(fault)
        eventually(lambda: lab.sent_bytes()["h0:rail1"][LEAF_END] > 300_000)
        sent = lab.sent_bytes()
    assert {link for link, ends in sent.items() if any(ends)} == set(fault.group)
    assert set(fault.group) == {"h0:rail1", "h2:rail1"}
    assert sent["h2:rail1"][0] > 5 * sent["h2:rail1"][1]


def test_a_flows_ports_and_so_its_path_do_not_depend_on_other_faults(schedule):
    def flows(*before):
        fabric, faults = schedule(*before, "{kind: elephant, at: 10ms, from: h2, to: h0}")
        with open_lab(fabric) as lab:
            lab.inject(faults[-1])
            established = ("ss", "--tcp", "--numeric", "--no-header", "state", "established")
            return eventually(lambda: output(lab, "h0", *established).split()[2:])

    assert flows() == flows("{kind: cpu, at: 0s, duration: 1s}")


@pytest.mark.system
def test_a_plain_user_is_refused_ecn_before_the_run(testbed, tmp_path):
    if not allows_user_namespaces(tmp_path):
        pytest.skip("this machine forbids user namespaces")
    done = testbed("run", "queues", "--out", "out", under=as_plain_user(tmp_path))
    assert done.returncode == 3
    assert "ECN marking cannot be applied here: BPF needs root" in done.stderr
    assert not (tmp_path / "out").exists()
