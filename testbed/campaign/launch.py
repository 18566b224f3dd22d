"""Builds a `Run` from the options that `testbed run` and `api.run` share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from testbed.campaign import cluster
from testbed.campaign.executor import Local
from testbed.campaign.manifest import Manifest
from testbed.campaign.results import Folder
from testbed.campaign.run import Run
from testbed.campaign.series import Series
from testbed.dataplane.backends import BackendChoice
from testbed.errors import InputError
from testbed.exporter import serving


@contextmanager
def prepare(
    series: Series,
    folder: Folder,
    backend: BackendChoice,
    *,
    resume: bool,
    scheduler: str | None,
    metrics: int | str | None = None,
) -> Iterator[Run]:
    if metrics is not None:
        _check_metrics(series, scheduler)
    with serving(metrics) as endpoint:
        local, url = Local(backend, endpoint), endpoint.url if endpoint else None
        with cluster.connect(scheduler, backend) if scheduler else nullcontext(local) as executor:
            manifest = Manifest.of(series, backend)
            yield Run(series, manifest, folder, executor, resume=resume, metrics_url=url)


def _check_metrics(series: Series, scheduler: str | None) -> None:
    if scheduler:
        raise InputError("--metrics serves this machine's labs, so it cannot go with --scheduler")
    if not all(plan.campaign.telemetry.is_on for plan in series.plans):
        raise InputError(
            "--metrics has no port to show with telemetry: none; leave one of them out"
        )
