"""The Prometheus endpoint. It serves one lab after another, and does work only when scraped."""

import errno
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Metric, start_http_server

from testbed.errors import InputError
from testbed.exporter import catalogue
from testbed.exporter.address import Address
from testbed.exporter.journal_tail import JournalTail, Read
from testbed.exporter.lab_state import LabState
from testbed.exporter.samples import samples


class _Followed(NamedTuple):
    lab: str
    tail: JournalTail
    lab_state: LabState


class Endpoint:
    def __init__(self, address: Address) -> None:
        self._followed: _Followed | None = None
        self._scrape_lock = threading.Lock()
        (registry := CollectorRegistry(auto_describe=True)).register(self)
        try:
            self._server, _ = start_http_server(address.port, address.host, registry)
        except (OSError, UnicodeError) as error:
            raise InputError(f"metrics cannot be served at {address}: {_reason(error)}") from None
        self.url = f"http://{address._replace(port=self._server.server_port)}/metrics"

    @contextmanager
    def following(
        self, lab: str, read: Read, interval_ns: int, job_hosts: Mapping[str, Sequence[str]]
    ) -> Iterator[None]:
        """Serve a lab's metrics for the length of the block.

        Every series is labelled with `lab`, so that no rate or alert spans two labs.
        """
        self._followed = _Followed(lab, JournalTail(read), LabState(interval_ns, job_hosts))
        try:
            yield
        finally:
            with self._scrape_lock:  # the journal is about to be closed
                self._followed = None

    def collect(self) -> list[Metric]:
        """Called by prometheus_client at each scrape."""
        families = {metric: _family(metric) for metric in catalogue.ALL}
        with self._scrape_lock:
            if self._followed:
                lab, tail, lab_state = self._followed
                now_ns = time.monotonic_ns()  # first, or a slow read makes nodes look silent
                for event in tail.new_events():
                    lab_state.add(event)
                for metric, labels, value in samples(lab_state, now_ns):
                    families[metric].add_sample(metric.name, labels | {"lab": lab}, value)
        return list(families.values())

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _family(metric: catalogue.Metric) -> Metric:
    stem = metric.name.removesuffix("_total")
    return Metric(stem, metric.help, "gauge" if stem == metric.name else "counter")


def _reason(error: OSError | UnicodeError) -> str:
    if not isinstance(error, OSError):
        return "that is not a host's name"
    if error.errno == errno.EADDRINUSE:
        return "that port is taken; give another, or 0 for any that is free"
    return str(error.strerror).lower()
