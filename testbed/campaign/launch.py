"""Builds a `Run` from the options that `testbed run` and `api.run` share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from testbed.campaign.dask_client import connect
from testbed.campaign.executor import Executor
from testbed.campaign.manifest import Manifest
from testbed.campaign.results import Folder
from testbed.campaign.run import Run
from testbed.campaign.series import Series
from testbed.campaign.simulation import Simulation
from testbed.campaign.warm_start import keeping_starter
from testbed.errors import InputError
from testbed.exporter import serving
from testbed.spec.backends import BackendChoice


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
    """`series` must have been made for this backend."""
    backend.check()
    if metrics is not None:
        _check_metrics(series, backend, scheduler)
    with (
        keeping_starter(series, scheduler),
        serving(metrics) as endpoint,
        connect(scheduler) if scheduler else nullcontext() as client,
    ):
        executor: Executor
        if backend.simulated:
            executor = Simulation(client)
        else:  # these need Linux
            from testbed.campaign.cluster import Cluster
            from testbed.campaign.local import Local

            executor = Cluster(client, backend) if client else Local(backend, endpoint)
        manifest, url = Manifest.of(series, backend), endpoint.url if endpoint else None
        yield Run(series, manifest, folder, executor, resume=resume, metrics_url=url)


def _check_metrics(series: Series, backend: BackendChoice, scheduler: str | None) -> None:
    if backend.simulated:
        raise InputError("--metrics serves a live lab's ports, so it cannot go with --backend sim")
    if scheduler:
        raise InputError("--metrics serves this machine's labs, so it cannot go with --scheduler")
    if not all(plan.campaign.telemetry.is_on for plan in series.plans):
        raise InputError(
            "--metrics has no port to show with telemetry: none; leave one of them out"
        )
