"""A running lab's telemetry, for Prometheus and Grafana. It shows nothing of the schedule."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from testbed.exporter.address import Address

if TYPE_CHECKING:
    from testbed.exporter.endpoint import Endpoint


@contextmanager
def serving(address: int | str | None) -> Iterator["Endpoint | None"]:
    """Serve metrics at `address`. With None, serve nothing and do not import the library."""
    if address is None:
        yield None
        return
    from testbed.exporter.endpoint import Endpoint

    with closing(Endpoint(Address.parse(address))) as endpoint:
        yield endpoint
