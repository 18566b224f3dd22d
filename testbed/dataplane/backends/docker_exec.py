"""A command in a container, run by the engine so that it is as confined as the container is."""

import os
import select
import signal
import socket
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import docker
from docker.errors import APIError
from docker.utils.socket import STDERR, frames_iter

from testbed.dataplane.backends import Launch
from testbed.errors import MachineError

# The engine has no way to signal a command, so the command first prints its pid.
_PRINT_PID = 'echo $$; exec "$@"'
_POLL_S, _MAX_POLLS = 0.01, 3000


class ContainerProcess:
    def __init__(
        self, api: docker.APIClient, container: str, node: str, launch: Launch, stdio: list[int]
    ) -> None:
        self._api, self._container = api, container
        self._stdio, self._terminal = stdio, launch.terminal
        self._ended = threading.Event()
        command = ["sh", "-c", _PRINT_PID, node, *launch.command]
        term = {"TERM": (launch.environment or {}).get("TERM", "dumb")} if launch.terminal else {}
        self._id = api.exec_create(
            container, command, stdin=True, tty=launch.terminal, environment=term
        )
        self._stream: Any = api.exec_start(self._id, tty=launch.terminal, socket=True)
        self._frames: Iterator[tuple[int, bytes]] = frames_iter(self._stream, launch.terminal)
        if launch.terminal:
            tty.setraw(stdio[0])  # the container has a terminal of its own
            self._resize()
        self._pid = self._read_pid()
        self._stdin_thread = threading.Thread(target=self._copy_stdin, daemon=True)
        self._stdin_thread.start()

    def wait(self) -> int:
        for stream, data in self._frames:
            self._write_output(stream, data)
        self._ended.set()
        self._stdin_thread.join()
        self._stream.close()
        for _ in range(_MAX_POLLS):
            if (status := self._api.exec_inspect(self._id)["ExitCode"]) is not None:
                return int(status)
            time.sleep(_POLL_S)
        raise MachineError("Docker did not say how the command ended")

    def send_signal(self, number: int) -> None:
        with suppress(APIError):  # it has just ended
            if number == signal.SIGWINCH:
                self._resize()
            elif not self._ended.is_set():
                kill = ["sh", "-c", f"kill -{number} -{self._pid}"]
                self._api.exec_start(self._api.exec_create(self._container, kill, user="0"))

    def _read_pid(self) -> int:
        output = b""
        for stream, data in self._frames:
            if stream == STDERR:
                self._write_output(stream, data)
            elif b"\n" in (output := output + data):
                break
        line, _, rest = output.partition(b"\n")
        if not line.strip().isdigit():
            raise MachineError(
                f"Docker could not run the command: {output.decode(errors='replace')}"
            )
        self._write_output(1, rest)
        return int(line)

    def _write_output(self, stream: int, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._stdio[stream], data) :]
        except OSError:
            self.send_signal(signal.SIGPIPE)

    def _copy_stdin(self) -> None:
        with socket.socket(fileno=os.dup(self._stream.fileno())) as connection, suppress(OSError):
            readable = select.poll()
            readable.register(self._stdio[0], select.POLLIN)
            while not self._ended.is_set():
                if readable.poll(50):
                    if not (data := os.read(self._stdio[0], 65536)):
                        return connection.shutdown(socket.SHUT_WR)
                    connection.settimeout(None)
                    connection.sendall(data)
        return None

    def _resize(self) -> None:
        if self._terminal:
            columns, lines = os.get_terminal_size(self._stdio[0])
            with suppress(APIError):
                self._api.exec_resize(self._id, lines, columns)
