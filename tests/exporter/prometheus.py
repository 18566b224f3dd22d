"""Runs Debian's Prometheus and promtool for the tests, and scrapes an endpoint without them."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

from tests.machine import eventually

UNPACKED = Path(sys.prefix, "prometheus/usr/bin")


def program(name):
    assert UNPACKED.exists(), "there is no Prometheus to test with; run: make .venv/prometheus"
    return UNPACKED / name


def promtool(*arguments, **options):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def fetch(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as reply:
        return reply.read().decode()


def scrape(url):
    families = text_string_to_metric_families(fetch(url))
    return [sample for family in families for sample in family.samples]


@contextmanager
def reserved_port():
    """A port that is bound but not listening, so only a server that is told it can take it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def running(config):
    """Run Prometheus. Yields a function that queries it, once it has tried its target."""

    def query(expression):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        return [series["metric"] for series in json.loads(fetch(url))["data"]["result"]]

    def has_scraped():
        assert server.poll() is None, "Prometheus has ended"
        with suppress(OSError):
            return query("up")

    with reserved_port() as port:
        address = f"127.0.0.1:{port}"
        options = [f"--config.file={config}", f"--storage.tsdb.path={config.parent}/data"]
        command = [program("prometheus"), *options, f"--web.listen-address={address}"]
        with subprocess.Popen(command) as server:
            try:
                eventually(has_scraped, within_s=300)
                yield query
            finally:
                server.kill()
