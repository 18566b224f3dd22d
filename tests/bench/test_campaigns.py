from testbed.bench import campaigns
from testbed.campaign.trial_result import TrialResult
from tests.analysis.story import survives


def test_a_benchmark_counts_every_inconclusive_trial_that_it_runs_again(plan_of, monkeypatch):
    lateness_ms = iter([0, 30, 0, 30, 30, 30])
    monkeypatch.setattr(
        campaigns, "run_trial", lambda plan, trial: TrialResult(survives(5, next(lateness_ms)), {})
    )
    reruns, plan = campaigns.Reruns(), plan_of()
    statuses = [reruns.run(plan, name)[1].trials.status[0] for name in "abc"]
    assert statuses == ["ok", "ok", "inconclusive"]
    assert [line.partition(": injections were late")[0] for line in reruns.discarded] == [*"bcc"]
    assert str(reruns) == (
        "Inconclusive and run again: 2 of 3 trials. Extra runs: 3. "
        "Still inconclusive after 3 tries: 1."
    )
