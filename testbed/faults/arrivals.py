"""Random faults of the three classes: Poisson in time, even over links, log-uniform in length.

No public record gives the lengths of real flaps, so their distribution is an assumption.
Only `Random.random` is drawn from, which Python keeps the same from one version to the next.
"""

import math
from collections.abc import Iterator
from random import Random as Stream
from typing import get_args

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault
from testbed.faults.targets import link_names
from testbed.spec.faults import FaultClass, Random
from testbed.spec.units import MS, TIME, US, S

_DAY_NS = 86_400 * S
# As fractions of stall_limit. A flap under a third of it never kills a job, and one over it
# always does, if nothing responds; the band between, where TCP's backoff decides, is left out.
_DEFAULT_LENGTHS = {"self-healing": (0.01, 0.3), "disruptive": (1.2, 3.0)}


def arrivals(
    source: Random, fabric: Fabric, stream: Stream, until_ns: int, stall_limit_ns: int
) -> Iterator[Fault]:
    with at_field("links"):
        links = link_names(source.links, fabric)
    lengths = _lengths(source, stall_limit_ns)
    now_ns = float(source.at)
    while (now_ns := now_ns - math.log(1 - stream.random()) * _DAY_NS / source.rate) < until_ns:
        link = links[int(stream.random() * len(links))]
        fault_class = _draw_class(source.mix, stream.random())
        position = stream.random()
        at_ns = int(now_ns) // US * US
        if fault_class == "hard":
            yield Fault("fail", link, source.mode, at_ns)
        else:
            shortest, longest = lengths[fault_class]
            duration_ns = round(shortest * (longest / shortest) ** position) // US * US
            yield Fault("flap", link, source.mode, at_ns, max(duration_ns, shortest))


def _draw_class(mix: dict[FaultClass, float], draw: float) -> FaultClass:
    classes: list[FaultClass] = [name for name in get_args(FaultClass) if mix.get(name)]
    draw *= sum(mix.values())
    for name in classes:
        draw -= mix[name]
        if draw < 0:
            return name
    return classes[-1]


def _lengths(source: Random, stall_limit_ns: int) -> dict[str, tuple[int, int]]:
    lengths = {
        name: (max(MS, round(low * stall_limit_ns)), round(high * stall_limit_ns))
        for name, (low, high) in _DEFAULT_LENGTHS.items()
    }
    for name, (shortest, longest) in source.durations.items():
        self_healing = name == "self-healing"
        if longest >= stall_limit_ns if self_healing else shortest < stall_limit_ns:
            rule = "shorter than" if self_healing else "at least"
            message = f"a {name} flap is {rule} stall_limit ({TIME.show(stall_limit_ns)})"
            raise FieldError(message, "durations", name)
        lengths[name] = (shortest, longest)
    return lengths
