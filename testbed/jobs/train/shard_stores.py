"""Where shards are kept: in storage that all hosts share, or in one host's memory.

A shard gets its name only once it is whole. Another host's memory is reached over the fabric.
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
_PIECE_BYTES = 16 << 10


class Folder:
    def __init__(self, path: Path, rate_bps: int | None = None) -> None:
        """Each user of it reads and writes at `rate_bps`."""
        path.mkdir(parents=True, exist_ok=True)
        self._path, self._rate_bps = path, rate_bps

    def put(self, name: str, data: bytes) -> None:
        partial = self._path / f"{name}.{os.getpid()}.partial"
        with partial.open("wb", buffering=0) as file:
            file.writelines(self._paced(data))
        with _unless_forgotten(name):
            partial.rename(self._path / name)

    def get(self, name: str) -> bytes:
        with _unless_forgotten(name):
            return b"".join(self._paced((self._path / name).read_bytes()))

    def steps(self, ending: str = "") -> dict[str, int]:
        """Of the shards whose names end so."""
        names = (path.name for path in self._path.glob(f"*{ending}"))
        return {name: int(name.partition(".")[0]) for name in names}

    def forget(self, before_step: int, ending: str = "") -> None:
        for name, step in self.steps(ending).items():
            if step < before_step:
                (self._path / name).unlink(missing_ok=True)

    def _paced(self, data: bytes) -> Iterator[bytes]:
        if not self._rate_bps:
            yield data
            return
        start_s = time.monotonic()
        for offset in range(0, len(data), _PIECE_BYTES):
            yield (piece := data[offset : offset + _PIECE_BYTES])
            due_s = start_s + 8 * (offset + len(piece)) / self._rate_bps
            time.sleep(max(0, due_s - time.monotonic()))


@contextmanager
def _unless_forgotten(name: str) -> Iterator[None]:
    """A host that was stopped may wake to find that the job has moved on without it."""
    try:
        yield
    except FileNotFoundError:
        raise ConnectionError(f"{name} has been forgotten") from None


class Neighbour:
    def __init__(self, address: str) -> None:
        self._address = address

    def put(self, name: str, data: bytes) -> None:
        self._ask("PUT", name, data)

    def get(self, name: str) -> bytes:
        return self._ask("GET", name)

    def _ask(self, method: str, name: str, body: bytes | None = None) -> bytes:
        try:
            with closing(HTTPConnection(self._address, _PORT)) as connection:
                connection.request(method, f"/{name}", body)
                return connection.getresponse().read()
        except (OSError, HTTPException) as error:
            raise ConnectionError(error) from None


def server(memory: Folder, address: str) -> ThreadingTCPServer:
    """The other end of `Neighbour`. What it cannot do, it leaves unanswered."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._answer(memory.get(Path(self.path).name))

        def do_PUT(self) -> None:
            size = int(self.headers["Content-Length"])
            if len(data := self.rfile.read(size)) == size:
                memory.put(Path(self.path).name, data)
                self._answer(b"")

        def _answer(self, data: bytes) -> None:
            self.send_response_only(HTTPStatus.OK)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    return ThreadingTCPServer((address, _PORT), Handler)
