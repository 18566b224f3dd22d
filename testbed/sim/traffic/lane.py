"""One rail of one job. Its flows move together, and wait for any of them that has stalled.

Progress is a *position*, in phases of the collective. While a stall holds the lane, the ranks that
do not yet depend on it run on as far as they can, and `front` is how far they have got. That
decides which other queue pairs have data to lose, and whether a packet follows a gap to draw a NAK.
"""

import math
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

from testbed.sim.agenda import NEVER_NS
from testbed.sim.traffic.flows import Flows
from testbed.sim.traffic.run_ahead import RunAhead
from testbed.sim.traffic.stage import OVERHEAD_BYTES, Flow, Stage
from testbed.transport.roce.timer import AckTimer, Retry

_SLACK_NS = 1e-3  # so that rounding does not add a nanosecond to a time that is whole


@dataclass(eq=False, slots=True)
class Transfer:
    row_bytes: float
    """What each queue pair sends in one phase."""
    done_ns: int | None = None


@dataclass(eq=False, slots=True)
class Stall:
    """A queue pair whose data goes unacknowledged."""

    timer: AckTimer
    window_end: float
    """The position at which its window is full."""
    gap: float | None
    """The position of its first lost packet. None if only its ACKs are lost."""
    sent_to: float
    may_draw_nak: bool = True


class Sender(Protocol):
    def new_timer(self, flow: Flow, now_ns: int) -> AckTimer: ...

    def on_retry(self, flow: Flow, retry: Retry, now_ns: int) -> None: ...


class Lane:
    def __init__(self, stages: list[Stage], mtu: int, flows: Flows, sender: Sender) -> None:
        self.stages = stages
        self.stalls: dict[Flow, Stall] = {}
        self.due_ns = NEVER_NS
        """When it next reaches a position at which something happens."""
        self._mtu, self._flows, self._sender = mtu, flows, sender
        self._end, self._ranks = stages[-1].phases.stop, len(stages[0].job.hosts)
        self._transfers: deque[Transfer] = deque()
        self._position = self._front = self._target = 0.0
        self._hold: float = self._end
        self._run_ahead: RunAhead | None = None
        self._speed = self._last_speed = 0.0
        self._anchor = 0, 0.0
        """A time, and the front at that time, from which it has moved at its present speed."""

    @property
    def stage(self) -> Stage:
        return self._stage_in(int(self._front))

    @property
    def is_moving(self) -> bool:
        return bool(self._transfers) and self._front < self._end

    @property
    def demand(self) -> float:
        """The most that a connection could send: a row for each crossing, and a window for two."""
        stage = self.stage
        queue_pairs = len(stage.flows) / self._ranks
        return queue_pairs * min(stage.row[0], stage.window_bytes / 2) / max(1, stage.latency_ns)

    @property
    def timers_due_ns(self) -> int:
        return min((stall.timer.due_ns or 0 for stall in self.stalls.values()), default=NEVER_NS)

    def state(self, now_ns: int) -> Hashable:
        """All that its future depends on, with times counted from now. Stalls are not included."""
        rows = tuple(transfer.row_bytes for transfer in self._transfers)
        motion = (self._anchor[0] - now_ns, self._anchor[1], self._speed) if self._speed else None
        return rows, self._position, self._front, motion

    def shift(self, by_ns: int) -> None:
        self._anchor = self._anchor[0] + by_ns, self._anchor[1]
        self.due_ns += by_ns * (self.due_ns != NEVER_NS)

    def post(self, row_bytes: float) -> Transfer:
        self._transfers.append(transfer := Transfer(row_bytes))
        if len(self._transfers) == 1:
            self._begin()
        return transfer

    def drop(self, flow: Flow) -> None:
        """End a flow's stall, if it has one."""
        if self.stalls.pop(flow, None):
            self._on_stalls_changed()

    def retry(self, flow: Flow, retry: Retry, now_ns: int) -> None:
        """A queue pair goes back to its oldest packet. A NAK for that one is then ignored."""
        stall = self.stalls[flow]
        stall.may_draw_nak = False
        self._sender.on_retry(flow, retry, now_ns)
        if retry.exceeded or not flow.delivers:
            return
        if not flow.is_whole:
            stall.gap = None
            self._on_stalls_changed()
        elif not (flow.loss and self._flows.stream.random() < flow.loss.failed_retry):
            self.drop(flow)

    def settle(self, now_ns: int) -> None:
        """Begin and end the stalls that the flows' paths now call for."""
        if not self._transfers:
            return
        for _ in range(len(self.stalls) + 1):  # one that ends may let another send again
            if not self._mend(now_ns):
                break
        if self.is_moving:
            for flow in list(self.stage.broken):
                self._lose(flow, now_ns)
            for flow in list(self.stage.lossy):
                self._lose_at_random(flow, now_ns)

    def set_rate(self, rate: float, now_ns: int) -> None:
        """`rate` is each connection's, in bytes a nanosecond, or 0 if the lane is not moving."""
        stage = self.stage
        speed = rate * self._ranks / len(stage.flows) / stage.row[0]
        if speed != self._speed:
            self._speed, self._anchor = speed, (now_ns, self._front)
        if not speed:
            self.due_ns = NEVER_NS
            return
        self._last_speed, self._target = speed, stage.phases.stop
        if self._front < self._hold:
            self._target = min([self._target, self._hold, *map(self._next_wait, stage.lossy)])
        since_ns, front = self._anchor
        self.due_ns = since_ns + max(1, math.ceil((self._target - front) / speed - _SLACK_NS))

    def move(self, from_ns: int, now_ns: int) -> None:
        for flow, stall in self.stalls.items() if self._transfers else ():
            further = stall.sent_to + self._last_speed * (now_ns - from_ns)
            stall.sent_to = max(stall.sent_to, min(further, self._can_send_to(flow, stall)))
        if not self._speed:
            return
        since_ns, front = self._anchor
        self._front = min(self._target, front + self._speed * (now_ns - since_ns))
        if now_ns >= self.due_ns:
            self._front, self._speed = self._target, 0
        self._position = min(self._front, self._hold)
        for stage in self.stages:
            stage.position = self._position

    def on_time(self, now_ns: int) -> None:
        for flow, stall in list(self.stalls.items()):
            if flow in self.stalls and (retry := stall.timer.on_timer(now_ns)):
                self.retry(flow, retry, now_ns)
        if self._transfers and self._position >= self._end:
            self._finish(now_ns)

    def _stage_in(self, phase: int) -> Stage:
        return self.stages[min(phase, len(self.stages) - 1)]

    def _begin(self) -> None:
        row_bytes = self._transfers[0].row_bytes
        packets = max(1, math.ceil(row_bytes / self._mtu))
        for stage in self.stages:
            stage.row = round(row_bytes) + packets * OVERHEAD_BYTES, packets
        for flow, stall in self.stalls.items():  # only ACKs were lost, and `_finish` left bytes
            stall.window_end = flow.stage.phases.start + stall.window_end / row_bytes
            stall.sent_to = 0
        self._on_stalls_changed()

    def _finish(self, now_ns: int) -> None:
        transfer = self._transfers.popleft()
        transfer.done_ns = now_ns
        for stage in self.stages:
            stage.done, stage.position, stage.transfers = stage.sent, 0, stage.transfers + 1
        for flow, stall in self.stalls.items():
            stall.window_end = (stall.window_end - flow.stage.phases.stop) * transfer.row_bytes
        self._position = self._front = self._speed = 0
        self.due_ns = NEVER_NS
        if self._transfers:
            self._begin()

    def _held(self) -> list[tuple[Flow, float]]:
        """The flows that stop the lane, and where."""
        holds = ((f, it.window_end if it.gap is None else it.gap) for f, it in self.stalls.items())
        return [(flow, hold) for flow, hold in holds if hold < flow.stage.phases.stop]

    def _on_stalls_changed(self) -> None:
        """What the other ranks gained by running ahead is lost, since the slowest sets the pace."""
        old_hold, self._run_ahead = self._hold, None
        self._hold = min((hold for _, hold in self._held()), default=self._end)
        if self._hold > old_hold and self._front > self._position:
            self._front, self._speed = self._position, 0

    def _can_send_to(self, flow: Flow, stall: Stall | None = None) -> float:
        if self._run_ahead is None:
            held = [(flow.rank, int(hold)) for flow, hold in self._held()]
            self._run_ahead = RunAhead(
                self._ranks, self._end, lambda phase: self._stage_in(phase).distance, held
            )
        posted = min(self._run_ahead.phases_posted(flow.rank), flow.stage.phases.stop)
        return min(posted, stall.window_end) if stall else posted

    def _is_sending(self, flow: Flow, stall: Stall | None) -> bool:
        if stall and stall.gap is not None:
            return stall.sent_to < self._can_send_to(flow, stall)
        if flow.stage is not self.stage or (stall and self._front >= stall.window_end):
            return False
        return self._front <= self._hold < self._end or self._front < self._can_send_to(flow)

    def _mend(self, now_ns: int) -> bool:
        """A packet that gets through draws a NAK after a gap, and otherwise an ACK for all."""
        count = len(self.stalls)
        mended = [
            (f, it) for f, it in self.stalls.items() if f.delivers and self._is_sending(f, it)
        ]
        for flow, stall in mended:
            if stall.gap is None and flow.is_whole:
                self.drop(flow)
            elif stall.gap is not None and stall.may_draw_nak and flow in self.stalls:
                stall.may_draw_nak = False
                if flow.is_whole:
                    self.retry(flow, stall.timer.on_nak(now_ns), now_ns)
        return len(self.stalls) < count

    def _lose(self, flow: Flow, now_ns: int) -> None:
        stall = self.stalls.get(flow)
        if (stall and (stall.gap is not None or flow.delivers)) or not self._is_sending(
            flow, stall
        ):
            return
        stall = stall or self._stall(flow, now_ns)
        if not flow.delivers:
            stall.gap = stall.sent_to = self._front
        self._note_new_hold(stall)

    def _note_new_hold(self, stall: Stall) -> None:
        hold = stall.window_end if stall.gap is None else stall.gap
        if stall.gap is None:
            self._on_stalls_changed()
        else:
            self._hold, self._run_ahead = min(self._hold, hold), None

    def _stall(self, flow: Flow, now_ns: int) -> Stall:
        window_end = self._front + flow.stage.window_bytes / self._transfers[0].row_bytes
        timer = self._sender.new_timer(flow, now_ns)
        return self.stalls.setdefault(flow, Stall(timer, window_end, None, self._front))

    def _next_wait(self, flow: Flow) -> float:
        """The position in this transfer at which a random loss will leave a flow to its timer."""
        stage = flow.stage
        packet = flow.waits_at - stage.done[1]
        if flow.tail_lost_in <= stage.transfers:
            packet = min(packet, len(stage.phases) * stage.row[1] - 1)
        return math.inf if flow in self.stalls else stage.phases.start + packet / stage.row[1]

    def _lose_at_random(self, flow: Flow, now_ns: int) -> None:
        stage, loss = flow.stage, flow.loss
        if not loss or self._front > self._hold or self._next_wait(flow) > self._front:
            return
        stall = self._stall(flow, now_ns)
        stall.gap, stall.may_draw_nak = self._front, False
        self._note_new_hold(stall)
        if flow.waits_at - stage.done[1] > round((self._front - stage.phases.start) * stage.row[1]):
            flow.tail_lost_in = stage.transfers + 1 + self._flows.tries_until(loss.tail)
            return
        flow.waits_at += 1 + self._flows.tries_until(loss.wait)
        if loss.gap:
            self._sender.on_retry(flow, stall.timer.on_nak(now_ns), now_ns)
