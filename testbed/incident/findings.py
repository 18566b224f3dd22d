"""All that an inquiry found. The answer and the JSON are both made from this alone."""

from dataclasses import dataclass, field
from typing import Literal

from testbed.faults.traces.events import JobEvent
from testbed.incident.cause import Cause, Fit, Suspects, span_ns
from testbed.incident.evidence import Evidence
from testbed.incident.failures import Failure
from testbed.incident.remedies import Remedies
from testbed.incident.replay import Replay, Replayer
from testbed.incident.setup import Setup

Agreement = Literal["agrees", "disagrees", "cannot-tell"]


@dataclass
class Findings:
    evidence: Evidence
    setup: Setup
    suspects: Suspects
    failures: list[Failure]
    failure: Failure | None
    """The one that is explained."""
    finished: JobEvent | None
    """If no job failed, the last line that says one ended well."""
    cause: Cause | None = None
    """With no failure in the logs, it is the fault that kills the job in the replay."""
    replayer: Replayer | None = None
    replay: Replay | None = None
    """With the settings as they were given, logged or assumed."""
    explanation: Replay | None = None
    """If that disagrees with the logs, one with a stated change that does not."""
    agreement: Agreement = "cannot-tell"
    is_confirmed: bool = False
    """A replay dies of the cause, at the given timeout or the one that the error's time implies."""
    remedies: Remedies | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def ended_too_soon(self) -> bool:
        """Whether the logs have the suspect back before the job's last retry."""
        if not self.cause:
            return False
        budget = self.setup.budget._replace(ib_timeout=self.cause.ib_timeout)
        return self.cause.fit == Fit.TOO_SHORT or span_ns(self.cause.burst) < budget.survives_ns

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        """It passes if a replay bears the logs out, and fails if every replay contradicts them."""
        if self.agreement == "cannot-tell" or (self.failure and not self.cause):
            return "inconclusive"
        return "pass" if self.agreement == "agrees" or self.is_confirmed else "fail"
