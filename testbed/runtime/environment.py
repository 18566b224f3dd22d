"""How a lab's programs are found and started, and where they keep their files."""

import mmap
import os
import sys
from pathlib import Path
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from testbed.fabric.graph import Fabric

SCRATCH = Path("/dev/shm")
"""Inside a lab, a tmpfs of its own, which goes when the lab does."""

_CALLERS_PATH = "TESTBED_CALLERS_PYTHONPATH"


def shared_memory(name: str, size: int) -> mmap.mmap:
    """Memory that is shared by every program of a lab that asks for this name. It starts zeroed."""
    fd = os.open(SCRATCH / name, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        os.ftruncate(fd, size)
        return mmap.mmap(fd, size)
    finally:
        os.close(fd)


def memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("testbed"), "r+b")


def node_commands(fabric: "Fabric", node: str) -> Path:
    """A folder that comes first on the PATH of a command on this node."""
    return SCRATCH / "commands" / str(list(fabric.nodes).index(node))


def search_path() -> str:
    """A PATH: the user's own, then the sbin folders, then what `make extras` has unpacked."""
    folders = ("usr/bin", "usr/sbin", "sbin")  # Debian 13 moved ifconfig to usr/sbin
    unpacked = [str(Path(sys.prefix, "mininet", folder)) for folder in folders]
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin", *unpacked])


def python_command(module: str, *arguments: object) -> list[str]:
    """The command that runs `module` in this Python, without the working directory on its path."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def python_environment() -> dict[str, str]:
    """An environment in which a program imports what this process does, with one BLAS thread."""
    path = os.pathsep.join(os.path.realpath(entry) for entry in sys.path)
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    paths = {"PYTHONPATH": path, _CALLERS_PATH: os.environ.get("PYTHONPATH", "")}
    return os.environ | threads | paths


def restore_callers_path() -> None:
    """Undo `python_environment`'s PYTHONPATH, since a user's command may have its own Python."""
    os.environ["PYTHONPATH"] = os.environ.pop(_CALLERS_PATH, "")
