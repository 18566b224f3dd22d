"""The columns of faults.csv. A new one goes at the end, where stored tables may lack it."""

import math

from testbed.columns.column import (
    BYTES,
    COUNT,
    FABRIC,
    INTEGER,
    JOB_IMPACT,
    LINK_SECONDS,
    LOST_TIME,
    MS,
    NO_METRIC,
    SECONDS,
    TEXT,
    BaselineRule,
    FaultColumn,
    real,
)


class PerFault:
    fault = FaultColumn(INTEGER, "tables", NO_METRIC, "The fault's number in its trial")
    kind = FaultColumn(TEXT, "tables", NO_METRIC, "Its [kind](faults.md)")
    mode = FaultColumn(
        TEXT,
        "tables",
        NO_METRIC,
        "Its mode. For a pause this is the scope, and for an impairment the direction",
    )
    target = FaultColumn(TEXT, "tables", NO_METRIC, "The link or node that it hit")
    onset_s = FaultColumn(SECONDS, "tables", NO_METRIC, "When it really began, from time zero")
    duration_s = FaultColumn(
        SECONDS, "tables", NO_METRIC, "How long it really lasted. Empty for the class `hard`"
    )
    class_ = FaultColumn(TEXT, "tables", NO_METRIC, "Its class, as scheduled")
    late_ms = FaultColumn(
        MS, "tables", FABRIC, "How late it was injected", includes_already_down=True
    )
    overlaps = FaultColumn(
        COUNT,
        "job.losses",
        NO_METRIC,
        "Other faults that were in force in, or are charged for, one of its steps",
    )
    carried_bytes = FaultColumn(
        BYTES,
        "network.meters",
        NO_METRIC,
        "Traffic of jobs, background flows and clock probes on the target, both ways, in the "
        "second before the onset",
    )
    detected = FaultColumn(
        TEXT,
        "network.detection",
        NO_METRIC,
        "`yes`, `late` (after the repair), `missed`, or `already-down` (an end said down at the "
        "onset). Empty for the class `stress`. Also empty, with censored latencies, if the trial "
        "ended before the detector's worst case",
    )
    detect_ms = FaultColumn(
        MS,
        "network.detection",
        FABRIC,
        "From the onset until the first end says down. Of several links, the first counts",
        label="detection",
        baseline=BaselineRule("median", slack=2, position=1),
        is_detection_time=True,
    )
    agree_ms = FaultColumn(
        MS,
        "network.detection",
        FABRIC,
        "Until every live end of every link says down",
        baseline=BaselineRule("median", slack=2, position=2),
        is_detection_time=True,
    )
    converge_ms = FaultColumn(
        MS,
        "network.detection",
        FABRIC,
        "Until every node believes every link down. An end also believes its peer, so this can "
        "precede `agree_ms`",
        is_detection_time=True,
    )
    reroute_ms = FaultColumn(
        MS,
        "network.detection",
        FABRIC,
        "Until the last route has moved off its links, in the network's first response. These do "
        "not count: a discard after the detector's `grace`, a node that catches up after it was "
        "failed or cut off, and what moves once several links have been repaired together",
        if_missed=math.inf,
    )
    ghost_up_s = FaultColumn(
        LINK_SECONDS,
        "network.detection",
        FABRIC,
        "Time in which some node believed a dead link up",
        label="ghost",
        skips_impairments=True,
    )
    ghost_down_s = FaultColumn(
        LINK_SECONDS,
        "network.detection",
        FABRIC,
        "Time in which some node believed a link down after its repair",
        includes_already_down=True,
    )
    split_s = FaultColumn(
        LINK_SECONDS,
        "network.detection",
        FABRIC,
        "Time in which the verdicts of two live ends disagreed",
    )
    path_ghost_s = FaultColumn(
        SECONDS,
        "network.paths",
        FABRIC,
        "Time, while the fault was in force, in which some route led nowhere though a working "
        "path existed",
        label="no path",
    )
    miswired = FaultColumn(
        TEXT,
        "tables",
        NO_METRIC,
        "What the token reported of a swapped cable, as in `h0:rail0 hears leaf1:swp1`",
    )
    stall_ms = FaultColumn(
        MS,
        "job.losses",
        LOST_TIME,
        "The worst extra step time [blamed](../explanation/lost-time.md) on the fault, over the "
        "baseline's median, and at least 0. For a job that died, the length of the hang",
        baseline=BaselineRule("median", slack=100, position=3),
    )
    recovery_ms = FaultColumn(
        MS,
        "job.losses",
        LOST_TIME,
        "From the onset until the job's last stall ends, though it may then run slowly. After a "
        "restart, until the job passes the step that it had reached. Empty if the outcome is "
        "`unaffected` or `died`",
        baseline=BaselineRule("median", slack=100, position=4),
        if_unaffected=0,
        if_died=math.inf,
    )
    degraded_ratio = FaultColumn(
        real("ratio", decimals=4),
        "job.losses",
        JOB_IMPACT,
        "Throughput over the baseline's, from after the fault's first two steps or the restart, "
        "until the repair, the next onset or the end. It needs three whole steps",
        label="speed",
        display="{:.0%}",
        if_died=0,
        higher_is_better=True,
    )
    failback_ms = FaultColumn(
        MS,
        "job.losses",
        LOST_TIME,
        "From the repair until the job is back at full speed",
        if_died=math.inf,
        includes_already_down=True,
    )
    outage_ms = FaultColumn(
        MS,
        "network.meters",
        FABRIC,
        "With `stream`: the longest gap in a UDP stream across the target, which is the outage "
        "without any retransmission timer. Empty if no healthy path between hosts crosses the "
        "target. The stream gets the CPU before the agents, so a fast one lengthens `converge_ms` "
        "and `reroute_ms`",
    )
    queue_drops = FaultColumn(
        COUNT,
        "network.queues",
        FABRIC,
        "Frames that the queues of its links dropped while it lasted. Empty for a dead link",
    )
    ecn_marks = FaultColumn(
        COUNT, "network.queues", FABRIC, "Frames that those queues marked with ECN"
    )
    outcome = FaultColumn(
        TEXT,
        "job.losses",
        NO_METRIC,
        "`unaffected` (`lost_ms` is 0), `absorbed`, `restarted`, `died`, or `no-job` (there was "
        "none, or it was already dead)",
    )
    censored = FaultColumn(
        TEXT,
        "tables",
        NO_METRIC,
        "The columns that are only lower bounds, because the trial's end or the job's death cut "
        "them short. `lost_ms` is one while the job is still losing time. `outcome` is one if the "
        "job was stalled at the end, or the fault came in its last two steps. `timeouts`, with the "
        "job's times, is one if [line rate would have waited](../explanation/roce.md#lower-bounds) "
        "for a timeout that the lab was spared",
    )
    notice_ms = FaultColumn(
        MS,
        "job.recovery",
        LOST_TIME,
        "After a restart, the first part of `recovery_ms`: until the job is declared hung",
    )
    regroup_ms = FaultColumn(
        MS,
        "job.recovery",
        LOST_TIME,
        "The second part: until its new ranks are connected",
        if_died=math.inf,
    )
    restore_ms = FaultColumn(
        MS, "job.recovery", LOST_TIME, "The third part: until all ranks hold the state"
    )
    redo_ms = FaultColumn(
        MS,
        "job.recovery",
        LOST_TIME,
        "The last part: until the job passes the step that it had reached",
    )
    lost_steps = FaultColumn(
        COUNT, "job.recovery", LOST_TIME, "Finished steps that a restart or a remedy rolled back"
    )
    lost_ms = FaultColumn(
        MS,
        "job.losses",
        LOST_TIME,
        "All the job's time that the fault cost: slow steps, a hang, time spent dead or "
        "restarting, and work that was wrong or rolled back",
    )
    in_use = FaultColumn(
        TEXT,
        "job.losses",
        NO_METRIC,
        "`yes`, or `no` if the job [was not using](../explanation/lost-time.md#links-in-use) the "
        "fault's links or host. Empty if the fault has neither",
    )
    timeouts = FaultColumn(
        COUNT,
        "job.retries",
        JOB_IMPACT,
        "Under `roce`: how often an ACK timer ran out because of the fault, over all queue pairs",
    )
    naks = FaultColumn(
        COUNT,
        "job.retries",
        JOB_IMPACT,
        "Under `roce`: the sequence NAKs that made a queue pair resend, or fail",
    )
    line_rate_stall_ms = FaultColumn(
        MS,
        "job.line_rate",
        LOST_TIME,
        "Under `roce`, at a rate that stands for a faster one: `stall_ms` when the trial is "
        "[simulated at line rate](../explanation/simulator.md#line-rate-beside-a-lab)",
    )
    line_rate_outcome = FaultColumn(TEXT, "job.line_rate", NO_METRIC, "`outcome` at line rate")
    black_hole_ms = FaultColumn(
        MS,
        "network.routed.damage",
        FABRIC,
        "Where [FRR owns the routes](routing.md#what-is-measured): how long the worst-hit pair of "
        "hosts had a path that lost its packets, including any time with no path and after the "
        "repair",
        label="black hole",
        includes_already_down=True,
    )
    black_hole_path = FaultColumn(
        TEXT, "network.routed.damage", NO_METRIC, "That pair's longest-lived such path"
    )
    loop_ms = FaultColumn(
        MS,
        "network.routed.damage",
        FABRIC,
        "As `black_hole_ms`, for a path that went round in a loop",
        counts_failures=True,
        includes_already_down=True,
    )
    loop_path = FaultColumn(
        TEXT, "network.routed.damage", NO_METRIC, "That pair's longest-lived loop"
    )
    routes_changed = FaultColumn(
        COUNT,
        "network.routed.damage",
        FABRIC,
        "How many routes to hosts the fault changed, counting each node's prefix once",
    )
    no_path = FaultColumn(
        TEXT,
        "network.routed.damage",
        NO_METRIC,
        "The hosts that had no route to each other for at least the fault's last 250 ms, and why",
    )
