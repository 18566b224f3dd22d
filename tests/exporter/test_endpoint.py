"""From a journal, written by hand, to what a scrape returns."""

import socket
import time
from contextlib import contextmanager
from dataclasses import replace

import pytest

from testbed import journal
from testbed.errors import InputError
from testbed.exporter import catalogue as m
from testbed.exporter import serving
from testbed.exporter.address import Address
from testbed.exporter.lab_state import LabState
from testbed.exporter.samples import samples
from testbed.spec.units import MS, S
from tests.exporter.prometheus import fetch, promtool, scrape

AWKWARD = 'spine "é" \\n {a="b"},\n#'
PORT = {"node": AWKWARD, "port": "Et1/1", "link": "uplink"}
NOW = time.monotonic_ns()
COUNTERS = journal.Counters(NOW, *PORT.values(), True, 1, 20, 3000, 40, 5000, 6, 700)
OPTICS = journal.Optics(
    NOW, *PORT.values(), "MODEL1", 10**8, 45.5, 2, [3, 4], [1e-9, 2e-5], [1, -2], [60, 70], [22, 19]
)
STEP = journal.Step(NOW, "train", 0, 0, NOW - 30 * MS, True, compute_ns=20 * MS, wait_ns=10 * MS)
EVERYTHING = [
    COUNTERS,
    OPTICS,
    journal.Job(NOW, "train", "start"),
    STEP,
    journal.Ecc(NOW, AWKWARD, 9),
    journal.Alarm(NOW, "straggler", "h0", "it is slow"),
    journal.Remedy(NOW, "cordon", "h0", "it is slow"),
]


class MemoryJournal(bytearray):
    reads = 0

    def write(self, *events):
        self.extend("".join(event.to_json() + "\n" for event in events).encode())
        return self

    def read(self, offset, max_bytes):
        self.reads += 1
        return bytes(self[offset : offset + max_bytes])


@pytest.fixture(scope="module")
def endpoint():
    with serving(0) as endpoint:
        yield endpoint


@pytest.fixture
def following(endpoint):
    @contextmanager
    def following(*events, lab="one"):
        written = MemoryJournal().write(*events)
        with endpoint.following(lab, written.read, 3600 * S, {"train": ["h0"]}):
            yield written

    return following


def values(found, metric):
    return [sample.value for sample in found if sample.name == metric.name]


def shown(*events, after_ns=0):
    lab_state = LabState(S, {"train": ["h0", "h1"]})
    for event in events:
        lab_state.add(event)
    by_metric = {}
    for metric, labels, value in samples(lab_state, NOW + after_ns):
        by_metric.setdefault(metric, {})[tuple(labels.values())] = value
    return by_metric


def test_a_port_is_served_under_its_own_names_with_lanes_as_a_label(endpoint, following):
    with following(*EVERYTHING):
        found = scrape(endpoint.url)
    assert endpoint.url.startswith("http://127.0.0.1:")
    assert {sample.name for sample in found} == {metric.name for metric in m.ALL}
    counted = (m.OPER_STATUS, m.FLAPS, m.OUT_PKTS, m.OUT_OCTETS, m.IN_PKTS, m.IN_OCTETS, m.DROPS)
    assert [values(found, metric)[0] for metric in counted] == [1, 1, 20, 3000, 40, 5000, 6]
    assert values(found, m.BIAS) == [0.06, 0.07]
    (worst,) = (sample for sample in found if sample.value == 2e-5)
    assert worst.name == m.BER.name
    assert worst.labels == PORT | {"lane": "1", "modelled": "true", "lab": "one"}


def test_optics_and_memory_errors_are_labelled_as_modelled_and_nothing_else_is(endpoint, following):
    models = [event for event in EVERYTHING if isinstance(event, journal.Optics | journal.Ecc)]
    with following(*(event for event in EVERYTHING if event not in models)):
        real = {sample.name for sample in scrape(endpoint.url)}
    with following(*EVERYTHING):
        for sample in scrape(endpoint.url):
            assert sample.labels.get("modelled") == (None if sample.name in real else "true")


@pytest.mark.live
@pytest.mark.system
def test_promtool_finds_no_fault_with_a_scrape(endpoint, following):
    with following(*EVERYTHING):
        promtool("check", "metrics", input=fetch(endpoint.url))
    promtool("check", "metrics", input=fetch(endpoint.url))


def test_events_about_the_true_faults_change_nothing_that_is_served(endpoint, following):
    ended = journal.Job(NOW, "train", "end")  # so that no sample is an age
    truth = [
        journal.Trial(NOW, "secret", "secret", "none", "none", 1, S, S, S, {}),
        journal.Fault(NOW, 1, "start", ["uplink"], [AWKWARD]),
        journal.Traffic(NOW, {"uplink": (1, 2)}),
        journal.Gap(NOW, 1, NOW, True),
        journal.Clock(NOW, AWKWARD, 5, 1.0),
    ]
    with following(*EVERYTHING, STEP, ended):
        without_truth = fetch(endpoint.url)
    with following(*truth, *EVERYTHING, replace(STEP, ok=False), ended):
        assert fetch(endpoint.url) == without_truth


def test_the_journal_is_read_only_at_a_scrape_and_each_whole_line_once(endpoint, following):
    with following(*[STEP] * 10_000) as written:
        line = MemoryJournal().write(STEP)
        written.extend(line[:25])
        assert written.reads == 0
        assert values(scrape(endpoint.url), m.STEPS) == [10_000]
        written.extend(line[25:])
        assert values(scrape(endpoint.url), m.STEPS) == [10_001]


def test_each_lab_starts_its_series_anew_and_they_end_with_it(endpoint, following):
    for lab in ("one", "two"):
        with following(STEP, lab=lab):
            found = scrape(endpoint.url)
        assert (values(found, m.STEPS), {it.labels["lab"] for it in found}) == ([1], {lab})
        assert scrape(endpoint.url) == []


def test_a_silent_node_loses_its_readings_until_it_reports_again():
    events = (COUNTERS, OPTICS, journal.Ecc(NOW, AWKWARD, 9))
    assert {m.FLAPS, m.BER, m.ECC} < shown(*events, after_ns=3 * S).keys()
    silent = shown(*events, after_ns=5 * S)
    assert (silent.keys(), silent[m.REPORTING]) == ({m.REPORTING, m.RANK_HOST}, {(AWKWARD,): 0})
    back = shown(*events, replace(COUNTERS, t_ns=NOW + 5 * S), after_ns=5 * S)
    assert (m.FLAPS in back, back[m.REPORTING]) == (True, {(AWKWARD,): 1})


def test_day_one_is_the_first_reading_and_a_dark_port_has_no_error_rate():
    found = shown(OPTICS, replace(OPTICS, rx_dbm=[-5, -6], ber=[], esnr_db=[]))
    assert [*found[m.FIRST_RX_POWER].values(), *found[m.RX_POWER].values()] == [1, -2, -5, -6]
    assert found.keys().isdisjoint({m.BER, m.ESNR})


def test_a_rank_that_does_not_say_how_it_spent_a_step_has_no_compute_or_wait_time():
    found = shown(STEP, STEP, replace(STEP, rank=1, compute_ns=None, wait_ns=None))
    assert found[m.STEP_TIME] == {("train", "0"): 0.06, ("train", "1"): 0.03}
    assert (found[m.COMPUTE], found[m.WAIT]) == ({("train", "0"): 0.04}, {("train", "0"): 0.02})


def test_a_dead_job_ages_and_one_that_has_ended_does_not():
    dead = shown(STEP, journal.Job(NOW, "train", "died"), after_ns=2 * S)
    assert (dead[m.RUNNING], dead[m.STEP_AGE]) == ({("train",): 0}, {("train",): 2})
    assert m.STEP_AGE not in shown(STEP, journal.Job(NOW, "train", "end"))


def test_a_rank_moves_to_the_spare_that_restores_it():
    found = shown(journal.Restore(NOW, "train", 5, NOW, ["h0", "h3"], "disk"))
    assert list(found[m.RANK_HOST]) == [("train", "0", "h0"), ("train", "1", "h3")]


def test_alarms_are_counted_and_so_are_remedies_by_whether_they_were_refused():
    *_, alarm, remedy = EVERYTHING
    found = shown(alarm, alarm, remedy, replace(remedy, refused="there is no spare"))
    assert found[m.ALARMS] == {("straggler", "h0"): 2}
    assert found[m.REMEDIES] == {("cordon", "h0", "applied"): 1, ("cordon", "h0", "refused"): 1}


@pytest.mark.parametrize(
    ("written", "meant"),
    [(9464, "127.0.0.1:9464"), ("localhost:0", "localhost:0"), ("[::1]:80", "[::1]:80")],
)
def test_an_address_is_on_loopback_unless_it_names_a_host(written, meant):
    assert str(Address.parse(written)) == meant


@pytest.mark.parametrize("written", ["", "localhost", ":80", "::1:80", 65536, -1, True, "a b:1"])
def test_anything_else_is_refused_as_an_address(written):
    with pytest.raises(InputError, match="is no address for metrics"):
        Address.parse(written)


@pytest.mark.parametrize("verb", [("run", "demo"), ("lab", "rail-4x4")])
def test_a_port_that_is_taken_is_refused_before_anything_is_built(verb, testbed, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = testbed(*verb, "--metrics", taken.getsockname()[1])
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "that port is taken" in done.stderr


@pytest.mark.parametrize(
    ("option", "says"),
    [("--scheduler=nowhere", "with --scheduler"), ("--set=telemetry=none", "telemetry: none")],
)
def test_a_run_with_nothing_to_serve_is_refused(option, says, testbed):
    done = testbed("run", "demo", "--metrics", 0, option)
    assert (done.returncode, says in done.stderr) == (2, True)
