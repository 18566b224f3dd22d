"""What the job's own checks said while it ran."""

from collections.abc import Iterator

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.signs import Sign, Trouble, moment

_TROUBLES: dict[str, Trouble] = {"straggler": "slow-rank", "ecc": "memory-errors"}


def alarms(seen: Observed) -> Iterator[Sign]:
    """The first of each method about each culprit."""
    firsts = {(it.method, it.culprit): it for it in reversed(seen.all(journal.Alarm))}
    for it in reversed(firsts.values()):
        when = moment(it.t_ns) + (f", in step {it.step}" if it.step is not None else "")
        trouble = _TROUBLES.get(it.method, "corruption")
        yield Sign(it.t_ns, it.method, it.culprit, trouble, f"at {when}: {it.evidence}", it.t_ns)
