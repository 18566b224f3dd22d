"""Runs jobs that share links, from one event to the next, and skips the steps that only repeat.

If all the jobs are in exactly the state that they were in at the end of an earlier step, what came
between will come again, until a timer, a random loss or a change in the network breaks the cycle.
"""

from collections.abc import Hashable
from typing import NamedTuple

from testbed.sim.agenda import Budget
from testbed.sim.traffic.job import Job
from testbed.sim.traffic.sharing import Sharing
from testbed.sim.traffic.stage import Stage

_LONGEST_CYCLE = 256  # in steps


class _Moment(NamedTuple):
    t_ns: int
    steps: dict[Job, int]
    sent: dict[Stage, tuple[int, int, int]]
    """Each stage's transfers, bytes and packets."""


class Group:
    def __init__(
        self, jobs: list[Job], sharing: Sharing, now_ns: int, budget: Budget, *, skips: bool
    ) -> None:
        self._jobs, self._sharing, self._budget, self._skips = jobs, sharing, budget, skips
        self._now_ns = now_ns
        self._seen: dict[Hashable, _Moment] = {}
        self._on_time()

    def run_until(self, end_ns: int) -> None:
        jobs = self._jobs
        while self._now_ns < end_ns:
            t_ns = min(end_ns, *(job.due_ns for job in jobs))
            for job in jobs:
                for lane in job.lanes if job.is_alive else ():
                    lane.move(self._now_ns, t_ns)
            self._now_ns = t_ns
            if self._on_time() and self._skips:
                self._skip(end_ns)

    def settle(self) -> None:
        now_ns = self._now_ns
        for job in self._jobs:
            for lane in job.lanes if job.is_alive else ():
                lane.settle(now_ns)
        lanes = [lane for job in self._jobs if job.is_alive for lane in job.lanes]
        rates = self._sharing.rates({lane.stage: lane.demand for lane in lanes if lane.is_moving})
        for lane in lanes:
            lane.set_rate(rates.get(lane.stage, 0), now_ns)

    def _on_time(self) -> bool:
        """Returns whether a step has ended."""
        steps = sum(job.steps for job in self._jobs)
        for job in self._jobs:
            job.on_time(self._now_ns)
        self.settle()
        if ended := steps < sum(job.steps for job in self._jobs):
            self._budget.spend()
        return ended

    def _skip(self, end_ns: int) -> None:
        now_ns, running = self._now_ns, [job for job in self._jobs if not job.is_parked]
        if any(lane.stalls and lane.is_moving for job in running for lane in job.lanes):
            return
        state = tuple(
            (job.irregularities, job.state(now_ns) if job in running else job.steps)
            for job in self._jobs
        )
        stages = (stage for job in running for stage in job.stages)
        now = _Moment(
            now_ns,
            {job: job.steps for job in running},
            {stage: (stage.transfers, *stage.done) for stage in stages},
        )
        if len(self._seen) >= _LONGEST_CYCLE:
            self._seen.clear()
        before, self._seen[state] = self._seen.get(state), now
        if before and (cycles := self._whole_cycles(before, now, end_ns)) > 0:
            takes_ns = cycles * (now_ns - before.t_ns)
            for job in running:
                job.repeat(cycles * (job.steps - before.steps[job]), takes_ns)
            for stage, old in before.sent.items():
                stage.transfers, sent_bytes, packets = (
                    b + cycles * (b - a) for a, b in zip(old, now.sent[stage], strict=True)
                )
                stage.done = sent_bytes, packets
            self._now_ns += takes_ns
            self._seen.clear()

    def _whole_cycles(self, before: _Moment, now: _Moment, end_ns: int) -> int:
        """How often the cycle is sure to repeat. The journal can join only steps of one length."""
        counts = {job: steps - before.steps[job] for job, steps in now.steps.items()}
        if not counts or not all(n and job.has_equal_steps(n) for job, n in counts.items()):
            return 0
        for job in self._jobs:
            end_ns = min(end_ns, (job.timers_due_ns if job in counts else job.due_ns) - 1)
        cycles = (end_ns - now.t_ns) // (now.t_ns - before.t_ns)
        for stage, (transfers, _, packets) in now.sent.items():
            old_transfers, _, old_packets = before.sent[stage]
            for flow in stage.lossy if transfers > old_transfers else ():
                until_wait = (flow.waits_at - packets) // (packets - old_packets)
                until_tail = (flow.tail_lost_in - transfers) // (transfers - old_transfers)
                cycles = min(cycles, until_wait - 1, until_tail - 1)
        return cycles
