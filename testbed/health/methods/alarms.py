"""Turns the alarms that a job's own checks raised into symptoms."""

from collections.abc import Iterator

from testbed import journal
from testbed.errors import InputError, quote
from testbed.health.observed import Observed
from testbed.health.symptoms import Symptom, Trouble, format_time

TROUBLE_OF_CHECK: dict[str, Trouble] = {
    "straggler": "slow-rank",
    "audit": "corruption",
    "known-answer": "corruption",
    "shadow": "corruption",
    "ecc": "memory-errors",
}


def alarms(observed: Observed) -> Iterator[Symptom]:
    """Yield the first alarm of each check about each culprit."""
    firsts = {
        (alarm.method, alarm.culprit): alarm for alarm in reversed(observed.all(journal.Alarm))
    }
    for alarm in reversed(firsts.values()):
        when = format_time(alarm.t_ns) + (
            f", in step {alarm.step}" if alarm.step is not None else ""
        )
        if (trouble := TROUBLE_OF_CHECK.get(alarm.method)) is None:
            raise InputError(
                f"the journal has an alarm from an unknown check, {quote(alarm.method)}"
            )
        yield Symptom(
            alarm.t_ns,
            alarm.method,
            alarm.culprit,
            trouble,
            f"at {when}: {alarm.evidence}",
            alarm.t_ns,
        )
