"""A trial's steps, in a lab that exists only in memory and that runs in virtual time."""

import pickle

import pytest

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.campaign.trial import run_in
from testbed.errors import MachineError
from testbed.journal import stored
from testbed.spec.units import MS, S

FLAP = '{kind: flap, at: 10min, link: "h0:rail0", duration: 2s}'
START_UP_NS, DETECT_NS = 3 * S, 7 * MS


class MemoryLab:
    """Notes each step, and journals each fault with a verdict from the ends of its link."""

    def __init__(self, fabric, refuses=None):
        self.mechanisms = {"backend": "memory"}
        self.steps, self.settings, self.messages, self.acting_for_nodes = [], {}, {}, []
        self._fabric, self._refuses = fabric, refuses
        self._now_ns, self._events = 42 * S, []

    def _step(self, step):
        self.steps.append(step)
        if step == self._refuses:
            raise MachineError(f"cannot {step}")

    def now_ns(self):
        return self._now_ns

    def launch(self, name, module, settings, *, acts_for_nodes):
        self._step(f"launch {name}")
        self.settings[name] = settings
        self.acting_for_nodes += [name] * acts_for_nodes

    def prepare(self, faults):
        self._step("prepare")

    def wait_ready(self, name, timeout_s):
        self._step(f"wait for {name}")
        self._now_ns += START_UP_NS
        return {"engine": self.settings[name].engine} if name.startswith("job") else {}

    def tell(self, name, message):
        self._step(f"tell {name}")
        self.messages[name] = message

    def play(self, timetable):
        self.timetable = timetable
        for fault in timetable.faults:
            link = self._fabric.port(fault.target).link
            for phase, state, at_ns in ("start", "down", fault.at_ns), ("end", "up", fault.end_ns):
                t_ns = timetable.zero_ns + at_ns
                self._events.append(journal.Fault(t_ns, fault.id, phase, [link.name], []))
                for end in link.ends:
                    self._events.append(
                        journal.Verdict(t_ns + DETECT_NS, end.node, link.name, state)
                    )
        self._now_ns = timetable.zero_ns + timetable.duration_ns
        self._step("play")
        return {"injector": "virtual time"}

    def stop(self, name):
        self._step(f"stop {name}")

    def read_journal(self, offset=0):
        return stored.dump(self.events()).encode()[offset:]

    def kept_files(self):
        return {}

    def events(self):
        return list(self._events)


@pytest.fixture
def plan(plan_of):
    jobs = "{kind: shared, jobs: {a: {engine: ring}, b: {engine: gloo}}}"
    return plan_of(faults=FLAP, detectors="token", workload=jobs, duration="1h", stream="100ms")


def test_agents_are_ready_before_anything_else_starts_and_are_stopped_last(plan):
    run_in(lab := MemoryLab(plan.fabric), plan, plan.trials[0])
    others = ["telemetry", "job a", "job b", "stream"]
    assert lab.steps == [
        *("launch agents", "prepare", "wait for agents"),
        *(f"launch {name}" for name in others),
        "prepare",
        *(f"wait for {name}" for name in others),
        *("tell stream", "play"),
        *(f"stop {name}" for name in reversed(others)),
        "stop agents",
    ]
    assert lab.acting_for_nodes == ["agents", "telemetry"]


def test_the_warm_up_begins_once_every_program_is_ready(plan):
    run_in(lab := MemoryLab(plan.fabric), plan, plan.trials[0])
    ready_ns = 42 * S + 5 * START_UP_NS
    assert lab.timetable.zero_ns == ready_ns + 5 * MS + plan.warmup_ns
    assert lab.messages == {"stream": lab.timetable.zero_ns}
    assert lab.timetable.faults == plan.trials[0].schedule


def test_only_the_outage_stream_is_given_the_schedule(plan):
    run_in(lab := MemoryLab(plan.fabric), plan, plan.trials[0])
    told = [name for name, it in lab.settings.items() if b"testbed.faults" in pickle.dumps(it)]
    assert told == ["stream"]


def test_the_journal_is_timed_from_time_zero_on_the_labs_own_clock(plan):
    header, *events, end = run_in(MemoryLab(plan.fabric), plan, plan.trials[0]).events
    assert (header.trial, header.t_ns) == (
        plan.trials[0].name,
        -(5 * START_UP_NS + 5 * MS + plan.warmup_ns),
    )
    assert [(event.type, event.t_ns // MS) for event in events] == [
        ("fault", 600_000),
        *[("verdict", 600_007)] * 2,
        ("fault", 602_000),
        *[("verdict", 602_007)] * 2,
    ]
    assert end == journal.End(3600 * S, None)


def test_the_journal_is_analysed_like_a_live_labs(plan_of):
    plan = plan_of(faults=FLAP, detectors="token", workload="none", duration="1h")
    tables = analyse([run_in(MemoryLab(plan.fabric), plan, plan.trials[0]).events])
    assert list(tables.faults.detect_ms) == [7]


def test_the_sink_is_given_the_whole_journal_but_for_its_end(plan, write):
    saved = []
    header, *events, _ = run_in(MemoryLab(plan.fabric), plan, plan.trials[0], saved.append).events
    first, *copied = stored.load(write(b"".join(saved)))
    assert (first.trial, first.t_ns, copied) == (header.trial, header.t_ns, events)


def test_the_result_has_the_mechanisms_of_the_lab_the_injector_and_every_engine(plan):
    result = run_in(MemoryLab(plan.fabric), plan, plan.trials[0])
    assert result.mechanisms == {
        "backend": "memory",
        "engine": "ring; gloo",
        "injector": "virtual time",
    }


@pytest.mark.parametrize(
    ("step", "recorded"), [("wait for agents", 0), ("launch job b", 0), ("stop job a", 6)]
)
def test_a_step_that_fails_ends_the_trial_and_its_journal_says_why(plan, step, recorded):
    lab = MemoryLab(plan.fabric, refuses=step)
    _, *events, end = run_in(lab, plan, plan.trials[0]).events
    assert (lab.steps[-1], len(events), end.error) == (step, recorded, f"cannot {step}")
