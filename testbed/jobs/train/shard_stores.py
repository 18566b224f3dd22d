"""The stores for checkpoint shards: storage that all hosts share, and each host's memory.

A shard gets its final name only once it is complete. Another host's memory is reached by HTTP over
the fabric.
"""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

_PORT = 29_400
_CHUNK_BYTES = 16 << 10


class LocalStore:
    """A directory of shards, which models shared storage or this host's memory."""

    def __init__(self, path: Path, rate_bps: int | None = None) -> None:
        """Each read and each write is paced to `rate_bps`, if that is given."""
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._rate_bps = path, rate_bps

    def put(self, name: str, data: bytes) -> None:
        partial = self._path / f"{name}.{os.getpid()}.partial"
        with partial.open("wb", buffering=0) as file:
            file.writelines(self._paced(data))
        with _deleted_as_connection_error(name):
            partial.rename(self._path / name)

    def get(self, name: str) -> bytes:
        with _deleted_as_connection_error(name):
            return b"".join(self._paced((self._path / name).read_bytes()))

    def steps(self, suffix: str = "") -> dict[str, int]:
        """The step of each shard whose name has this suffix."""
        names = (path.name for path in self._path.glob(f"*{suffix}"))
        return {name: int(name.partition(".")[0]) for name in names}

    def delete_before(self, before_step: int, suffix: str = "") -> None:
        for name, step in self.steps(suffix).items():
            if step < before_step:
                (self._path / name).unlink(missing_ok=True)

    def _paced(self, data: bytes) -> Iterator[bytes]:
        if not self._rate_bps:
            yield data
            return
        start_s = time.monotonic()
        for offset in range(0, len(data), _CHUNK_BYTES):
            yield (chunk := data[offset : offset + _CHUNK_BYTES])
            due_s = start_s + 8 * (offset + len(chunk)) / self._rate_bps
            time.sleep(max(0, due_s - time.monotonic()))


@contextmanager
def _deleted_as_connection_error(name: str) -> Iterator[None]:
    """A host that was stopped may resume to find that the job has deleted its shard."""
    try:
        yield
    except FileNotFoundError:
        raise ConnectionError(f"{name} has been deleted") from None


class RemoteStore:
    """Another host's memory."""

    def __init__(self, address: str) -> None:
        self._address = address

    def put(self, name: str, data: bytes) -> None:
        self._request("PUT", name, data)

    def get(self, name: str) -> bytes:
        return self._request("GET", name)

    def _request(self, method: str, name: str, body: bytes | None = None) -> bytes:
        try:
            with closing(HTTPConnection(self._address, _PORT)) as connection:
                connection.request(method, f"/{name}", body)
                return connection.getresponse().read()
        except (OSError, HTTPException) as error:
            raise ConnectionError(error) from None


def server(memory: LocalStore, address: str) -> ThreadingTCPServer:
    """The HTTP server behind `RemoteStore`. It closes a request that fails without responding."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._respond(memory.get(Path(self.path).name))

        def do_PUT(self) -> None:
            size = int(self.headers["Content-Length"])
            if len(data := self.rfile.read(size)) == size:
                memory.put(Path(self.path).name, data)
                self._respond(b"")

        def _respond(self, data: bytes) -> None:
            self.send_response_only(HTTPStatus.OK)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    return ThreadingTCPServer((address, _PORT), Handler)
