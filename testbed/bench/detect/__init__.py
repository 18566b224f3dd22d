"""`testbed bench detect`: every detector in one run, and the token's ratios to the others."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import cast

from testbed.bench.campaigns import Reruns
from testbed.bench.detect import candidates, trials
from testbed.bench.detect.candidates import (
    BIRD,
    BIRDS,
    FRR,
    TOKEN,
    TOKEN_4X4,
    TOKEN_4X4_TUNED,
    TOKEN_640,
    Candidate,
)
from testbed.bench.detect.trials import MODES, Detection, Soak, Stress
from testbed.bench.harness import Benchmark, Figure, Run
from testbed.campaign import doctor
from testbed.campaign.plan import Plan
from testbed.detect.machine import InKernel
from testbed.errors import MachineError
from testbed.node.kernel import programs
from testbed.spec.units import S

_BIRDS_BEST = "BIRD's best"
_LONGEST_BRIEF_SOAK_NS = 10 * S  # for the soaks that only have to show whether false alarms come
_TARGETS: tuple[tuple[Candidate, dict[str, int]], ...] = (
    (TOKEN, {BIRD.name: 25, FRR.name: 25, _BIRDS_BEST: 3}),
    (TOKEN_4X4, {}),
    (TOKEN_4X4_TUNED, {}),
)


@dataclass
class Results:
    detections: list[Detection] = field(default_factory=list)
    soaks: list[Soak] = field(default_factory=list)
    reruns: Reruns = field(default_factory=Reruns)

    def figures(self) -> Iterator[Figure]:
        """A ratio is the other's median `agree_ms` over the token's, so above 1 the token leads."""
        for token, targets in _TARGETS:
            if (ours := self._detection(token.name, token.links)) is None:
                continue
            for label, baseline in self._baselines(token).items():
                for mode in MODES:
                    reliable = baseline and not (
                        baseline.caveat or ours.caveat or ours.false_alarms
                    )
                    ratio = (
                        baseline.agree_ms[mode] / ours.agree_ms[mode]
                        if baseline and reliable
                        else None
                    )
                    what = f"{label} over {token.name} on {token.links} links, {mode}"
                    yield Figure(what, ratio, at_least=targets.get(label.partition(" (")[0]))
        small, large = (self._detection(token.name, token.links) for token in (TOKEN, TOKEN_640))
        if small:
            yield Figure("cores for the token on 96 links", small.cores, at_most=0.35)
        if small and large:
            ratio = _cpu_per_frame(large) / _cpu_per_frame(small)
            yield Figure("CPU for a link's round, 640 links over 96", ratio, at_most=2)
        for soak in self.soaks:
            if soak.name.startswith("token") and soak.stress == "load and software pauses":
                what = f"false alarms of {soak.name} in {soak.seconds:g} s of {soak.stress}"
                yield Figure(what, soak.false_alarms, at_most=0)

    def _baselines(self, token: Candidate) -> dict[str, Detection | None]:
        """What the token is compared with. BIRD's best is its fastest with no false alarm."""
        baselines = {e.name: self._detection(e.name, e.links) for e in (BIRD, FRR)}
        control = candidates.controls(token, 1)[0]
        baselines[control.name] = self._detection(control.name, control.links)
        stable = {soak.name for soak in self.soaks if not soak.false_alarms}
        birds = (self._detection(bird.name, bird.links) for bird in BIRDS if bird.name in stable)
        best = next((bird for bird in birds if bird and not bird.false_alarms), None)
        return baselines | {
            f"{_BIRDS_BEST} ({best.name.partition(' ')[2] if best else 'none'})": best
        }

    def _detection(self, name: str, links: int) -> Detection | None:
        return next((s for s in self.detections if (s.name, s.links) == (name, links)), None)


def _cpu_per_frame(detection: Detection) -> float:
    return detection.cores / detection.links / detection.frames_per_s


class DetectBenchmark(Benchmark[Results]):
    def __init__(self, soak_ns: int, *, small: bool = False) -> None:
        """Refuses a machine that cannot run it."""
        if reason := programs.unavailable():
            raise MachineError(f"the kernel runtime cannot run: {reason}")
        control, echo = _controls(TOKEN)
        measured = [TOKEN, control, BIRD, FRR]
        brief_ns = min(max(S, soak_ns // 20), _LONGEST_BRIEF_SOAK_NS)
        soaking: list[tuple[Candidate, Stress, int]] = [
            (TOKEN, "load and software pauses", soak_ns)
        ]
        if small:
            measured = [replace(candidate, faults=1) for candidate in measured]
            soaking.append((BIRD, "load", brief_ns))
        else:
            measured[2:] = [echo, TOKEN_4X4, _controls(TOKEN_4X4)[0], TOKEN_4X4_TUNED]
            measured += [_controls(TOKEN_4X4_TUNED)[0], TOKEN_640, *BIRDS, FRR]
            measured += candidates.OTHERS
            soaking += [
                (e, "load and software pauses", brief_ns) for e in (control, TOKEN_4X4_TUNED)
            ]
            soaking += [
                (candidate, "whole-node pauses", brief_ns) for candidate in (TOKEN, control)
            ]
            soaking += [(bird, "load", brief_ns) for bird in BIRDS]
        runs = [self._detection_run(trials.detection_plan(candidate)) for candidate in measured]
        runs += [self._soak_run(trials.soak_plan(*soak), soak[1]) for soak in soaking]
        for candidate in (BIRD, FRR):
            doctor.require([trials.plan_for(candidate)])
        super().__init__(Results(), runs)

    def _detection_run(self, plan: Plan) -> Run:
        def measure() -> None:
            self.results.detections.append(trials.measure_detection(plan, self.results.reruns))

        return Run(f"{trials.describe(plan)}, detection", plan.trial_s, measure)

    def _soak_run(self, plan: Plan, stress: Stress) -> Run:
        def measure() -> None:
            self.results.soaks.append(trials.soak(plan, stress))

        return Run(f"{trials.describe(plan)}, {stress}", plan.trial_s, measure)


def _controls(token: Candidate) -> list[Candidate]:
    start = trials.plan_for(token).detectors[token.name].start
    return candidates.controls(token, cast(InKernel, start).interval_ns)
