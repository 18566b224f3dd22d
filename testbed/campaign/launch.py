"""Puts a run together from what a user asks for, by command or from Python alike."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from testbed.campaign import cluster
from testbed.campaign.manifest import Manifest
from testbed.campaign.results import Folder
from testbed.campaign.run import Run
from testbed.campaign.series import Series
from testbed.campaign.venue import Here
from testbed.lab.backends import Choice


@contextmanager
def prepare(
    series: Series, folder: Folder, backend: Choice, *, resume: bool, scheduler: str | None
) -> Iterator[Run]:
    place = cluster.connect(scheduler, backend) if scheduler else nullcontext(Here(backend))
    with place as venue:
        yield Run(series, Manifest.of(series, backend), folder, venue, resume=resume)
