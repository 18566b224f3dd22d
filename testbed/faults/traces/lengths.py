"""When a fault's link was really dead, which is not when its sessions were down.

A session goes down a detection time after its link dies, and comes back some time after the repair.
"""

from collections.abc import Iterable

from testbed.faults.traces.record import Outage
from testbed.spec.units import MS, TIME, S

DETECTION_NS = {"bfd": 900 * MS, "bgp": 9 * S}
"""Assumed: FRR's 300 ms times 3 for BFD, and the hold time of its `datacenter` profile."""
RECOVERY_NS = {"bfd": 500 * MS, "bgp": 5 * S}
"""Assumed: half the time between a dead session's tries, 1 s for BFD and 10 s in that profile."""


def when_dead(
    fault: Outage, detection_ns: int | None = None, recovery_ns: int | None = None
) -> tuple[int, int | None]:
    """The onset and the length. The length is None if the record does not show the end."""
    if fault.seen_by == "carrier":
        return fault.start_ns, fault.duration_ns
    early_ns = DETECTION_NS[fault.seen_by] if detection_ns is None else detection_ns
    if fault.duration_ns is None:
        return fault.start_ns - early_ns, None
    if fault.ended_by == "carrier":
        recovery_ns = 0
    elif recovery_ns is None:
        recovery_ns = min(RECOVERY_NS[fault.ended_by], fault.duration_ns // 2)
    return fault.start_ns - early_ns, early_ns + max(0, fault.duration_ns - recovery_ns)


def allowances(
    faults: Iterable[Outage], detection_ns: int | None = None, recovery_ns: int | None = None
) -> str:
    """What `when_dead` allows for the silent ones of these faults, as a clause. It may be empty."""
    silent = [fault for fault in faults if fault.seen_by != "carrier"]
    deaths = " or ".join(
        f"{TIME.show(DETECTION_NS[name] if detection_ns is None else detection_ns)} "
        f"before {name.upper()} said so"
        for name in sorted({fault.seen_by for fault in silent})
    )
    repairs = " or ".join(
        (f"up to {TIME.show(RECOVERY_NS[name])}" if recovery_ns is None else TIME.show(recovery_ns))
        + f" before {name.upper()} came back"
        for name in sorted({it.ended_by for it in silent if it.duration_ns} - {"carrier"})
    )
    return deaths and f"a link died {deaths}" + (repairs and f", and was repaired {repairs}")
