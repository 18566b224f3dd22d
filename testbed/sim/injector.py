"""Plays a schedule on the wires. It tells a node that it has stopped, and tells nobody else."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

from testbed.fabric.graph import Link, Port
from testbed.faults import actions, fec
from testbed.faults.fault import CutLinks, Fault
from testbed.faults.quality import Quality, compose
from testbed.sim.agenda import Agenda
from testbed.sim.flooding import Flooding
from testbed.sim.nodes import Node
from testbed.sim.recorder import Recorder
from testbed.sim.sessions import Sessions
from testbed.sim.setup import Setup
from testbed.sim.traffic import Traffic
from testbed.sim.wires import FrameLoss, Wires, either
from testbed.spec.limits import FLOW_CLASSES

_SECOND_NS = 10**9


def is_simulated(fault: Fault) -> bool:
    match fault.action:
        case CutLinks() | actions.Pause():
            return True
        case actions.DropFlows(classes=classes):
            return classes == FLOW_CLASSES
        case actions.Impair(levels=levels):
            others = (q.duplicate or q.delay_ns or q.jitter_ns or q.held for _, q in levels)
            return not any(others)
    return False


class Injector:
    def __init__(
        self,
        setup: Setup,
        agenda: Agenda,
        wires: Wires,
        nodes: Mapping[str, Node],
        sessions: Sessions,
        flooding: Flooding,
        traffic: Traffic,
        recorder: Recorder,
    ) -> None:
        self._setup, self._fabric, self._agenda, self._wires = setup, setup.fabric, agenda, wires
        self._nodes, self._sessions, self._flooding = nodes, sessions, flooding
        self._traffic, self._recorder = traffic, recorder
        # Each of these has, by port or node, what each fault in force does to it.
        self._cuts: dict[Port, dict[int, None]] = defaultdict(dict)
        self._dark: dict[Port, dict[int, None]] = defaultdict(dict)
        self._black_holes: dict[Port, dict[int, None]] = defaultdict(dict)
        self._qualities: dict[Port, dict[int, Quality]] = defaultdict(dict)
        self._stops_kernel: dict[str, dict[int, bool]] = defaultdict(dict)
        self._dark_since_ns: dict[Port, int] = {}
        self._carrier: dict[Port, bool] = {}
        self._rebooted: set[str] = set()

    def play(self, faults: Iterable[Fault], stall_limit_ns: int) -> None:
        """Put the faults on the agenda, with the counts of traffic that the analysis needs."""
        at, count, setup = self._agenda.at, self._traffic.count, self._setup
        for t_ns in (-setup.warmup_ns // 5, setup.duration_ns):
            at(t_ns, partial(count, self._fabric.links))
        for fault in faults:
            links = [port.link for port in fault.ports(self._fabric)]
            for t_ns in (fault.at_ns - _SECOND_NS, fault.at_ns) if links else ():
                at(t_ns, partial(count, links))
            at(fault.at_ns, partial(self._change, fault, True, stall_limit_ns))
            levels = fault.action.levels if isinstance(fault.action, actions.Impair) else ()
            for after_ns, quality in levels[1:]:
                at(fault.at_ns + after_ns, partial(self._next_level, fault, quality))
            if fault.duration_ns is not None:
                at(
                    fault.at_ns + fault.duration_ns,
                    partial(self._change, fault, False, stall_limit_ns),
                )

    def _change(self, fault: Fault, starts: bool, stall_limit_ns: int) -> None:
        links = [port.link for port in fault.ports(self._fabric)]
        stopped = fault.nodes if isinstance(fault.action, CutLinks | actions.Pause) else []
        around = [port.link for node in stopped for port in self._fabric.ports[node]]
        touched = self._catch_up([*links, *around])
        now_ns = self._agenda.now_ns
        self._recorder.write(
            fault.event(now_ns, "start" if starts else "end", links, stall_limit_ns)
        )
        match fault.action:
            case CutLinks():
                _mark(self._cuts, self._cut_ports(fault), fault, starts)
                _mark(self._dark, fault.ports_without_signal(self._fabric), fault, starts)
            case actions.DropFlows():
                _mark(self._black_holes, actions.senders(fault, self._fabric), fault, starts)
            case actions.Impair(levels=[first, *_]):
                self._impair(fault, first.quality if starts else None)
        self._update_wires(touched)
        for node in stopped:
            self._set_power(node, fault, starts)
        self._carry_on(touched)

    def _next_level(self, fault: Fault, quality: Quality) -> None:
        touched = self._catch_up(port.link for port in fault.ports(self._fabric))
        self._impair(fault, quality)
        self._update_wires(touched)
        self._carry_on(touched)

    def _catch_up(self, links: Iterable[Link]) -> list[Link]:
        self._traffic.catch_up()
        self._sessions.catch_up(touched := list(dict.fromkeys(links)))
        return touched

    def _carry_on(self, links: list[Link]) -> None:
        for link in links:
            self._sessions[link].on_change()
        self._flooding.retry(links)
        self._traffic.on_wires(links)

    def _cut_ports(self, fault: Fault) -> list[Port]:
        named = fault.ports(self._fabric)
        return named if fault.mode == "one-way" else [*named, *map(self._fabric.peer, named)]

    def _impair(self, fault: Fault, quality: Quality | None) -> None:
        senders = actions.senders(fault, self._fabric)
        if isinstance(fault.action, actions.Fatal):
            _mark(self._cuts, senders, fault, quality is not None)
            return
        for port in senders:
            if quality:
                self._qualities[port][fault.id] = quality
            else:
                del self._qualities[port][fault.id]

    def _update_wires(self, links: list[Link]) -> None:
        wires = self._wires
        for port in (port for link in links for port in self._fabric.ends(link)):
            (wires.cut.add if self._cuts[port] else wires.cut.discard)(port)
            (wires.black_holes.add if self._black_holes[port] else wires.black_holes.discard)(port)
            quality = compose(list(self._qualities[port].values()))
            wires.rate_bps.pop(port, None)
            wires.loss.pop(port, None)
            if quality.rate_bps:
                wires.rate_bps[port] = quality.rate_bps
            if quality.loss or quality.codeword_loss or quality.bursts.begin:
                wires.loss[port] = _frame_loss(quality)
            self._follow_signal(port)

    def _follow_signal(self, port: Port) -> None:
        """A port keeps its carrier until it has been without a signal for its debounce time."""
        if not self._dark[port]:
            self._dark_since_ns.pop(port, None)
            self._set_carrier(port, True)
        elif port not in self._dark_since_ns:
            self._dark_since_ns[port] = since_ns = self._agenda.now_ns
            debounce_ns = self._fabric.physical.debounce_ns.get(port, 0)
            self._agenda.after(debounce_ns, partial(self._debounced, port, since_ns))

    def _debounced(self, port: Port, since_ns: int) -> None:
        if self._dark_since_ns.get(port) == since_ns:
            self._set_carrier(port, False)

    def _set_carrier(self, port: Port, present: bool) -> None:
        if self._carrier.get(port, True) != present:
            self._carrier[port] = present
            self._agenda.after(self._setup.hardware.carrier, partial(self._notice, port, present))

    def _notice(self, port: Port, present: bool) -> None:
        if self._setup.detector.heeds_carrier:
            tell = partial(self._sessions[port.link].on_carrier, port.side, present)
            self._nodes[port.node].when_running(tell)

    def _set_power(self, node: str, fault: Fault, starts: bool) -> None:
        faults, action = self._stops_kernel[node], fault.action
        if starts:
            faults[fault.id] = not isinstance(action, actions.Pause) or action.kernel_too
        else:
            del faults[fault.id]
            self._rebooted.update([node] * isinstance(action, actions.Restart))
        (self._wires.stopped.add if faults else self._wires.stopped.discard)(node)
        if afresh := not faults and node in self._rebooted:
            self._rebooted.remove(node)
        ports = self._fabric.ports[node] if afresh else []
        for port in ports:
            self._sessions[port.link].restart(port.side)
        kernel = not any(faults.values())
        dark = [port for port in ports if self._dark[port] and not self._carrier.get(port, True)]
        self._nodes[node].set_power(software=not faults, kernel=kernel, afresh=afresh, dark=dark)
        for port in dark:
            self._notice(port, False)


def _mark(
    table: dict[Port, dict[int, None]], ports: Iterable[Port], fault: Fault, in_force: bool
) -> None:
    for port in ports:
        if in_force:
            table[port][fault.id] = None
        else:
            table[port].pop(fault.id, None)


def _frame_loss(quality: Quality) -> FrameLoss:
    @lru_cache
    def chance(size: int) -> float:
        return either(quality.loss, fec.frame_loss(quality.codeword_loss, size))

    bursts = quality.bursts
    return FrameLoss(chance, bursts.share, 1 - bursts.begin - bursts.end, bursts.density)
