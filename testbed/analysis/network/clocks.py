"""Scores the estimates of the nodes' clocks against the true clocks, which no estimator sees."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.row import TrialRow
from testbed.columns import PerTrial
from testbed.health.clocks import Estimate, estimate
from testbed.journal.clocks import reference

_MOMENTS = 21
_UNCORRECTED = Estimate(0, 0.0)


def of_trial(record: Record) -> TrialRow:
    row = TrialRow()
    if record.all(journal.Clock):
        estimates = estimate(record.all(journal.Probes), links_of(record))
        if (errors_us := residuals_ns(record, estimates) / 1e3).size:
            row.set(PerTrial.clock_error_us, float(np.median(errors_us)))
            row.set(PerTrial.clock_worst_us, float(errors_us.max()))
    return row


def links_of(record: Record) -> dict[str, tuple[str, str]]:
    return {link: (a, b) for link, (a, b, _) in record.trial.links.items()}


def residuals_ns(record: Record, estimates: Mapping[str, Estimate]) -> NDArray[np.float64]:
    """The absolute clock error of each node but the reference, sampled evenly over the trial.

    A node without an estimate is not dropped: its clock counts as it stands.
    """
    root = reference(links_of(record).values())
    moments_ns = [record.end_ns * step // (_MOMENTS - 1) for step in range(_MOMENTS)]
    residuals = [
        estimates.get(clock.node, _UNCORRECTED).corrected(clock.reading(t_ns)) - t_ns
        for clock in record.all(journal.Clock)
        if clock.node != root
        for t_ns in moments_ns
    ]
    return np.array([abs(residual) for residual in residuals], dtype=float)
