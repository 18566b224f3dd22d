"""Isolates a lab in anonymous network, mount, UTS, IPC and PID namespaces.

    caller -> starter -> shim -> init -> supervisor -> commands
                                      -> fork server -> agents, jobs, monitors
                      outside | inside the PID namespace

When init dies, the kernel kills every process inside, and with them go the namespaces, links and
mounts. So teardown is one signal and needs nothing on disk. The shim sends that signal when the
caller or the starter ends, in whatever way. If the shim itself is killed, init dies with it.

The fork server is made before the supervisor has been told anything, so no program has ever had the
fault schedule in its memory.
"""

import gc
import importlib
import os
import resource
import runpy
import signal
import socket
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import NoReturn

from testbed.linux import namespaces as ns
from testbed.linux import processes
from testbed.runtime import fork_server
from testbed.runtime.environment import SCRATCH

_NAMESPACES = ns.NET | ns.MOUNT | ns.UTS | ns.IPC | ns.PID
_NOT_ALLOWED = (
    "a lab needs root or unprivileged user namespaces, and neither is allowed here ({error}). "
    "Run it with sudo; or allow user namespaces (sysctl user.max_user_namespaces above 0, and on "
    "Ubuntu kernel.apparmor_restrict_unprivileged_userns=0); in a container, use --privileged"
)


def main() -> None:
    """Be the starter. Each call here returns only in a fork, and the last fork is a program."""
    caller, server_fd = map(int, sys.argv[1:3])
    caller_gone, starter_gone = os.pidfd_open(caller), os.pidfd_open(os.getpid())
    _import(sys.argv[3:])
    stop, listener_fd, journal_fd = fork_server.serve(
        socket.socket(fileno=server_fd), [caller_gone], _import
    )
    directory, name, backend = sys.argv[1:]
    os.setsid()
    with suppress(OSError):  # the caller's directory may be gone, or closed to it
        os.chdir(directory)
    privileges = _become_init(name, backend, [stop, caller_gone, starter_gone], listener_fd)
    _run_program(_start_supervisor(name, privileges, listener_fd, journal_fd))


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        with suppress(Exception):  # the program that needs it will fail in turn, and say why
            importlib.import_module(module)
    gc.freeze()  # or each fork's collections would copy every page


def _become_init(name: str, backend: str, endings: list[int], listener_fd: int) -> str:
    """Stay behind as the shim until one of `endings` is readable. Init gets its privileges."""
    try:
        privileges = _unshare()
    except OSError as error:
        sys.exit(_NOT_ALLOWED.format(error=error.strerror))

    shim_gone = os.pidfd_open(os.getpid())
    if init := os.fork():
        os.close(listener_fd)
        wait([*endings, os.pidfd_open(init)])
        os.kill(init, signal.SIGKILL)
        os.waitpid(init, 0)  # returns once the namespace is empty
        if backend == "docker":  # containers are the engine's children, and not init's
            from testbed.dataplane.backends import docker_engine

            docker_engine.remove_containers(name)
        os._exit(0)

    processes.die_with_parent()
    if wait([shim_gone], 0):  # the shim died before that took effect
        os._exit(1)
    for fd in (*endings, shim_gone):
        os.close(fd)
    return privileges


def _start_supervisor(
    name: str, privileges: str, listener_fd: int, journal_fd: int
) -> socket.socket:
    """Stay behind as init. In the lab's fork server, return the socket that it is to serve."""
    outside_proc = os.open("/proc", os.O_DIRECTORY)
    try:
        _set_up_mounts_and_limits()
    except OSError as error:
        sys.exit(_NOT_ALLOWED.format(error=error.strerror))
    clients_end, servers_end = fork_server.socket_pair()
    if not (supervisor := os.fork()):
        from testbed.lab.supervisor import Supervisor

        servers_end.close()
        Supervisor(name, journal_fd, privileges, outside_proc, clients_end).serve(
            socket.socket(fileno=listener_fd)
        )
    for fd in (listener_fd, journal_fd, outside_proc, clients_end.detach()):
        os.close(fd)
    if server := os.fork():
        servers_end.close()
        _reap_until(supervisor, server)
    return servers_end


def _run_program(server: socket.socket) -> None:
    """Stay behind as the fork server. In each fork, run a module as `python -m` would."""
    descriptors = fork_server.serve(server)
    sys.argv += map(str, descriptors)
    warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning, "runpy")
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


def _unshare() -> str:
    """Enter the new namespaces, and return which privileges the lab has.

    Root gets no user namespace, since routing daemons and BPF need real privileges.
    """
    try:
        ns.unshare(_NAMESPACES)
    except PermissionError:
        uid, gid = os.geteuid(), os.getegid()
        ns.unshare(ns.USER | _NAMESPACES)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
        Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
        return "user namespace"
    return "root"


def _set_up_mounts_and_limits() -> None:
    ns.mount("none", "/", flags=ns.RECURSIVE | ns.PRIVATE)
    ns.mount("proc", "/proc", "proc", ns.NO_SUID_DEV_EXEC)
    ns.mount("tmpfs", str(SCRATCH), "tmpfs")
    os.environ["TMPDIR"] = str(SCRATCH)
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def _reap_until(*pids: int) -> NoReturn:
    while os.wait()[0] not in pids:
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
