from testbed import journal
from tests.analysis.story import MS, Story, check


def test_a_job_that_dies_reports_its_hang_and_later_faults_meet_no_job():
    story = Story().fault("h0-s0", at=1050).fault("h1-s1", at=6000, until=6500)
    story.steps(*[100] * 10).job("died", 4000)
    story.all_learn("h1-s1", "down", 6010).all_learn("h1-s1", "up", 6510)

    fatal, later = story.faults
    check(fatal, outcome="died", stall_ms=3000, recovery_ms=None, lost_ms=9000)
    check(fatal, censored="ghost_up_s stall_ms lost_ms")
    check(later, outcome="no-job", stall_ms=None, overlaps=None, detect_ms=10)
    check(story.trial, outcome="died", steps=10, goodput=0.1)


def test_the_step_after_the_one_in_flight_can_be_the_one_that_stalls():
    story = Story().fault("h0-s0", at=1095, until=1500)
    story.steps(*[100] * 11, 700, 150, 100, 120).steps_to_the_end()
    # That step ends at 1,800 ms. Three good steps in a row begin at 2,170 ms.
    check(story.faults[0], stall_ms=600, recovery_ms=705, failback_ms=670, outcome="absorbed")


def test_degraded_running_ends_at_the_next_onset_and_needs_three_whole_steps():
    story = Story().fault("h0-s0", at=1050).fault("h1-s1", at=2300).fault("h1-s0", at=3500)
    story.steps(*[100] * 10, 200, 200, 125, 125, 125, 125, 125, 125, 125).steps_to_the_end(400)
    assert [fault["degraded_ratio"] for fault in story.faults] == [0.8, None, 0.25]


def test_after_a_restart_recovery_lasts_until_the_job_passes_where_it_was():
    story = Story().fault("h0-s0", at=1050, until=5000).steps(*[100] * 10)
    story.job("died", 4000).job("restarted", 6000, from_step=15).steps_to_the_end()
    # Steps 15 to 19 are done again, and step 20 ends at 6,600 ms.
    check(story.faults[0], outcome="restarted", stall_ms=3000, recovery_ms=5550)
    check(story.trial, outcome="restarted", steps=50, goodput=0.45)


def test_a_stall_that_the_trials_end_cuts_short_is_a_lower_bound():
    story = Story().fault("h0-s0", at=9050).all_learn("h0-s0", "down", 9060).steps(*[100] * 90)
    check(story.faults[0], stall_ms=900, recovery_ms=950, lost_ms=1000)
    check(story.faults[0], censored="stall_ms outcome recovery_ms lost_ms")


def test_a_job_that_never_regains_its_speed_has_a_censored_failback():
    story = Story().fault("h0-s0", at=1050, until=2000).steps(*[100] * 10).steps_to_the_end(200)
    check(story.faults[0], failback_ms=8000, censored="lost_ms failback_ms")


def test_one_ranks_wrong_sum_spoils_the_step():
    story = Story().steps(100, 100, ok=False).steps_to_the_end()
    check(
        story.trial, steps=100, wrong_steps=2, goodput=0.98, outcome="absorbed", unexplained_ms=200
    )


def test_the_meters_give_traffic_outage_and_the_detectors_cost():
    story = Story(job=False).fault("h0-s0", at=2000, until=2500)
    for ms, sent in ((0, (0, 0)), (1000, (100, 10)), (2001, (700, 50)), (10_000, (9999, 9999))):
        story.add(journal.Traffic(ms * MS, {"h0-s0": sent}))
    story.add(journal.Gap(2030 * MS, fault=0, start_ns=1999 * MS, open=False))
    story.add(journal.Cost(-900 * MS, 0, 0, 0), journal.Cost(-1, 500 * MS, 100, 6400))
    story.add(journal.Cost(10_000 * MS - 1, 3000 * MS, 8100, 518_400))
    check(story.faults[0], carried_bytes=640, outage_ms=31)
    check(story.trial, detector_cpu=0.25, detector_fps=200, detector_share=0.00512)


def test_a_trial_that_failed_or_whose_journal_is_cut_short_is_an_error_and_gives_no_figures():
    failed = Story().fault("h0-s0", at=10).add(journal.End(10_060 * MS, "no space left"))
    check(failed.trial, status="error", reason="no space left", steps=None)
    assert failed.faults == []
    failed.events = [event for event in failed.events if not isinstance(event, journal.End)]
    check(failed.trial, status="error", reason="the journal is cut short")
