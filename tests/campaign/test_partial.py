"""A trial's journal is saved as it runs, and is valid wherever it stops."""

import json
import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed import api, journal
from testbed.analysis.record import CUT_SHORT
from testbed.campaign import live_trial, local
from testbed.campaign.partial import PartialJournal
from testbed.campaign.results import Folder
from testbed.campaign.transcript import SETTLE_NS, Transcript, copying
from testbed.campaign.trial_result import TrialResult, failure
from testbed.journal import stored
from tests.analysis.story import MS, Story, check
from tests.machine import eventually

ZERO_NS = 5_000_000 * MS
HEADER = Story().events[0]

LONG = """\
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: {kind: allreduce, size: 64KiB}
faults: {kind: flap, at: 100ms, link: "h0:rail0", duration: 100ms}
detectors: carrier
warmup: 500ms
duration: 1h
expect: {metric: false_alarms, below: 1}
"""


def as_a_lab_writes(events):
    return stored.dump(event.since(-ZERO_NS) for event in events).encode()


def an_event(ms):
    t_ns = ms * MS
    return st.sampled_from(
        [
            journal.Verdict(t_ns, "h0", "h0-s0", "down"),
            journal.Step(t_ns, "job", 0, 7, t_ns - MS, True, 5, 6),
            journal.Probes(t_ns, "h0-s0", "h0", [t_ns], [t_ns], [t_ns], [t_ns]),
            journal.Job(t_ns, "job", "died", 'it said "start_ns": 5,\r\n'),
            journal.Cost(t_ns, 1, 2, 3),
        ]
    )


@given(
    st.lists(st.tuples(st.integers(-999, 999).flatmap(an_event), st.integers(0, SETTLE_NS))),
    st.lists(st.integers(-999 * MS, 1500 * MS), min_size=1),
)
def test_however_late_events_are_written_the_copy_is_the_start_of_the_finished_journal(late, looks):
    late.sort(key=lambda pair: pair[0].t_ns + pair[1])
    whole = sorted((event for event, _ in late), key=lambda event: event.t_ns)
    spool, copy = b"", b""
    transcript = Transcript(lambda offset: spool[offset:], HEADER.since(-ZERO_NS), ZERO_NS)
    for now_ns in sorted(looks):
        spool = as_a_lab_writes(event for event, by_ns in late if event.t_ns + by_ns <= now_ns)
        copy += transcript.until(ZERO_NS + now_ns - SETTLE_NS)
        settled = [event for event in whole if event.t_ns <= now_ns - SETTLE_NS]
        assert copy.decode() == stored.dump([HEADER, *settled])


def test_an_interrupted_copy_takes_in_what_has_settled_and_nothing_newer():
    old, new, kept = journal.Cost(-1, 0, 0, 0), journal.Cost(1, 0, 0, 0), []
    spool = as_a_lab_writes([new, old])
    transcript = Transcript(lambda offset: spool[offset:], HEADER.since(-ZERO_NS), ZERO_NS)
    copy = copying(transcript, kept.append, lambda: ZERO_NS + SETTLE_NS)
    with pytest.raises(KeyboardInterrupt), copy:
        raise KeyboardInterrupt
    assert b"".join(kept).decode() == stored.dump([HEADER, old])


@contextmanager
def room_for(size_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_tears_a_line_and_the_journal_catches_up_when_there_is_room(tmp_path, caplog):
    events = [HEADER, *(journal.Cost(n, 0, 0, 0) for n in range(4))]
    lines = stored.dump(events).encode().splitlines(keepends=True)
    partial = PartialJournal(tmp_path / "trial/events.jsonl")
    with room_for(len(lines[0] + lines[1]) + 10):
        for line in lines[:-1]:
            partial.append(line)
    assert stored.load(partial.path) == events[:2]
    assert caplog.text.count("events.jsonl cannot be written") == 1
    partial.append(lines[-1])
    assert stored.load(partial.path) == events


def test_a_cut_short_trial_ends_where_the_agents_last_wrote_out_what_they_knew():
    """Their verdicts on the second fault, and on a third, are later than that."""
    story = Story().fault("h0-s0", 1000, 1500).all_learn("h0-s0", "down", 1010)
    story.all_learn("h0-s0", "up", 1510).fault("h1-s0", 2000).steps(*[100] * 30)
    story.fault("h1-s1", 2500).all_learn("h1-s1", "down", 2510)
    story.events = [event for event in story.events if not isinstance(event, journal.End)]
    story.add(journal.Cost(2005 * MS, 0, 0, 0))
    assert [fault["detected"] for fault in story.faults] == ["yes", None]
    check(story.trial, reason=CUT_SHORT, steps=20, missed_faults=0, false_accusations=0)


@pytest.fixture
def fake_endings(monkeypatch):
    """Each trial sends a fault and its verdicts, and then does as the next of `endings` says."""
    endings = []

    def run_trial(plan, one, backend, folder, endpoint, sink):
        header, _ = failure(plan, one, "").events
        link = next(iter(header.links))
        fault = journal.Fault(10 * MS, 0, "start", [link], [])
        verdicts = [journal.Verdict(13 * MS, end, link, "down") for end in header.links[link][:2]]
        sink(stored.dump(events := [header, fault, *verdicts]).encode())
        if (ending := endings.pop(0)) is KeyboardInterrupt:
            raise ending
        if ending:
            return failure(plan, one, ending)
        return TrialResult([*events, journal.End(header.duration_ns)], {})

    monkeypatch.setattr(local, "run_trial", run_trial)
    monkeypatch.setattr(local.doctor, "require", lambda *_: None)
    return endings


def finished(out):
    return json.loads((out / "manifest.json").read_text())["trials"]["finished"]


def test_an_interrupted_trial_is_in_the_report_until_a_resumed_run_replaces_it(
    fake_endings, write, tmp_path
):
    campaign, out = write(LONG), tmp_path / "out"
    how = {"out": out, "resume": True, "settings": {"seeds": [1, 2], "workload": "none"}}
    fake_endings += [None, KeyboardInterrupt, KeyboardInterrupt, None]
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            api.run(campaign, **how)
        assert list(pd.read_csv(out / "trials.csv").reason.fillna("")) == ["", CUT_SHORT]
        assert list(pd.read_csv(out / "faults.csv").detect_ms) == [3, 3]
        assert CUT_SHORT in (out / "report.html").read_text()
        assert (finished(out), api.load(out).passed) == (1, False)
    partial = next(out.glob("trials/2-*/events.jsonl")).read_bytes()
    assert (api.run(campaign, **how).passed, finished(out)) == (True, 2)
    assert [(it / "events.jsonl").read_bytes() for it in out.glob("replaced/*")] == [partial] * 2


def test_a_trial_that_is_interrupted_once_its_journal_is_whole_counts(
    fake_endings, write, tmp_path, monkeypatch
):
    def write_and_stop(*arguments, write_journal=Folder.write_journal):
        write_journal(*arguments)
        raise KeyboardInterrupt

    fake_endings.append(None)
    monkeypatch.setattr(Folder, "write_journal", write_and_stop)
    with pytest.raises(KeyboardInterrupt):
        api.run(write(LONG), out=tmp_path / "out")
    assert finished(tmp_path / "out") == 1


def test_a_journal_with_no_room_to_be_rewritten_is_finished_where_it_is(
    fake_endings, write, tmp_path, monkeypatch
):
    def refuse(*_):
        raise api.MachineError("No space left on device")

    fake_endings.append(None)
    monkeypatch.setattr(Folder, "write_journal", refuse)
    api.run(write(LONG), out=tmp_path / "out", settings={"workload": "none"})
    assert (finished(tmp_path / "out"), api.load(tmp_path / "out").passed) == (1, True)


def test_a_copy_that_lacks_more_than_its_end_is_never_passed_off_as_whole(tmp_path):
    partial = PartialJournal(tmp_path / "events.jsonl")
    partial.append(stored.dump([HEADER]).encode())
    assert not partial.complete([HEADER, journal.Cost(0, 0, 0, 0), journal.End(1)])
    assert stored.load(partial.path) == [HEADER]


def test_a_trial_that_fails_keeps_what_it_had_measured(fake_endings, write, tmp_path):
    fake_endings.append("MemoryError")
    results = api.run(write(LONG), out=tmp_path / "out")
    events = stored.load(next(tmp_path.glob("out/trials/*/events.jsonl")))
    assert [event.type for event in events] == ["trial", "fault", "verdict", "verdict", "end"]
    assert events[-1] == journal.End(13 * MS, "MemoryError")
    assert (list(results.trials.reason), results.passed) == (["MemoryError"], False)


@pytest.mark.live
def test_the_copy_of_a_real_trial_is_its_journal_without_the_end(plan_of, write):
    plan, kept = plan_of(detectors="carrier", duration="600ms", clocks="{}", telemetry="{}"), []
    header, *events, end = live_trial.run_trial(plan, plan.trials[0], sink=kept.append).events
    first, *copied = stored.load(write(b"".join(kept)))
    assert (first.t_ns, first.links, end.error) == (header.t_ns, header.links, None)
    assert sorted(stored.dump(copied).splitlines()) == sorted(stored.dump(events).splitlines())


@pytest.mark.live
@pytest.mark.parametrize(
    ("number", "warmup"), [(signal.SIGKILL, "500ms"), (signal.SIGINT, "1min")], ids=str
)
def test_a_real_trial_that_is_killed_keeps_its_figures_and_never_passes(
    testbed, write, tmp_path, number, warmup
):
    out, warming = tmp_path / "out", warmup == "1min"
    command = ["run", write(LONG), "--out", out, "--set", f"warmup={warmup}"]

    def has_got_far_enough():
        events = [event for path in out.glob("trials/*/*") for event in stored.load(path)]
        return any(warming or event.t_ns > 500 * MS for event in events if event.type == "cost")

    with subprocess.Popen(
        [sys.executable, "-m", "testbed", *command],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        try:
            eventually(has_got_far_enough, 120)
        finally:
            os.killpg(run.pid, number)
    assert (finished(out), (out / "report.html").exists()) == (0, number == signal.SIGINT)
    results = api.load(out)
    assert list(results.trials.reason) == [CUT_SHORT]
    assert list(results.faults.detected) == ([] if warming else ["yes"])
    check = testbed("check", out)
    assert (check.returncode, CUT_SHORT in check.stdout) == (3, True)
