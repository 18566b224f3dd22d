"""The proof in docs/explanation/token-proof.md: exhaustive within bounds, sampled beyond them."""

import ast
import builtins
import inspect
from functools import cache
from random import Random
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from testbed.detect import patience, token
from testbed.detect.token import End, Frame, Kind, Phase
from tests.detect.model_checker import (
    DEAD,
    FOLLOWER,
    LEADER,
    SIDES,
    TO_FOLLOWER_ONLY,
    TO_LEADER_ONLY,
    WORKING,
    AdversarialSearch,
    CounterexampleError,
    Model,
    SteadySearch,
    Step,
    shape,
)
from tests.machine import CHECKOUT

TIMELESS = {"End", "Frame", "Kind", "Patience"}
RENEWALS = 2
NUMBERS_BY_LIMIT = {2: 3, 3: 2, 4: 2}
# The rounds past the limit in which a link settles.
SETTLES = {WORKING: 3, DEAD: 1, TO_LEADER_ONLY: 1, TO_FOLLOWER_ONLY: 2}


def explore(protocol, limit=2, renewals=1, numbers=2):
    adversarial = AdversarialSearch(Model(protocol, limit), renewals, numbers)
    return SimpleNamespace(
        limit=limit,
        adversarial=adversarial,
        steady=SteadySearch(adversarial.model, adversarial.end_states()),
    )


@pytest.fixture(scope="module", params=NUMBERS_BY_LIMIT, ids="limit {}".format)
def proof(request):
    return explore(token, request.param, RENEWALS, NUMBERS_BY_LIMIT[request.param])


# Within the bounds. Each number is compared for equality, so it is both safe and tight.


def test_both_ends_give_a_dead_link_up_one_round_past_the_limit(proof):
    assert proof.steady.rounds_to_settle(DEAD) == proof.limit + 1


def test_a_one_way_link_is_down_for_good_two_rounds_past_the_limit(proof):
    assert proof.steady.rounds_to_settle(TO_LEADER_ONLY) == proof.limit + 1
    assert proof.steady.rounds_to_settle(TO_FOLLOWER_ONLY) == proof.limit + 2


def test_a_working_link_is_up_for_good_three_rounds_past_the_limit(proof):
    assert proof.steady.rounds_to_settle(WORKING) == proof.limit + 3


def test_the_peer_of_an_end_that_gives_up_or_restarts_follows_one_round_past_the_limit(proof):
    worst = {proof.steady.rounds_to_follow(side, link) for side in SIDES for link in SETTLES}
    assert worst == {proof.limit + 1}


def test_a_one_way_link_does_not_stay_up_however_late_its_frames_are(proof):
    assert proof.adversarial.most_rounds_up(LEADER) == 2 * proof.limit
    assert proof.adversarial.most_rounds_up(FOLLOWER) == 2 * proof.limit + 1


def results(adversarial, arrivals):
    """Each pair of verdicts, before and after, that one of a world's `arrivals` can produce."""
    cases = {
        (world.ends[step.side], step) for world in adversarial.worlds for step in arrivals(world)
    }
    return {(end.up, adversarial.model.act(end, step)[0].up) for end, step in cases}


def test_a_stale_frame_changes_no_verdict(proof):
    assert results(proof.adversarial, lambda world: world.stale) == {(False, False), (True, True)}


def test_a_frame_can_bring_a_link_up_but_never_takes_it_down(proof):
    possible = results(proof.adversarial, lambda world: world.sent)
    assert possible == {(False, False), (False, True), (True, True)}


def test_the_manual_gives_the_size_of_the_search(proof):
    row = [proof.limit, RENEWALS, NUMBERS_BY_LIMIT[proof.limit]]
    row += [len(proof.adversarial.worlds), len(proof.steady.end_states)]
    page = (CHECKOUT / "docs/explanation/token-proof.md").read_text()
    assert "| " + " | ".join(f"{cell:,}" for cell in row) + " |" in page.splitlines()


# No clock.


def impurities(source):
    """Whatever would let a module's functions depend on more than an end and a frame."""
    harmless = {"collections.abc", "enum", "typing", "bool", "dict", "int", "property", "tuple"}
    harmless |= {"max", "min", "testbed.detect.token"}
    used = set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names=names):
                used |= {alias.name for alias in names}
            case ast.ImportFrom(module="testbed.detect", names=names):
                used |= {f"testbed.detect.{alias.name}" for alias in names}
            case ast.ImportFrom(module=module):
                used.add(module)
            case ast.Name(id=name) if hasattr(builtins, name):
                used.add(name)
            case ast.Global() | ast.Nonlocal():
                used.add("shared state")
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                used.add("shared state")
            case ast.arg(arg=name, annotation=annotation) if name != "self":
                if not annotation or ast.unparse(annotation) not in TIMELESS:
                    used.add(name)
    return used - harmless


def test_a_verdict_depends_on_an_end_and_a_frame_and_neither_holds_a_time():
    assert impurities(inspect.getsource(token)) == set()
    assert impurities(inspect.getsource(patience)) == {"limit"}  # a count of rounds
    assert End._fields == ("identity", "limit", "epoch", "phase", "peer_epoch", "number", "quiet")
    assert Frame._fields == ("kind", "sender", "epoch", "peer_epoch", "number", "limit")


@pytest.mark.parametrize(
    ("addition", "found"),
    [
        ("def on_round(end: End, now_ns: int): ...", "now_ns"),
        ("from testbed.detect.token_machine import TokenMachine", "testbed.detect.token_machine"),
        ("import time", "time"),
        ("now = __import__('time').time", "__import__"),
        ("uptime = open('/proc/uptime')", "open"),
        ("def on_round(end: End):\n    global last", "shared state"),
        ("def on_round(end: End):\n    on_round.calls += 1", "shared state"),
    ],
)
def test_a_clock_that_is_smuggled_in_is_found(addition, found):
    assert impurities(f"{inspect.getsource(token)}\n{addition}") == {found}


# Broken protocols.


def variant(on_round=token.on_round, on_frame=token.on_frame, give_up=token.give_up):
    return SimpleNamespace(on_round=on_round, on_frame=on_frame, give_up=give_up)


def refute(protocol, check=lambda proof: None, limit=2):
    """The claim, the trace as text, and the ends that a replay of that trace leaves."""
    with pytest.raises(CounterexampleError) as caught:
        check(explore(protocol, limit))
    steps = caught.value.steps
    return caught.value.claim, list(map(str, steps)), Model(protocol, limit).replay(steps).ends


HANDSHAKE = [
    "follower round",
    "leader receives hello(2000, 0, 0)",
    "follower receives token(1000, 2000, 0)",
]


def test_an_end_that_does_not_renew_its_epoch_is_caught():
    def on_round(end):
        after, frame = token.on_round(end)
        return after._replace(epoch=end.epoch), frame and frame._replace(epoch=end.epoch)

    def give_up(end):
        return token.give_up(end)._replace(epoch=end.epoch)

    claim, trace, ends = refute(variant(on_round=on_round, give_up=give_up))
    assert claim == "a stale frame revives the link"
    assert trace == [*HANDSHAKE[:2], "follower loses carrier", HANDSHAKE[2]]
    assert ends[FOLLOWER].up


def test_an_end_that_counts_a_repeated_token_as_progress_is_caught():
    def on_frame(end, frame):
        end, reply = token.on_frame(end, frame)
        return end._replace(quiet=0) if end.phase is Phase.FOLLOWING and reply else end, reply

    broken = variant(on_frame=on_frame)
    claim, trace, ends = refute(
        broken, lambda proof: proof.steady.rounds_to_settle(TO_FOLLOWER_ONLY)
    )
    assert claim == "the link never settles down"
    assert trace.count(HANDSHAKE[2]) > 1
    assert [end.up for end in ends] == [False, True]

    claim, trace, _ = refute(broken, lambda proof: proof.adversarial.most_rounds_up(FOLLOWER))
    assert claim == "an end stays up"
    assert set(trace) == set(HANDSHAKE)


def test_an_end_that_keeps_reflecting_after_giving_up_is_caught():
    def on_frame(end, frame):
        if end.phase is Phase.HELLO and frame.kind == Kind.TOKEN and frame.peer_epoch != end.epoch:
            epochs = frame.peer_epoch, frame.epoch
            return end, Frame(Kind.REFLECTION, end.identity, *epochs, frame.number, end.limit)
        return token.on_frame(end, frame)

    claim, trace, ends = refute(
        variant(on_frame=on_frame), lambda proof: proof.steady.rounds_to_follow(FOLLOWER, WORKING)
    )
    assert claim == "the peer never follows"
    afterwards = trace[trace.index("follower loses carrier") :]
    assert "leader receives reflection(2000, 1000, 1)" in afterwards
    assert [end.up for end in ends] == [True, False]


def test_an_end_that_gives_up_on_hearing_a_hello_is_caught():
    def on_frame(end, frame):
        if end.up and frame.kind == Kind.HELLO:
            return token.give_up(end), None
        return token.on_frame(end, frame)

    claim, trace, ends = refute(variant(on_frame=on_frame))
    assert claim == "a frame takes the link down"
    assert trace == ["leader round", *HANDSHAKE, "follower receives hello(1000, 0, 0)"]
    assert not ends[FOLLOWER].up


def test_a_leader_that_heeds_only_the_first_hello_is_caught():
    def on_frame(end, frame):
        if end.phase is Phase.OFFERING and frame.kind == Kind.HELLO:
            return end, None
        return token.on_frame(end, frame)

    claim, _, (leader, follower) = refute(
        variant(on_frame=on_frame), lambda proof: proof.steady.rounds_to_settle(WORKING)
    )
    assert claim == "the link never settles up"
    assert leader.phase is Phase.OFFERING
    assert leader.peer_epoch != follower.epoch


def test_a_limit_of_one_round_cannot_hold_a_working_link_up():
    claim, _, _ = refute(token, lambda proof: proof.steady.rounds_to_settle(WORKING), limit=1)
    assert claim == "the link never settles up"


# Beyond the bounds.


class Run:
    """One history, checked at each step as the exhaustive search checks it."""

    def __init__(self, limit=3, **options):
        self.model = Model(token, limit, **options)
        self.world, self.steps, self.arrivals = self.model.start, [], []

    @property
    def up(self):
        return [end.up for end in self.world.ends]

    def take(self, step):
        """Returns the arrival of the frame that the step sends, if it sends one."""
        _, arrival, _ = self.model.act(self.world.ends[step.side], step)
        self.world = self.model.checked(self.world, step, self.steps.copy)
        self.steps.append(step)
        if arrival:
            self.arrivals.append(arrival)
        return arrival

    def rounds(self, count, link=WORKING, sides=SIDES):
        for _ in range(count):
            for arrival in [self.take(Step(side, "round")) for side in sides]:
                while arrival and arrival.side in link:
                    arrival = self.take(arrival)
        return self


def random_history(limit, seed, moves):
    """A long history, which starts just short of the wrap of one end's epoch."""
    stream = Random(seed)
    # Far enough apart that counting on from one never reaches another.
    fresh = (block * 2**16 for block in stream.sample(range(1, 2**16 - 1), moves + 1))
    run = Run(limit, epochs=stream.sample([token.NUMBERS - 2, next(fresh)], 2))
    for _ in range(moves):
        side, roll = stream.choice(SIDES), stream.randrange(20)
        if roll == 0:
            run.take(Step(side, "restarts", epoch=next(fresh)))
        elif roll == 1:
            run.take(Step(side, "loses carrier"))
        elif roll == 2:
            sides = stream.choice([SIDES, [side]])
            run.rounds(stream.randint(1, limit + 3), stream.choice(list(SETTLES)), sides)
        elif roll < 8 or not run.arrivals:
            run.take(Step(side, "round"))
        else:
            run.take(stream.choice(run.arrivals if roll < 12 else run.arrivals[-3:]))
        yield run


SEEDS = st.integers(0, 2**32)


@settings(max_examples=40)
@given(st.integers(2, 24), SEEDS, st.integers(1, 500))
@example(255, 0, 100)
def test_the_numbers_hold_after_long_histories_with_restarts_and_larger_limits(limit, seed, moves):
    *_, run = random_history(limit, seed, moves)
    steady = SteadySearch(run.model, {shape(run.world.ends): (run.world.ends, [])})
    for link, past_the_limit in SETTLES.items():
        assert steady.rounds_to_settle(link) <= limit + past_the_limit
    for side in SIDES:
        assert steady.rounds_to_follow(side, WORKING) <= limit + 1


@cache
def shapes_within_bounds():
    return set(explore(token, 2, RENEWALS).steady.end_states)


@settings(max_examples=30)
@given(SEEDS)
def test_long_histories_reach_no_shape_that_the_bounded_search_misses(seed):
    assert {
        shape(run.world.ends) for run in random_history(2, seed, 1000)
    } <= shapes_within_bounds()


@settings(max_examples=30)
@given(st.integers(2, 24), SEEDS, st.sampled_from(SIDES))
def test_nothing_from_before_a_restart_brings_the_new_end_up(limit, seed, side):
    *_, run = random_history(limit, seed, 200)
    stale = [step for step in run.rounds(limit + 3).arrivals if step.side == side]
    assert run.up == [True, True]
    run.take(Step(side, "restarts", epoch=2**15))
    for step in Random(seed).sample(stale * 2, 2 * len(stale)):
        run.take(step)
        assert not run.up[side]


# What it cannot do.


@pytest.mark.parametrize("limit", [2, 3, 10])
def test_loss_goes_unseen_while_one_round_in_every_limit_gets_through(limit):
    run = Run(limit).rounds(2)
    for _ in range(50):
        run.rounds(limit - 1, DEAD).rounds(1)
    assert (run.up, run.world.renewals) == ([True, True], 0)
    assert run.rounds(limit, DEAD).rounds(1).world.renewals == 2


def test_a_hung_node_whose_reflector_still_answers_stays_up():
    run = Run().rounds(2).rounds(200, sides=[LEADER])
    assert (run.up, run.world.renewals) == ([True, True], 0)


@pytest.mark.parametrize("awake", SIDES)
def test_a_peer_that_alone_is_paused_is_taken_for_a_dead_link(awake):
    paused, cut = Run(3).rounds(2), Run(3).rounds(2)
    for up in (True, True, True, False):
        paused.rounds(1, link=[awake], sides=[awake])
        cut.rounds(1, DEAD)
        assert paused.world.ends[awake] == cut.world.ends[awake]
        assert paused.up[awake] == up


def test_a_token_in_flight_brings_an_end_up_though_its_sender_has_since_given_up():
    run = Run(3)
    offer = run.take(run.take(Step(FOLLOWER, "round")))
    run.take(Step(LEADER, "loses carrier"))
    run.take(offer)
    assert run.rounds(3, DEAD).up == [False, True]
    assert run.rounds(1, DEAD).up == [False, False]


def test_an_old_hello_that_arrives_during_the_handshake_costs_the_follower_a_flap():
    run = Run(3)
    old_hello = run.take(Step(FOLLOWER, "round"))
    run.take(Step(FOLLOWER, "loses carrier"))
    reflection = run.take(run.take(run.take(Step(FOLLOWER, "round"))))
    run.take(old_hello)
    run.take(reflection)
    assert run.rounds(3).up == [False, True]
    assert run.rounds(1).up == [True, True]
    assert run.world.renewals == 2


def test_an_end_that_counts_on_into_an_epoch_of_an_earlier_life_accepts_a_stale_token():
    run = Run(epochs=(1000, 2000))
    offer = run.take(run.take(Step(FOLLOWER, "round")))
    run.take(Step(FOLLOWER, "restarts", epoch=1999))
    run.take(Step(FOLLOWER, "loses carrier"))
    with pytest.raises(CounterexampleError, match="a stale frame revives the link"):
        run.take(offer)
