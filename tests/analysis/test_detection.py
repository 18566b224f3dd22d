from tests.analysis.story import Story, check


def test_a_hard_failure_with_reroute():
    story = Story().fault("h0-s0", at=1050)
    story.say("h0-s0", "down", h0=1060, s0=1070).believe("h0-s0", "down", s1=1072, h1=1075)
    story.route("h0-s0", "down", h0=1061, h1=1080)
    story.steps(*[100] * 10, 250).steps_to_the_end(200)

    (fault,) = story.faults
    check(fault, detected="yes", detect_ms=10, agree_ms=20, converge_ms=25, reroute_ms=30)
    check(fault, ghost_up_s=0.025, ghost_down_s=0, split_s=0.01, onset_s=1.05, duration_s=None)
    # The step in flight ran from 1,000 to 1,250 ms; the rest took 200 ms each.
    check(fault, stall_ms=150, recovery_ms=200, degraded_ratio=0.5, failback_ms=None)
    check(fault, outcome="absorbed", overlaps=0, lost_ms=4525, censored="lost_ms")
    # 11 + 43 steps and three quarters of one, of the 100 that the baseline would have managed.
    check(story.trial, status="ok", outcome="absorbed", steps=54, goodput=0.5475, wrong_steps=0)
    check(story.trial, baseline_step_ms=100, ideal_step_ms=95, busbw_mbit=20, false_alarms=0)


def test_a_dead_switch_takes_the_first_verdict_and_the_last_of_all_else():
    story = Story(job=False).fault("h0-s0 h1-s0", at=1000, nodes=["s0"])
    story.say("h0-s0", "down", h0=1010).believe("h0-s0", "down", s1=1011, h1=1012)
    story.say("h1-s0", "down", h1=1040).believe("h1-s0", "down", s1=1041, h0=1042)
    story.say("h0-s0", "down", s0=1001)  # a dead switch's last gasp counts for nothing

    (fault,) = story.faults
    check(fault, detect_ms=10, agree_ms=40, converge_ms=42, reroute_ms=None, outcome="no-job")
    check(fault, ghost_up_s=0.054, split_s=0)
    check(story.trial, ghost_up_s=0.054, partitioned_s=0, outcome="no-job", steps=None)


def test_what_a_host_that_is_cut_off_cannot_know_is_summed_apart():
    story = Story(job=False).fault("h0-s0 h0-s1", at=1000).fault("h1-s1", at=4000, until=6000)
    story.all_learn("h0-s0", "down", 1010).all_learn("h0-s1", "down", 1010)
    story.say("h1-s1", "down", h1=4010, s1=4010).believe("h1-s1", "down", s0=4020)
    story.say("h1-s1", "up", h1=6010, s1=6010).believe("h1-s1", "up", s0=6030)

    _, flap = story.faults
    check(flap, converge_ms=20, ghost_up_s=0.02, ghost_down_s=0.03)
    check(story.trial, partitioned_s=2, ghost_up_s=0.04, ghost_down_s=0.03)


def test_a_20_ms_flap_that_nobody_notices_is_missed_and_a_ghost_throughout():
    story = Story().fault("h0-s0", at=1010, until=1030).steps_to_the_end()
    (fault,) = story.faults
    check(fault, detected="missed", detect_ms=None, agree_ms=None, ghost_up_s=0.02, duration_s=0.02)
    check(fault, outcome="unaffected", stall_ms=0, recovery_ms=None, degraded_ratio=None)
    check(story.trial, missed_faults=1, goodput=1)


def test_a_20_ms_flap_noticed_after_its_repair_is_late_and_no_false_alarm():
    story = Story(job=False).fault("h0-s0", at=1000, until=1020)
    story.all_learn("h0-s0", "down", 1090).all_learn("h0-s0", "up", 1140)
    check(story.faults[0], detected="late", detect_ms=90, ghost_up_s=0.02, ghost_down_s=0.05)
    check(story.trial, false_alarms=0, missed_faults=0)


def test_a_verdict_past_the_detectors_worst_case_is_a_false_alarm_from_each_end():
    story = Story(job=False).fault("h0-s0", at=1000, until=1020)
    story.all_learn("h0-s0", "down", 1121).all_learn("h0-s0", "up", 1171)
    check(story.faults[0], detected="missed", ghost_down_s=0)
    check(story.trial, false_alarms=2, missed_faults=1, ghost_down_s=0.05)


def test_back_to_back_faults_on_a_link_that_is_still_believed_down():
    story = Story().fault("h0-s0", at=1010, until=1050).fault("h0-s0", at=1060, until=1500)
    story.all_learn("h0-s0", "down", 1020).all_learn("h0-s0", "up", 1530)
    story.route("h0-s0", "down", h0=1022).route("h0-s0", "up", h0=1532)
    story.steps(*[100] * 10, 300).steps_to_the_end()

    first, second = story.faults
    check(first, detected="yes", reroute_ms=12, ghost_up_s=0.01, ghost_down_s=0.01, overlaps=1)
    check(second, detected="already-down", detect_ms=None, ghost_up_s=0, ghost_down_s=0.03)
    check(second, overlaps=1, stall_ms=200, recovery_ms=240)
    assert first["lost_ms"] + second["lost_ms"] == 200


def test_a_links_truth_is_the_union_of_its_faults_and_the_trial_counts_it_once():
    story = Story(job=False).fault("h0-s0", at=1000, until=3000).fault("h0-s0", at=2000, until=5000)
    assert [fault["ghost_up_s"] for fault in story.faults] == [2, 3]
    check(story.trial, ghost_up_s=4)


def test_a_ghost_that_outlasts_the_trial_is_a_lower_bound():
    story = Story(job=False).fault("h0-s0", at=9000, until=12_000)
    check(story.faults[0], ghost_up_s=1, duration_s=1, censored="duration_s ghost_up_s")


def test_one_end_that_never_agrees_leaves_agreement_empty():
    story = Story(job=False).fault("h0-s0", at=1000, until=2000)
    story.say("h0-s0", "down", h0=1010).say("h0-s0", "up", h0=2010)
    check(story.faults[0], detect_ms=10, agree_ms=None, converge_ms=None, split_s=1, ghost_up_s=1)


def test_no_belief_about_a_degraded_link_is_a_ghost_or_a_false_alarm():
    story = Story(job=False).fault("h0-s0", at=1000, until=2000, effect="degraded")
    story.all_learn("h0-s0", "down", 1200).all_learn("h0-s0", "up", 1300)
    check(story.trial, ghost_up_s=0, ghost_down_s=0, false_alarms=0, degraded_verdicts=2)


def test_a_fault_that_the_trial_ends_too_soon_after_is_censored_and_not_missed():
    story = Story(job=False).fault("h0-s0", at=9970).fault("h1-s1", at=9890)
    unseen, cut_short = story.faults
    check(unseen, detected="missed", detect_ms=None)
    check(cut_short, detected=None, detect_ms=30, agree_ms=30)
    assert cut_short["censored"].startswith("detect_ms agree_ms converge_ms")
    check(story.trial, missed_faults=1)


def test_a_node_that_catches_up_after_a_reboot_does_not_lengthen_the_reroute():
    story = Story(job=False).fault("h0-s1 h1-s1", at=900, until=1200, nodes=["s1"])
    story.fault("h0-s0", at=1000, until=1500).say("h0-s0", "down", h0=1001, s0=1001)
    story.route("h0-s0", "down", h0=1003, s1=1210).route("h0-s1", "down", h0=904, s1=1202)
    story.all_learn("h0-s0", "up", 1501).fault("h0-s0", at=2000)
    story.all_learn("h0-s0", "down", 2001).route("h0-s0", "down", h0=2002, s1=2005)
    assert [fault["reroute_ms"] for fault in story.faults] == [4, 3, 5]


def test_routes_that_the_first_repaired_link_draws_off_the_others_are_no_reroute():
    story = Story(job=False).fault("h0-s0 h0-s1", at=1000, until=1200)
    story.all_learn("h0-s0", "down", 1001).all_learn("h0-s1", "down", 1001)
    story.route("h0-s1", "down", s1=1003, h0=1202).all_learn("h0-s0", "up", 1201)
    check(story.all_learn("h0-s1", "up", 1205).faults[0], reroute_ms=3)


def test_a_degraded_link_that_flaps_is_timed_by_its_first_down_in_every_column():
    story = Story(job=False).fault("h0-s0", at=1000, effect="degraded")
    for ms in (1200, 5000):
        story.all_learn("h0-s0", "down", ms).route("h0-s0", "down", h1=ms + 4)
        story.all_learn("h0-s0", "up", ms + 2)
    check(story.faults[0], agree_ms=200, converge_ms=200, reroute_ms=204)
