"""A simulated node: its own clock, its flap policy, and the live lab's control plane."""

from collections.abc import Callable, Collection
from functools import cached_property, partial

from testbed import journal
from testbed.detect.policy import PolicyFilter
from testbed.fabric.graph import Link, Port
from testbed.node.clock import NodeClock
from testbed.node.control_plane import ControlPlane
from testbed.node.response import RESPONSES
from testbed.node.view import Report
from testbed.sim.agenda import Agenda
from testbed.sim.flooding import Flooding
from testbed.sim.forwarding import Forwarding
from testbed.sim.recorder import Recorder
from testbed.sim.setup import Setup


class Node(ControlPlane):
    def __init__(
        self,
        name: str,
        setup: Setup,
        agenda: Agenda,
        forwarding: Forwarding,
        flooding: Flooding,
        recorder: Recorder,
    ) -> None:
        respond, tell = RESPONSES[setup.response], partial(forwarding.tell, name)
        response = respond(name, forwarding.router, forwarding.fibs[name], tell)
        wiring = response, recorder.write, agenda.clock, setup.detector.grace_ns
        super().__init__(name, forwarding.fabric, *wiring)
        self.software = self.kernel = True
        """What is running."""
        self._setup, self._agenda, self._recorder = setup, agenda, recorder
        self._forwarding, self._flooding = forwarding, flooding
        self._waiting: list[Callable[[], object]] = []
        self._release_ns: int | None
        """When, by its own clock, the node is next woken to release a held link."""
        self._new_policy()

    @cached_property
    def clock(self) -> NodeClock:
        setup = self._setup
        if (most_ppb := setup.detector.drift_ppb) is None:
            most_ppb = setup.hardware.drift
        return NodeClock.drawn(setup.seed, self.name, most_ppb)

    def when_running(self, action: Callable[[], None]) -> None:
        """Do something in the node's software: now, or else as soon as that resumes."""
        if self.software:
            action()
        else:
            self._waiting.append(action)

    def set_power(
        self, *, software: bool, kernel: bool, afresh: bool, dark: Collection[Port]
    ) -> None:
        """`dark` has the ports that lack carrier as the node starts afresh."""
        self.software, self.kernel = software, kernel
        if afresh:
            self._waiting.clear()
            self._new_policy()
            detector = self._setup.detector
            lit = {port for port in self._ports if not (detector.heeds_carrier and port in dark)}
            self.restart(lit if detector.starts_up else ())
        if software:
            waiting, self._waiting = self._waiting, []
            for action in waiting:
                action()
            self._settle()
            self._flooding.retry(port.link for port in self._ports)

    def on_first_handshake(self, port: Port) -> None:
        """Every link starts out believed up, so only the policy has to know."""
        if self._policy:
            self._policy.passes(port.id, True, 0)

    def on_detector(self, port: Port, up: bool, t_ns: int) -> None:
        self.when_running(partial(self._take_verdict, port, up, t_ns))

    def on_report(self, report: Report) -> bool:
        if not self.view.is_newer(report):
            return False
        if self.software:
            self.learn(report, received_on=None)
        else:
            self._waiting.append(partial(self.on_report, report))
        return True

    def respond(self) -> None:
        if self.must_respond:
            awaited_ns = self.grace_ends_ns
            super().respond()
            if self.grace_ends_ns is not None and self.grace_ends_ns != awaited_ns:
                self._agenda.at(self.grace_ends_ns, partial(self.when_running, self._on_grace_end))

    def _on_grace_end(self) -> None:
        self.end_grace(self._agenda.now_ns)
        self.respond()

    def _take_verdict(self, port: Port, up: bool, t_ns: int) -> None:
        if not self._policy or self._policy.passes(port.id, up, self.clock.reading(t_ns)):
            self.on_verdict(port, up, t_ns)
            self._settle()
        self._await_release()

    def _await_release(self) -> None:
        if self._policy and (due_ns := self._policy.due_ns) not in (None, self._release_ns):
            self._release_ns = due_ns
            release = partial(self.when_running, self._release)
            self._agenda.at(self.clock.time_of(due_ns or 0), release)

    def _release(self) -> None:
        now_ns, self._release_ns = self.clock.reading(self._agenda.now_ns), None
        released = self._policy.release(now_ns) if self._policy else []
        for port in self._ports:
            if port.id in released:
                self.on_verdict(port, True)
        self._settle()
        self._await_release()

    def _new_policy(self) -> None:
        make_policy = self._setup.detector.policy
        self._policy = PolicyFilter(make_policy) if make_policy else None
        self._release_ns = None

    def _settle(self) -> None:
        self.respond()
        self._flooding.send()

    def _flood(self, report: Report, received_on: Port | None) -> None:
        self._flooding.announce(self.name, report)

    def _resend(self, port: Port) -> None:
        self._flooding.resend(port)

    def _record_view(self, link: Link, state: journal.State) -> None:
        self._recorder.news("view", self._agenda.now_ns, self.name, link.name, state)

    def _record_route(self, link: Link, state: journal.State) -> None:
        self._recorder.news("route", self._forwarding.lands_ns, self.name, link.name, state)
