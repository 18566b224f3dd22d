"""Impairments: faults that leave a link up, and change what it does to frames."""

from collections.abc import Iterable
from dataclasses import replace

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric, Link, Port
from testbed.faults.actions import Fatal, Harmless, Impair, Level, senders
from testbed.faults.fault import Fault
from testbed.faults.quality import Bursts, Quality
from testbed.spec import impairments as spec
from testbed.spec.units import RATE, TIME


def impairment(source: spec.Steady, link: Link, seed: int) -> Fault:
    """The fault that `source` describes, without its times."""
    quality = _quality(source, link)
    if quality == Quality():
        action: Impair = Harmless(())
    else:
        levels = (Level(0, replace(quality, seed=seed)),)
        action = Fatal(levels) if quality.loss == 1 else Impair(levels)
    return Fault(source.kind, source.link, source.direction, action=action)


def check_holds(faults: Iterable[Fault], fabric: Fabric) -> None:
    """A direction holds frames for one length of time. `faults` are in order of onset."""
    holding: dict[Port, tuple[int, float]] = {}
    for fault in faults:
        levels = fault.action.levels if isinstance(fault.action, Impair) else ()
        if not (levels and (hold_ns := levels[0].quality.hold_ns)):
            continue
        for port in senders(fault, fabric):
            other_ns, until_ns = holding.get(port, (hold_ns, 0))
            if other_ns != hold_ns and until_ns > fault.at_ns:
                raise FieldError(
                    f"at {TIME.show(fault.at_ns)}, {port.link.name} is already reordered by "
                    f"{TIME.show(other_ns)}; give both the same delay, or end that one first"
                )
            holding[port] = hold_ns, max(until_ns, fault.end_ns)


def _quality(source: spec.Steady, link: Link) -> Quality:
    match source:
        case spec.Loss(burst=float(length)) if source.ratio:
            share = source.ratio / source.density
            return Quality(bursts=Bursts.covering(share, length, source.density))
        # A port discards a frame whose check sequence is wrong, and passes none of it on.
        case spec.Loss() | spec.Corrupt():
            return Quality(loss=source.ratio)
        case spec.Delay():
            return Quality(delay_ns=source.delay, jitter_ns=source.jitter)
        case spec.Reorder():
            return Quality(held=source.ratio, hold_ns=source.delay if source.ratio else 0)
        case spec.Duplicate():
            return Quality(duplicate=source.ratio)
        case spec.Slow():
            if source.rate >= link.rate_bps:
                message = f"must be below the rate of {link.name} ({RATE.show(link.rate_bps)})"
                raise FieldError(message, "rate")
            return Quality(rate_bps=source.rate)
