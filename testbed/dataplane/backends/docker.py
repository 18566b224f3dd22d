"""Hosts as containers of the user's image. Switches are bare namespaces.

A container's first process only reads from a connection that the supervisor holds, so it ends with
the lab however that ends, and the engine then removes it. The image's own command starts beside it,
once there is a network.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from testbed.dataplane.backends import Launch, Process, docker_engine
from testbed.dataplane.backends.docker_exec import ContainerProcess
from testbed.dataplane.backends.netns import NetnsBackend
from testbed.errors import MachineError, quote
from testbed.fabric.graph import Fabric
from testbed.linux.namespaces import Namespace

_THREADS = 4
_EXEC_WITHIN_S, _POLL_S = 10, 0.005
_REDIRECT_TO_LOG = 'exec "$@" >/proc/1/fd/1 2>/proc/1/fd/2'


class DockerBackend(NetnsBackend):
    def __init__(self, lab: str, image: str, outside_proc: int) -> None:
        """`outside_proc` is the machine's /proc, since the lab's own does not show containers."""
        self._lab, self._image, self._outside_proc = lab, image, outside_proc
        self._api = docker_engine.connect()
        self._default_command = docker_engine.default_command(self._api, image)
        self._ids: dict[str, str] = {}
        self._stdin_sockets: list[Any] = []
        self._pool = ThreadPoolExecutor(_THREADS)
        self.mechanism = f"docker {self._api.version()['Version']}, {image}"

    def boot(self) -> None:
        if self._default_command:
            list(self._pool.map(self._start_default_command, self._ids))

    def suspend(self, node: str, suspended: bool) -> None:
        """The container's first process is not stopped, so that it can still end with the lab."""
        super().suspend(node, suspended)
        if node in self._ids:
            script = f"kill -s {'STOP' if suspended else 'CONT'} -- -1"
            with docker_engine.explain_errors(f"signal the processes of {node}"):
                created = self._api.exec_create(self._ids[node], ["sh", "-c", script], user="0")
                self._api.exec_start(created)

    def run(self, node: str, launch: Launch, stdio: list[int]) -> Process:
        if node not in self._ids:
            return super().run(node, launch, stdio)
        with docker_engine.explain_errors(f"run a command on {node}"):
            return ContainerProcess(self._api, self._ids[node], node, launch, stdio)

    def _start_all(self, fabric: Fabric) -> dict[str, Namespace]:
        hosts = dict(
            zip(fabric.hosts, self._pool.map(self._start_container, fabric.hosts), strict=True)
        )
        return {name: hosts.get(name) or self._start_node(name) for name in fabric.nodes}

    def _start_container(self, host: str) -> Namespace:
        host_config = self._api.create_host_config(
            network_mode="none",
            auto_remove=True,
            security_opt=["no-new-privileges"],
            extra_hosts=self._names_on(host),
        )
        with docker_engine.explain_errors(
            f"start {host} from {quote(self._image)}, which must have sh"
        ):
            self._ids[host] = container = self._api.create_container(
                self._image,
                entrypoint=["sh", "-c", "read -r _"],
                hostname=host[:63],
                stdin_open=True,
                environment={"TESTBED_LAB": self._lab},
                labels={docker_engine.LABEL: self._lab, "flap-testbed.host": host},
                healthcheck={"test": ["NONE"]},
                host_config=host_config,
            )["Id"]
            self._stdin_sockets.append(
                self._api.attach_socket(container, {"stdin": 1, "stream": 1})
            )
            self._api.start(container)
            return self._namespace_of(self._api.inspect_container(container)["State"]["Pid"])

    def _namespace_of(self, pid: int) -> Namespace:
        """A container's namespaces. A remote engine's pid is some other process, and is refused."""
        process = open_process(self._outside_proc, pid, f"TESTBED_LAB={self._lab}")
        if process is None:
            raise MachineError("the Docker engine runs its containers out of this machine's sight")
        net, uts = (os.open(f"ns/{kind}", os.O_RDONLY, dir_fd=process) for kind in ("net", "uts"))
        os.close(process)
        return Namespace(os.getpid(), net, uts)

    def _start_default_command(self, host: str) -> None:
        with docker_engine.explain_errors(f"start the image's own command on {host}"):
            command = ["sh", "-c", _REDIRECT_TO_LOG, host, *self._default_command]
            self._api.exec_start(self._api.exec_create(self._ids[host], command), detach=True)


def open_process(
    proc: int, pid: int, variable: str, within_s: float = _EXEC_WITHIN_S
) -> int | None:
    """The process's folder in `proc`, once `variable` is in its environment, or else None.

    An engine calls a container started a moment before its runtime has executed the entry point.
    Until then the environment is the runtime's own, or empty, or closed to other users.
    """
    try:
        process = os.open(str(pid), os.O_DIRECTORY, dir_fd=proc)
    except FileNotFoundError:
        return None
    deadline = time.monotonic() + within_s
    is_last_look = False
    while not is_last_look:
        is_last_look = time.monotonic() >= deadline
        with (
            suppress(OSError),
            os.fdopen(os.open("environ", os.O_RDONLY, dir_fd=process), "rb") as environment,
        ):
            if variable.encode() in environment.read().split(b"\0"):
                return process
        time.sleep(_POLL_S)
    os.close(process)
    return None
