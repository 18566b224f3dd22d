"""A simulated job: its steps, each striped over its lanes, and what its hosts do about a retry."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable
from functools import lru_cache, partial
from random import Random

from testbed import journal
from testbed.fabric.routes import Dead, Router
from testbed.jobs import algorithms
from testbed.jobs.failover import paired_rail, path_changed
from testbed.jobs.rail_choice import usable_rails
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.steering import PROBE_SHARE, UNFINISHED, Steering
from testbed.jobs.watchdog import Death, hung, retry_exceeded
from testbed.sim.agenda import NEVER_NS
from testbed.sim.recorder import Recorder
from testbed.sim.setup import Setup
from testbed.sim.traffic.flows import Flows
from testbed.sim.traffic.lane import Lane, Transfer
from testbed.sim.traffic.stage import Flow, Stage
from testbed.sim.wires import Wires
from testbed.spec import limits
from testbed.spec.collectives import COLLECTIVES
from testbed.transport.roce.timer import AckTimer, Retry

_HEALTHY: Dead = frozenset()
# A host that is told allows the other nodes this long, and this many hops and changes, to converge.
_SETTLES_NS, _SETTLES_HOPS, _SETTLES_CHANGES = 100_000_000, 8, 2


class Job:
    def __init__(
        self,
        settings: JobSettings,
        setup: Setup,
        flows: Flows,
        wires: Wires,
        router: Router,
        recorder: Recorder,
    ) -> None:
        world = World(settings, setup.fabric)
        self.name, self.is_alive = settings.name, True
        self.steps = 0
        self.irregularities = 0
        """How many retries and changes of shares it has had. No stretch with one is repeated."""
        self._settings, self._setup, self._roce, self._rails = (
            settings,
            setup,
            world.roce,
            world.rails,
        )
        self._flows, self._wires, self._router, self._recorder = flows, wires, router, recorder
        self._hosts = frozenset(settings.hosts)
        mtu = self._roce.queue_pair.mtu
        self.lanes = [Lane(self._stages(rail), mtu, flows, self) for rail in range(self._rails)]
        self.stages = [stage for lane in self.lanes for stage in lane.stages]
        self._failed: set[tuple[int, int, int]] = set()
        """The rank, distance and rail of each connection whose retries were spent."""

        self._steering = Steering(self._rails) if settings.steered and self._rails > 1 else None
        self._usable = lru_cache(maxsize=64)(partial(usable_rails, router, settings.pattern))
        self._view_of: dict[str, Dead] = {}
        self._views = Counter({_HEALTHY: len(settings.hosts)})
        self._told: dict[str, deque[tuple[int, Dead, Dead]]] = defaultdict(deque)
        hardware = setup.hardware
        self._settles_ns = (
            _SETTLES_NS + _SETTLES_HOPS * hardware.flooding + _SETTLES_CHANGES * hardware.route
        )
        self._times = [0.0] * self._rails
        self._was_told = False
        self._votes: tuple[list[bool], list[float]] = [], []
        self._latest: dict[int, Transfer] = {}
        self._awaited: list[Transfer] | None = None

        # Each seed meets its faults at another point of a step.
        lead_ns = setup.warmup_ns * Random(f"{setup.seed}/start/{self.name}").random() / 10
        self._began_ns = self._posted_ns = -setup.warmup_ns - int(lead_ns)
        recorder.write(journal.Job(self._began_ns, self.name, "start"))

    @property
    def is_parked(self) -> bool:
        """Whether nothing of it will move until a timer fires or the network changes."""
        computes = self._awaited is None and not self._is_paused
        return not self.is_alive or not (computes or any(lane.is_moving for lane in self.lanes))

    @property
    def timers_due_ns(self) -> int:
        return min(lane.timers_due_ns for lane in self.lanes) if self.is_alive else NEVER_NS

    @property
    def due_ns(self) -> int:
        if not self.is_alive:
            return NEVER_NS
        due_ns = min(self._began_ns + self._settings.step_limit_ns + 1, self.timers_due_ns)
        if self._awaited is None and not self._is_paused:
            due_ns = min(due_ns, self._began_ns + self._settings.compute_ns)
        return min(due_ns, *(lane.due_ns for lane in self.lanes))

    def state(self, now_ns: int) -> Hashable:
        """All that its future depends on, with times counted from now."""
        lanes = tuple(lane.state(now_ns) for lane in self.lanes)
        waiting = None if self._awaited is None else self._posted_ns - now_ns
        lost, times = self._votes
        votes = *lost, *times, *self._times, self._was_told
        steering = (self._steering.state, votes) if self._steering else None
        return self._began_ns - now_ns, waiting, lanes, steering

    def repeat(self, steps: int, takes_ns: int) -> None:
        """Skip this many steps, which are each as long as the last."""
        self._recorder.steps(self.name, self.steps, self._began_ns, takes_ns // steps, steps)
        self.steps += steps
        self._began_ns += takes_ns
        self._posted_ns += takes_ns
        for lane in self.lanes:
            lane.shift(takes_ns)
        for transfer in self._latest.values():
            transfer.done_ns = None if transfer.done_ns is None else transfer.done_ns + takes_ns

    def has_equal_steps(self, count: int) -> bool:
        return self._recorder.equal_steps(self.name) >= count

    def on_time(self, now_ns: int) -> None:
        for lane in self.lanes:
            if self.is_alive:
                lane.on_time(now_ns)
        if now_ns > self._began_ns + self._settings.step_limit_ns:
            self._die(hung(self._settings), now_ns)
        if not self.is_alive or self._is_paused:
            return
        if self._awaited is not None and all(it.done_ns is not None for it in self._awaited):
            self._end_step(now_ns)
        if self._awaited is None and now_ns >= self._began_ns + self._settings.compute_ns:
            self._post(now_ns)

    def on_told(self, told: Iterable[tuple[str, Dead]], now_ns: int) -> None:
        """These hosts have new views. Each resends at once where a path has changed."""
        held_before: dict[str, Dead] = {}
        for host, dead in told:
            old = self._view_of.get(host, _HEALTHY)
            if host in self._hosts and dead != old:
                self._view_of[host], self._was_told = dead, True
                self._views[old] -= 1
                self._views[dead] += 1
                history = self._told[host]
                history.append((now_ns, old, dead))
                held_before.setdefault(host, old)
                while history[0][0] + self._settles_ns < now_ns:
                    history.popleft()
        self._views = +self._views
        for lane in self.lanes if self.is_alive else ():
            for flow, stall in list(lane.stalls.items()):
                before = held_before.get(flow.sender)
                if before is not None and self._has_moved(flow, before, self._view_of[flow.sender]):
                    retry = stall.timer.on_path_change(now_ns, now_ns + self._settles_ns)
                    if retry:
                        lane.retry(flow, retry, now_ns)

    def new_timer(self, flow: Flow, now_ns: int) -> AckTimer:
        pair = self._roce.queue_pair
        timer = AckTimer(pair.retries, pair.short_timeout_ns, adaptive=pair.adaptive)
        for told_ns, old, new in self._told.get(flow.sender, ()):
            if now_ns < told_ns + self._settles_ns and self._has_moved(flow, old, new):
                timer.on_path_change(told_ns, told_ns + self._settles_ns)
        timer.start(now_ns)
        self.irregularities += 1
        return timer

    def on_retry(self, flow: Flow, retry: Retry, now_ns: int) -> None:
        if not self.is_alive:
            return
        self.irregularities += 1
        rail, moved_to = flow.rail, self._backup_of(flow) if retry.exceeded else None
        self._record_retry(flow, retry, now_ns, moved_to)
        if moved_to is not None:
            self._move(flow, moved_to)
        elif retry.exceeded:
            self._die(retry_exceeded(flow.sender, flow.receiver, rail), now_ns)

    def report_naks(self, now_ns: int) -> None:
        for flow in (flow for stage in self.stages for flow in stage.lossy if self.is_alive):
            self._flows.count(flow)
            if count := int(flow.naks):
                flow.naks -= count
                self._record_retry(flow, Retry("nak"), now_ns, count=count)

    def stop(self, now_ns: int) -> None:
        if self.is_alive:
            self._recorder.write(journal.Job(now_ns, self.name, "end"))

    @property
    def _is_paused(self) -> bool:
        """A stopped host's NICs carry on, but its rank can neither end a step nor begin one."""
        return not self._wires.stopped.isdisjoint(self._hosts)

    def _stages(self, rail: int) -> list[Stage]:
        settings, roce, hosts = self._settings, self._roce, self._settings.hosts
        window_bytes = roce.queue_pair.window * roce.queue_pair.mtu
        if self._setup.fabric.host_rate_bps >= limits.REAL_BPS:
            window_bytes = max(window_bytes, self._setup.hardware.window // roce.qps)
        distances = algorithms.distances(settings.collective, len(hosts))
        each = COLLECTIVES[settings.collective].passes * (len(hosts) - 1) // len(distances)
        stages = [
            Stage(settings, rail, distance, range(n * each, (n + 1) * each), window_bytes)
            for n, distance in enumerate(distances)
        ]
        for stage in stages:
            stage.flows = [
                Flow(stage, rank, index, host, hosts[(rank + stage.distance) % len(hosts)], rail)
                for rank, host in enumerate(hosts)
                for index in range(roce.qps)
            ]
        return stages

    def _post(self, now_ns: int) -> None:
        shares, probes = [1.0] * self._rails, []
        if steering := self._steering:
            shares, probes = steering.shares, steering.probes
            if self._was_told:  # a time that was measured across the change says nothing
                self._times = [it if it == UNFINISHED else 0 for it in self._times]
            usable = [self._usable(dead, self._rails) for dead in self._views]
            lost = [any(rail not in rails for rails in usable) for rail in range(self._rails)]
            self._votes, self._was_told = (lost, self._times), False
        settings = self._settings
        full_row = settings.size_bytes / len(settings.hosts) / self._roce.qps / sum(shares)
        self._latest |= {rail: self.lanes[rail].post(PROBE_SHARE * full_row) for rail in probes}
        posted = {
            rail: self.lanes[rail].post(share * full_row)
            for rail, share in enumerate(shares)
            if share
        }
        self._latest |= posted
        self._awaited, self._posted_ns = list(posted.values()), now_ns

    def _end_step(self, now_ns: int) -> None:
        self._recorder.steps(self.name, self.steps, self._began_ns, now_ns - self._began_ns)
        self.steps, self._began_ns, self._awaited = self.steps + 1, now_ns, None
        if steering := self._steering:
            self._times = [0.0] * self._rails
            for rail, transfer in self._latest.items():
                done_ns = transfer.done_ns
                self._times[rail] = (
                    UNFINISHED if done_ns is None else max(0, done_ns - self._posted_ns)
                )
            shares, (lost, times) = steering.shares, self._votes
            steering.on_votes(lost, [times])
            if steering.shares != shares:
                self.irregularities += 1
                self._recorder.write(journal.Shares(now_ns, self.name, steering.shares))

    def _has_moved(self, flow: Flow, old: Dead, new: Dead) -> bool:
        return path_changed(self._router, (flow.sender, flow.receiver), flow.rail, old, new)

    def _backup_of(self, flow: Flow) -> int | None:
        """The rail to which a connection whose retries are spent can move."""
        backup = paired_rail(flow.rail, self._rails) if self._roce.moves_after_error else None
        return None if (flow.rank, flow.stage.distance, backup) in self._failed else backup

    def _move(self, failed: Flow, backup: int) -> None:
        """Move all that a connection carried, which may include another lane's data."""
        rank, distance, rail, qps = failed.rank, failed.stage.distance, failed.rail, self._roce.qps
        self._failed.add((rank, distance, rail))
        for lane in self.lanes:
            for flow in lane.stages[distance - 1].flows[rank * qps : (rank + 1) * qps]:
                if flow.rail == rail:
                    lane.drop(flow)
                    self._flows.move(flow, backup)

    def _die(self, death: Death, now_ns: int) -> None:
        if self.is_alive:
            self.report_naks(now_ns)
            self.is_alive = False
            self._recorder.write(journal.Job(now_ns, self.name, "died", *death))

    def _record_retry(
        self, flow: Flow, retry: Retry, now_ns: int, moved_to: int | None = None, count: int = 1
    ) -> None:
        fabric, hosts = self._setup.fabric, (flow.sender, flow.receiver)
        nics = (fabric.nic_ports(host, flow.rail) for host in hosts if not fabric.is_mesh)
        links = [port.link.name for ports in nics for port in ports]
        number = self._roce.first_slot + (flow.stage.distance - 1) * self._roce.qps + flow.index
        who = self.name, *hosts, flow.rail, number
        self._recorder.write(
            journal.Retry(now_ns, *who, retry.cause, links, retry.exceeded, moved_to, count)
        )
