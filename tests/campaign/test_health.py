"""Telemetry, diagnosis and draining, on live labs."""

import pytest

from testbed.analysis.record import Record
from testbed.analysis.scoring.trial import score_trial
from testbed.analysis.tables import analyse
from testbed.campaign.live_trial import run_trial
from testbed.errors import InputError

WATCHED = {"detectors": "token", "telemetry": "{interval: 60ms}", "workload__size": "64KiB"}


def play(plan_of, **changes):
    plan = plan_of(**WATCHED | changes)
    events = run_trial(plan, plan.trials[0]).events
    assert events[-1].error is None
    findings = score_trial(Record(events)).accusations
    return events, {finding.culprit: finding for finding in findings}


@pytest.mark.live
def test_a_failing_link_is_drained_before_it_loses_a_frame_but_never_the_last_one(plan_of):
    events, found = play(
        plan_of,
        topology="{kind: rail, hosts: 3, rails: 2, spines: 1, rate: 10Mbit}",
        remedies="disable",
        faults="""[{kind: ber, at: 0s, link: "h0:rail0", ber: 1e-4, cause: heat},
                   {kind: ber, at: 500ms, link: "h0:rail1", ber: 1e-4}]""",
        duration="1.3s",
    )
    drained, refused = (event for event in events if event.type == "remedy")
    assert (drained.target, drained.refused) == ("h0:rail0", None)
    assert (refused.target, refused.refused) == ("h0:rail1", "it is the last path")
    assert set(found) == {"h0:rail0", "h0:rail1"}
    assert "module at" in "".join(found["h0:rail0"].evidence)

    def sent_after(link):
        counts = (
            it for it in events if it.type == "counters" and (it.link, it.node) == (link, "h0")
        )
        first, *_, last = (it.tx_bytes for it in counts if it.t_ns > refused.t_ns)
        return last - first

    assert sent_after("h0:rail0") < sent_after("h0:rail1") / 4
    (trial,) = analyse([events]).trials.itertuples()
    assert (trial.false_alarms, trial.ghost_down_s, trial.wrong_steps) == (0, 0, 0)


@pytest.mark.live
def test_the_kernels_counters_show_loss_a_flap_a_stopped_node_and_a_bad_placement(plan_of):
    _, found = play(
        plan_of,
        topology="{kind: rail, hosts: 4, rails: 1, pods: 2, spines: 1, rate: 10Mbit}",
        telemetry="{interval: 60ms, optics: false}",
        detectors="none",
        workload__placement="scattered",
        faults="""[{kind: loss, at: 0s, link: "h1:rail0", ratio: 20%, direction: tx},
                   {kind: pause, at: 800ms, node: spine0, duration: 500ms},
                   {kind: flap, at: 1.3s, link: "h3:rail0", duration: 20ms}]""",
        duration="1.6s",
    )
    troubles = {culprit: finding.trouble for culprit, finding in found.items()}
    expected = {
        "h1:rail0": "loss",
        "spine0": "node-down",
        "h3:rail0": "link-down",
        "h2": "placement",
    }
    assert troubles.items() >= expected.items()
    assert "of what h1 sent has not reached leaf0" in "".join(found["h1:rail0"].evidence)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"remedies": "[disable, route-around]"}, "give either"),
        ({"remedies": "disable", "telemetry": "none"}, "needs telemetry with optics"),
        ({"remedies": "disable", "responses": "none"}, "no route would move"),
        ({"remedies": "reroute"}, "not known here"),
        ({"telemetry": "{interval: 20ms}"}, "48 ports can be read every 24ms at most"),
        ({"telemetry": "{interval: 1min}"}, "at most the duration"),
        ({"telemetry": "off"}, "none"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_monitoring_that_could_not_work_is_refused(plan_of, changes, cause):
    with pytest.raises(InputError, match=cause):
        plan_of(**changes)
