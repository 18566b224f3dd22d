"""The jobs' data, as flows. It never acts on the network, so it is run only when that changes.

- `flows`: each queue pair's path, and what the wires do to it
- `go_back_n`: what random loss costs a flow
- `sharing`: the rate that each lane gets of its links
- `lane`: one rail of one job, which moves at the pace of its slowest flow, and its stalls
- `job`: a job's steps over its lanes
- `group`: jobs that share links, which run together and skip their repeating steps
"""

from collections.abc import Iterable

from testbed import journal
from testbed.fabric.graph import Link
from testbed.sim.agenda import Agenda, Budget
from testbed.sim.forwarding import Forwarding, Landing
from testbed.sim.recorder import Recorder
from testbed.sim.setup import Setup
from testbed.sim.traffic.flows import Flows
from testbed.sim.traffic.group import Group
from testbed.sim.traffic.job import Job
from testbed.sim.traffic.sharing import Sharing
from testbed.sim.wires import Wires
from testbed.spec import limits


class Traffic:
    """Call `catch_up` before any change to the wires or the routes, and an `on_` method after."""

    def __init__(
        self, setup: Setup, agenda: Agenda, wires: Wires, forwarding: Forwarding, recorder: Recorder
    ) -> None:
        self._setup, self._agenda, self._recorder = setup, agenda, recorder
        self._sharing = Sharing(wires)
        self._flows = Flows(setup, wires, forwarding, self._sharing)
        self._jobs = [
            Job(job, setup, self._flows, wires, forwarding.router, recorder) for job in setup.jobs
        ]
        self._flows.place([stage for job in self._jobs for stage in job.stages])
        complaint = (
            f"the jobs ran past the limit of {limits.SIMULATED_STEPS:,} steps that cannot be "
            "skipped; raise workload.size, or shorten the trial"
        )
        self._budget = Budget(limits.SIMULATED_STEPS, complaint)
        self._now_ns = agenda.now_ns
        self._regroup()

    def uses(self, link: Link) -> bool:
        return self._flows.uses(link)

    def catch_up(self) -> None:
        if self._now_ns < self._agenda.now_ns:
            self._now_ns = self._agenda.now_ns
            for group in self._groups:
                group.run_until(self._now_ns)

    def on_wires(self, links: Iterable[Link]) -> None:
        self._report_naks()
        self._flows.reassess(links)
        self._regroup()

    def on_landing(self, landing: Landing) -> None:
        self._report_naks()
        self._flows.reroute(landing.avoided)
        self._regroup()
        for job in self._jobs:
            job.on_told(landing.told, self._now_ns)
        for group in self._groups:
            group.settle()

    def count(self, links: Iterable[Link]) -> None:
        self.catch_up()
        sent = {link.name: self._flows.sent_bytes(link) for link in links}
        self._recorder.write(journal.Traffic(self._now_ns, sent))

    def stop(self) -> None:
        self.catch_up()
        self._report_naks()
        for job in self._jobs:
            job.stop(self._now_ns + 1)  # so the step in progress is cut short by the trial's end

    def _report_naks(self) -> None:
        for job in self._jobs:
            job.report_naks(self._now_ns - 1)

    def _regroup(self) -> None:
        """Jobs that share no port cannot affect each other, so each set is run by itself."""
        members = {job.name: [job] for job in self._jobs}
        for names in self._sharing.jobs_together() if len(members) > 1 else ():
            joined = [job for job in self._jobs if any(job in members[name] for name in names)]
            members |= {job.name: joined for job in joined}
        distinct = {jobs[0].name: jobs for jobs in members.values()}.values()
        self._groups = [
            Group(jobs, self._sharing, self._now_ns, self._budget, skips=self._setup.skips)
            for jobs in distinct
        ]
