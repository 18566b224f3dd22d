"""An explicit-state model checker for the token, or for any variant with its three functions.

It holds no rule of the protocol: every transition is a call to `on_round`, `on_frame` or `give_up`.

The search has two stages. In the *adversarial* stage the ends act in any order, and any frame ever
sent may arrive at any moment, which covers loss, duplication and reordering at once. The *steady*
stage starts from any state that the first can reach. In it each direction either works or is dead,
so rounds can be counted.
"""

from collections import deque
from functools import cache
from typing import NamedTuple

from testbed.detect.token import End, Frame, Kind, Phase

LEADER, FOLLOWER = SIDES = (0, 1)
# A link's condition is written as the sides that frames reach.
WORKING, DEAD, TO_LEADER_ONLY, TO_FOLLOWER_ONLY = SIDES, (), (LEADER,), (FOLLOWER,)


class Step(NamedTuple):
    side: int
    action: str  # "round", "receives", "loses carrier" or "restarts"
    frame: Frame | None = None
    epoch: int | None = None
    """The epoch to restart with."""

    def __str__(self):
        text = f"{('leader', 'follower')[self.side]} {self.action}"
        if frame := self.frame:
            kind = Kind(frame.kind).name.lower()
            text += f" {kind}({frame.epoch}, {frame.peer_epoch}, {frame.number})"
        return text


class World(NamedTuple):
    ends: tuple[End, End]
    sent: frozenset[Step] = frozenset()
    """The arrival of every frame sent so far."""
    stale: frozenset[Step] = frozenset()
    """The arrivals of the frames sent before their receiver last gave up or restarted."""
    renewals: int = 0


class CounterexampleError(AssertionError):
    """A property fails. `steps` lead there from two new ends."""

    def __init__(self, claim, steps):
        super().__init__("\n  ".join([claim, *map(str, steps)]))
        self.claim, self.steps = claim, steps


class Model:
    def __init__(self, protocol, limit, epochs=(1000, 2000)):
        self.protocol, self.limit = protocol, limit
        self.new_end = getattr(protocol, "new_end", End)
        self.start = World(tuple(self.new_end(side, limit, epochs[side]) for side in SIDES))
        self.act = cache(self._act)

    def _act(self, end, step):
        """The end after a step, the arrival of what it sends, and whether it has begun anew."""
        frame = None
        match step.action:
            case "round":
                after, frame = self.protocol.on_round(end)
            case "receives":
                after, frame = self.protocol.on_frame(end, step.frame)
            case "loses carrier":
                after = self.protocol.give_up(end)
            case "restarts":  # any unused epoch would do, and the next one makes the fewest worlds
                epoch = end.epoch + 1 if step.epoch is None else step.epoch
                after = self.new_end(end.identity, self.limit, epoch)
        renewed = step.action in _RESETTING or (end.up and not after.up)
        return after, frame and Step(1 - step.side, "receives", frame), renewed

    def after(self, world, step):
        ends, sent, stale, renewals = world
        end, arrival, renewed = self.act(ends[step.side], step)
        if renewed:
            stale = stale.union(old for old in sent if old.side == step.side)
        if arrival and arrival not in sent:
            sent = sent | {arrival}
        return World(_with(ends, step.side, end), sent, stale, renewals + renewed)

    def checked(self, world, step, history):
        """As `after`, but a frame must keep the safety properties. `history()` led to `world`."""
        following = self.after(world, step)
        if step.frame:
            old, new = world.ends[step.side], following.ends[step.side]
            if old.up and (not new.up or new.quiet > old.quiet):
                raise CounterexampleError("a frame takes the link down", [*history(), step])
            if new.up and not old.up and step in world.stale:
                raise CounterexampleError("a stale frame revives the link", [*history(), step])
        return following

    def replay(self, steps):
        """The world after `steps`, none of which may deliver a frame that was never sent."""
        world = self.start
        for step in steps:
            assert not step.frame or step in world.sent, f"never sent: {step}"
            world = self.after(world, step)
        return world


class AdversarialSearch:
    """Every world within so many renewals and token numbers. Building it checks safety."""

    def __init__(self, model, renewals, numbers):
        self.model = model
        self.worlds = {model.start: None}
        queue = deque(self.worlds)
        while queue:
            world = queue.popleft()
            for step in (*_ROUNDS, *_RESETS, *sorted(world.sent)):
                new = model.checked(world, step, lambda world=world: self.history(world))
                within = new.renewals <= renewals and new.ends[step.side].number <= numbers
                if within and new not in self.worlds:
                    self.worlds[new] = world, step
                    queue.append(new)

    def history(self, world):
        return _path(self.worlds, world)[1]

    def end_states(self):
        """A pair of ends of each shape, and a shortest history that leads to it."""
        first = {}
        for world in self.worlds:
            first.setdefault(shape(world.ends), world)
        return {key: (world.ends, self.history(world)) for key, world in first.items()}

    def most_rounds_up(self, side):
        """How many rounds `side` can begin up once its peer is deaf, however late frames come."""
        starts = {}
        for world in self.worlds:
            arrivals = frozenset(step for step in world.sent if step.side == side)
            starts.setdefault((world.ends, arrivals, 0), world)
        seen = dict.fromkeys(starts)
        queue = deque(seen)
        while queue:
            ends, arrivals, rounds = node = queue.popleft()
            if rounds > 4 * (self.model.limit + 1):
                root, steps = _path(seen, node)
                raise CounterexampleError("an end stays up", self.history(starts[root]) + steps)
            for step in (*_ROUNDS, *sorted(arrivals)):
                end, arrival, _ = self.model.act(ends[step.side], step)
                new = (
                    _with(ends, step.side, end),
                    arrivals | {arrival} if arrival and arrival.side == side else arrivals,
                    rounds + (step == _ROUNDS[side] and ends[side].up),
                )
                if new not in seen:
                    seen[new] = node, step
                    queue.append(new)
        return max(rounds for _, _, rounds in seen)


class SteadySearch:
    """Whole rounds from each state of the adversarial stage, until the set of shapes recurs."""

    def __init__(self, model, end_states):
        self.model, self.end_states = model, end_states
        self._round = cache(self._every_round)

    def rounds_to_settle(self, link):
        """The last round that can hold a verdict. From then on, up means that the link works."""
        up = link == WORKING
        layer, layers, violations = self.end_states, [], []
        while layer.keys() not in layers:
            layers.append(layer.keys())
            results = list(self._results(layer, link))
            wrong = (
                steps
                for ends, verdicts, steps in results
                if verdicts or any(end.up != up for end in ends)
            )
            violations.append(min(wrong, key=len, default=None))
            layer = _by_shape((ends, steps) for ends, _, steps in results)
        for steps in violations[layers.index(layer.keys()) :]:  # these rounds repeat for ever
            if steps:
                raise CounterexampleError(f"the link never settles {'up' if up else 'down'}", steps)
        return max((number for number, steps in enumerate(violations, 1) if steps), default=0)

    def rounds_to_follow(self, side, link):
        """The last round for the peer's down verdict, once `side` has given up or restarted."""
        peer, layers = 1 - side, []
        layer = _by_shape(
            (_with(ends, side, self.model.act(ends[side], reset)[0]), [*steps, reset])
            for ends, steps in self.end_states.values()
            for reset in _RESETS
            if ends[peer].up and reset.side == side
        )
        while layer:
            if layer.keys() in layers:
                shortest = min((steps for _, steps in layer.values()), key=len)
                raise CounterexampleError("the peer never follows", shortest)
            layers.append(layer.keys())
            layer = _by_shape(
                (ends, steps)
                for ends, verdicts, steps in self._results(layer, link)
                if peer not in verdicts
            )
        return len(layers)

    def _results(self, layer, link):
        for before, history in layer.values():
            for (ends, verdicts), steps in self._round(before, link).items():
                yield ends, verdicts, history + steps

    def _every_round(self, ends, link):
        """Each end takes one round, and what passes arrives once or more, all in any order."""
        nothing = frozenset()
        seen, results = {(ends, frozenset(_ROUNDS), nothing, nothing): None}, {}
        queue = deque(seen)
        while queue:
            ends, due, repeatable, verdicts = node = queue.popleft()
            if not due and (ends, verdicts) not in results:
                results[ends, verdicts] = _path(seen, node)[1]
            for step in sorted(due | repeatable):
                end, arrival, _ = self.model.act(ends[step.side], step)
                passing = {arrival} if arrival and arrival.side in link else nothing
                new = (
                    _with(ends, step.side, end),
                    (due - {step}) | passing,
                    repeatable | passing,
                    verdicts if end.up == ends[step.side].up else verdicts | {step.side},
                )
                if new not in seen:
                    seen[new] = node, step
                    queue.append(new)
        return results


def shape(ends):
    """All that decides the future of two ends with no frame in flight.

    Epochs are only tested for equality, and numbers only against zero, each other and a successor.
    """
    leader, follower = ends
    # An end in hello names no peer: its `peer_epoch` of zero may equal a real epoch by chance.
    names_peer = tuple(
        end.phase is not Phase.HELLO and end.peer_epoch == peer.epoch
        for end, peer in (ends, ends[::-1])
    )
    lead = max(-2, min(2, leader.number - follower.number)) if all(names_peer) else None
    learned = tuple((end.limit, getattr(end, "patience", None)) for end in ends)
    return (*((end.phase, end.quiet, end.number == 0) for end in ends), names_peer, lead, learned)


def _by_shape(pairs):
    layer = {}
    for ends, steps in sorted(pairs, key=lambda pair: len(pair[1])):
        layer.setdefault(shape(ends), (ends, steps))
    return layer


def _with(ends, side, end):
    return (end, ends[FOLLOWER]) if side == LEADER else (ends[LEADER], end)


def _path(parents, node):
    steps = []
    while parents[node]:
        node, step = parents[node]
        steps.append(step)
    return node, steps[::-1]


_ROUNDS = tuple(Step(side, "round") for side in SIDES)
_RESETTING = ("loses carrier", "restarts")
_RESETS = tuple(Step(side, action) for action in _RESETTING for side in SIDES)
