"""`testbed bench detect`: every detector in one run, and the token's ratios to the others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import cast

from testbed.bench import contenders, trials
from testbed.bench.contenders import (
    BIRD,
    BIRDS,
    FRR,
    TOKEN,
    TOKEN_4X4,
    TOKEN_4X4_TUNED,
    TOKEN_640,
    Contender,
)
from testbed.bench.figure import Figure
from testbed.bench.reruns import Reruns
from testbed.bench.trials import MODES, Soak, Standing, Stress
from testbed.campaign import doctor
from testbed.campaign.plan import Plan
from testbed.detect.machine import InKernel
from testbed.errors import MachineError
from testbed.node.kernel import programs
from testbed.spec.units import S

_TARGETS = (
    (TOKEN, {BIRD.name: 10, FRR.name: 20}),
    (TOKEN_4X4, {FRR.name: 40}),
    (TOKEN_4X4_TUNED, {FRR.name: 40}),
)


@dataclass
class Results:
    standings: list[Standing] = field(default_factory=list)
    soaks: list[Soak] = field(default_factory=list)
    reruns: Reruns = field(default_factory=Reruns)

    def figures(self) -> Iterator[Figure]:
        """A ratio is the other's median `agree_ms` over the token's, so above 1 the token leads."""
        for token, targets in _TARGETS:
            if (ours := self._standing(token.name, token.links)) is None:
                continue
            for label, theirs in self._rivals(token).items():
                for mode in MODES:
                    sound = theirs and not (theirs.doubt or ours.doubt or ours.false_alarms)
                    ratio = (
                        theirs.agree_ms[mode] / ours.agree_ms[mode] if theirs and sound else None
                    )
                    what = f"{label} over {token.name} on {token.links} links, {mode}"
                    yield Figure(what, ratio, at_least=targets.get(label))
        small, large = (self._standing(token.name, token.links) for token in (TOKEN, TOKEN_640))
        if small:
            yield Figure("cores for the token on 96 links", small.cores, at_most=0.5)
        if small and large:
            ratio = _cost_of_a_frame(large) / _cost_of_a_frame(small)
            yield Figure("CPU for a link's round, 640 links over 96", ratio, at_most=2)
        for soak in self.soaks:
            if soak.name.startswith("token") and soak.stress == "load and software pauses":
                what = f"false alarms of {soak.name} in {soak.seconds:g} s of {soak.stress}"
                yield Figure(what, soak.false_alarms, at_most=0)

    def _rivals(self, token: Contender) -> dict[str, Standing | None]:
        rivals = {e.name: self._standing(e.name, e.links) for e in (BIRD, FRR)}
        control = contenders.controls(token, 1)[0]
        rivals[control.name] = self._standing(control.name, control.links)
        calm = {soak.name for soak in self.soaks if not soak.false_alarms}
        birds = (self._standing(bird.name, bird.links) for bird in BIRDS if bird.name in calm)
        best = next((bird for bird in birds if bird and not bird.false_alarms), None)
        return rivals | {f"BIRD's best ({best.name.partition(' ')[2] if best else 'none'})": best}

    def _standing(self, name: str, links: int) -> Standing | None:
        return next((s for s in self.standings if (s.name, s.links) == (name, links)), None)


def _cost_of_a_frame(standing: Standing) -> float:
    return standing.cores / standing.links / standing.frames_per_s


class Bench:
    def __init__(self, soak_ns: int, *, small: bool = False) -> None:
        """Refuses a machine that cannot run it. `small` only shows that it runs."""
        if lack := programs.unavailable():
            raise MachineError(f"the kernel runtime cannot run: {lack}")
        control, echo = _controls(TOKEN)
        racing = [TOKEN, control, BIRD, FRR]
        brief_ns = max(S, soak_ns // 20)
        soaking: list[tuple[Contender, Stress, int]] = [
            (TOKEN, "load and software pauses", soak_ns)
        ]
        if small:
            racing = [replace(entrant, faults=1) for entrant in racing]
            soaking.append((BIRD, "load", brief_ns))
        else:
            racing[2:] = [echo, TOKEN_4X4, _controls(TOKEN_4X4)[0], TOKEN_4X4_TUNED]
            racing += [_controls(TOKEN_4X4_TUNED)[0], TOKEN_640, *BIRDS, FRR]
            racing += contenders.OTHERS
            soaking += [
                (e, "load and software pauses", brief_ns) for e in (control, TOKEN_4X4_TUNED)
            ]
            soaking += [(entrant, "whole-node pauses", brief_ns) for entrant in (TOKEN, control)]
            soaking += [(bird, "load", brief_ns) for bird in BIRDS]
        self.heats: list[tuple[Plan, Stress | None]] = [
            *((trials.race_plan(entrant), None) for entrant in racing),
            *((trials.soak_plan(*soak), soak[1]) for soak in soaking),
        ]
        for entrant in (BIRD, FRR):
            doctor.require([trials.plan_for(entrant)])
        self.results = Results()

    def run(self, on_heat: Callable[[str], None] = lambda name: None) -> None:
        """However this ends, `results` has the heats that finished."""
        for plan, stress in self.heats:
            on_heat(
                f"{plan.trials[0].detector}, {len(plan.fabric.links)} links, {stress or 'race'}"
            )
            if stress:
                self.results.soaks.append(trials.soak(plan, stress))
            else:
                self.results.standings.append(trials.race(plan, self.results.reruns))


def _controls(token: Contender) -> list[Contender]:
    start = trials.plan_for(token).detectors[token.name].start
    return contenders.controls(token, cast(InKernel, start).interval_ns)
