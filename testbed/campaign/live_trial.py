"""Runs one trial in a fresh live lab, with the packet captures and the metrics endpoint around it.

A trial that fails gives a journal that says why, so that the rest of the campaign can go on.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from testbed.campaign.partial import JournalSink
from testbed.campaign.plan import Plan, Trial, slug
from testbed.campaign.trial import imported_modules, program_modules, run_in
from testbed.campaign.trial_result import TrialResult, failure
from testbed.errors import InputError, MachineError
from testbed.lab.capture import WHOLE, Capture
from testbed.lab.client import OwnedLab, open_lab
from testbed.spec.backends import NETNS, BackendChoice

if TYPE_CHECKING:
    from testbed.exporter.endpoint import Endpoint


def run_trial(
    plan: Plan,
    trial: Trial,
    backend: BackendChoice = NETNS,
    folder: Path | None = None,
    endpoint: "Endpoint | None" = None,
    sink: JournalSink | None = None,
) -> TrialResult:
    """`folder` is for the campaign's captures, which are not made without one.

    `sink` is given the journal as it grows, from the start of the warm-up.
    """
    modules, fabric = program_modules(plan, trial), plan.fabric_under(trial.detector)
    imports = imported_modules(plan, trial)
    try:
        with ExitStack() as stack:
            lab = stack.enter_context(
                open_lab(fabric, plan.transport, backend, preload=modules, imports=imports)
            )
            captures = list(map(stack.enter_context, _captures(lab, plan, folder)))
            if endpoint:
                stack.enter_context(_export_metrics(lab, plan, endpoint))
            result = run_in(lab, plan, trial, sink)
        if missed := sum(capture.missed for capture in captures):
            result.mechanisms[f"capture in {trial.name}"] = f"missed {missed} frames"
        return result
    except (InputError, MachineError) as error:
        return failure(plan, trial, str(error))
    except Exception as error:  # the other trials may yet be sound
        return failure(plan, trial, f"{type(error).__name__}: {error}")


def _captures(lab: OwnedLab, plan: Plan, folder: Path | None) -> Iterator[Capture]:
    if folder is None:
        return
    for number, link in enumerate(plan.campaign.capture, 1):
        path = folder / f"{number}-{slug(link)}.pcap"
        yield Capture(lab.tap(link, plan.campaign.snaplen or WHOLE), path)


def _export_metrics(
    lab: OwnedLab, plan: Plan, endpoint: "Endpoint"
) -> AbstractContextManager[None]:
    """Metrics are labelled with the lab's random name. The trial's would reveal the scenario."""
    campaign, hosts = plan.campaign, {job.settings.name: job.settings.hosts for job in plan.jobs}
    interval_ns = campaign.telemetry.interval_ns(2 * len(plan.fabric.links), campaign.duration)
    return endpoint.following(lab.name, lab.peek, interval_ns, hosts)
