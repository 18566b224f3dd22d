"""The Docker engine, and the label by which a lab knows its own containers."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import docker
from docker.errors import APIError, DockerException, NotFound

from testbed.errors import MachineError, printable, quote

LABEL = "flap-testbed.lab"

_SWEEP_INTERVAL_S, _MAX_SWEEPS = 0.1, 300
_EMPTY_SWEEPS = 3


def connect() -> docker.APIClient:
    if not (address := os.environ.get("DOCKER_HOST") or "unix://").startswith("unix://"):
        raise MachineError(
            f"DOCKER_HOST is {quote(address)}, but the engine must be this machine's"
        )
    try:
        return docker.from_env(max_pool_size=64).api
    except DockerException:
        where = address.removeprefix("unix://") or "/var/run/docker.sock"
        raise MachineError(
            f"no Docker engine answers at {printable(where)}; start one, or name it in DOCKER_HOST"
        ) from None


@contextmanager
def explain_errors(what: str) -> Iterator[None]:
    """Turn an error in the block into a `MachineError` that says what Docker could not do."""
    try:
        yield
    except (DockerException, OSError) as error:
        cause = error.explanation if isinstance(error, APIError) else error
        raise MachineError(f"Docker could not {what}: {printable(str(cause))}") from None


def default_command(api: docker.APIClient, image: str) -> list[str]:
    """What the image runs by default. A missing image is an error, and is never pulled."""
    with explain_errors(f"look for the image {quote(image)}"):
        try:
            config = api.inspect_image(image)["Config"] or {}
        except NotFound:
            message = f"Docker has no image {quote(image)}; build it, or fetch it with docker pull"
            raise MachineError(message) from None
    return [*(config.get("Entrypoint") or ()), *(config.get("Cmd") or ())]


def remove_containers(lab: str) -> None:
    """Remove this lab's containers, even one that the engine was still creating as it ended."""
    api, empty_sweeps = connect(), 0
    for _ in range(_MAX_SWEEPS):
        found = api.containers(all=True, quiet=True, filters={"label": f"{LABEL}={lab}"})
        for container in found:
            with suppress(APIError):  # it is already being removed
                api.remove_container(container["Id"], v=True, force=True)
        if (empty_sweeps := 0 if found else empty_sweeps + 1) == _EMPTY_SWEEPS:
            return
        time.sleep(_SWEEP_INTERVAL_S)
