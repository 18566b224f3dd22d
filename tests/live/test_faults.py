import signal
import threading

import pytest
import yaml

from testbed import api
from testbed.spec import library
from tests.machine import eventually

pytestmark = pytest.mark.live


def cut(link="h0:rail0", **more):
    return {"kind": "fail", "link": link, "mode": "silent", **more}


def test_with_no_detector_a_dead_link_is_everybodys_ghost(testbed_lab):
    assert testbed_lab.status() == api.Status([], [], {})
    testbed_lab.inject(cut())
    status = testbed_lab.status()
    assert status.ghosts == ["h0:rail0"]
    assert set(status.links["h0:rail0"].ghosts) == set(testbed_lab.fabric.nodes)
    assert len(testbed_lab.status(every_link=True).links) == 24


@pytest.mark.testbed("rail-4x4", detector="token")
def test_a_detector_ends_the_ghost_and_traffic_is_rerouted(testbed_lab):
    testbed_lab.inject(cut())
    eventually(lambda: not testbed_lab.status().ghosts)
    link = testbed_lab.status().links["h0:rail0"]
    assert (link.truth, link.believed_up) == ("dead", [])
    eventually(lambda: testbed_lab.exec("h0", "ping -c1 -W0.3 h1-rail0").returncode == 0)
    testbed_lab.heal()
    eventually(lambda: not testbed_lab.status().links)


@pytest.mark.parametrize("testbed_lab", [{"detector": "carrier"}], indirect=True)
def test_a_node_that_is_cut_off_is_no_ghost_and_one_that_has_failed_believes_nothing(testbed_lab):
    testbed_lab.inject([{"kind": "partition", "nodes": ["h3"]}, {"kind": "fail", "node": "h2"}])
    testbed_lab.inject(cut(mode="carrier"))
    eventually(lambda: not testbed_lab.status().ghosts)
    status = testbed_lab.status()
    assert (status.failed_nodes, status.links["h0:rail0"].cut_off) == (["h2"], ["h3"])
    assert "h2" not in status.links["h0:rail0"].believed_down


def test_injections_heal_by_number_by_either_end_or_all_together(testbed_lab):
    numbers = [
        testbed_lab.inject(cut(link)) for link in ("h0:rail0", "h0:rail0", "h1:rail0", "h2:rail0")
    ]
    assert testbed_lab.heal(numbers[0]) == numbers[:1]
    assert "h0:rail0" in testbed_lab.status().links
    assert testbed_lab.heal(numbers[0]) == []
    assert testbed_lab.heal("leaf0:swp1") == numbers[1:2]
    assert testbed_lab.heal() == numbers[2:]
    assert testbed_lab.status() == api.Status([], [], {})


def test_a_fault_keeps_its_times_and_healing_cancels_what_is_to_come(testbed_lab):
    testbed_lab.inject(cut(kind="flap", at="300ms", duration="20ms", repeat=3))
    assert testbed_lab.events()[0].phase == "start"
    eventually(lambda: not testbed_lab.status().injections)
    assert [event.phase for event in testbed_lab.events()] == ["start", "end"] * 3
    testbed_lab.inject(cut(kind="flap", duration="10min", repeat=3))
    assert testbed_lab.status().injections[0].to_come == 2
    testbed_lab.heal()
    assert testbed_lab.status() == api.Status([], [], {})


def test_every_fault_in_the_library_can_be_injected_and_healed(testbed_lab):
    for entry in library.entries("faults").values():
        written = yaml.safe_load(entry.path.read_text())
        faults = written if isinstance(written, list) else [written]
        before = len(testbed_lab.events())
        testbed_lab.inject([fault | {"at": "0s"} for fault in faults])
        if faults[0]["kind"] != "random":
            assert testbed_lab.events()[before].phase == "start", entry.name
        testbed_lab.heal()
        assert testbed_lab.status() == api.Status([], [], {}), entry.name
    eventually(lambda: testbed_lab.exec("h0", "ping -c1 -W0.3 h1-rail0").returncode == 0)


def test_bad_requests_are_refused_with_their_cause_and_change_nothing(testbed_lab):
    swap = {"kind": "swap", "link": "h0:rail0", "with": "h1:rail0"}
    reorder = {"kind": "reorder", "link": "h2:rail0", "ratio": "5%", "delay": "5ms"}
    testbed_lab.inject([swap, reorder])
    before = testbed_lab.status()
    for order, says in [
        (lambda: testbed_lab.inject([cut(), cut("h0:rail9")]), "h0 has ports rail0 to rail3"),
        (lambda: testbed_lab.inject([cut(), swap]), "swap"),
        (lambda: testbed_lab.inject(reorder | {"delay": "50ms"}), "reorder"),
        (lambda: testbed_lab.inject("{kind: flop}"), 'did you mean "flap"'),
        (lambda: testbed_lab.inject([]), "no fault to inject"),
        (lambda: testbed_lab.heal(9), "no injection 9"),
        (lambda: testbed_lab.heal("lef0"), 'did you mean "leaf0"'),
        (lambda: testbed_lab.exec("h9", "true"), 'no node "h9"'),
        (lambda: testbed_lab.exec("h0", []), "at least one word"),
        (lambda: testbed_lab.address("h0", 4), "rails 0 to 3"),
    ]:
        with pytest.raises(api.InputError, match=says):
            order()
    assert testbed_lab.status() == before


def test_a_call_that_waits_holds_up_no_other_and_if_interrupted_breaks_none(testbed_lab):
    def look_and_interrupt():
        eventually(lambda: testbed_lab.status().injections)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    usual = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=look_and_interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        testbed_lab.inject(cut(at="30s"))
    signal.signal(signal.SIGUSR1, usual)
    assert testbed_lab.heal() == [1]
    assert testbed_lab.status() == api.Status([], [], {})
