"""Isolates a lab in anonymous network, mount, UTS, IPC and PID namespaces.

    caller -> shim -> init -> supervisor -> agents, jobs, commands
            outside | inside the PID namespace

When init dies, the kernel kills every process inside, and with them go the namespaces, links and
mounts. So teardown is one signal and needs nothing on disk. The shim sends that signal when the
caller ends, in whatever way. If the shim itself is killed, init dies with it.
"""

import os
import resource
import select
import signal
import socket
import sys
from pathlib import Path
from typing import NoReturn

from testbed.linux import namespaces as ns
from testbed.linux import processes
from testbed.runtime.environment import SCRATCH

_NAMESPACES = ns.NET | ns.MOUNT | ns.UTS | ns.IPC | ns.PID
_NOT_ALLOWED = (
    "a lab needs root or unprivileged user namespaces, and neither is allowed here ({error}). "
    "Run it with sudo; or allow user namespaces (sysctl user.max_user_namespaces above 0, and on "
    "Ubuntu kernel.apparmor_restrict_unprivileged_userns=0); in a container, use --privileged"
)


def main() -> NoReturn:
    name, backend = sys.argv[1:3]
    caller, listener_fd, journal_fd = map(int, sys.argv[3:])
    caller_gone = os.pidfd_open(caller)
    try:
        privileges = _unshare()
    except OSError as error:
        sys.exit(_NOT_ALLOWED.format(error=error.strerror))

    shim_gone = os.pidfd_open(os.getpid())
    if init := os.fork():
        os.close(listener_fd)
        _kill_when_done(init, caller_gone)
        if backend == "docker":  # containers are the engine's children, and not init's
            from testbed.dataplane.backends import docker_engine

            docker_engine.remove_containers(name)
        os._exit(0)

    processes.die_with_parent()
    if select.select([shim_gone], [], [], 0)[0]:  # the shim died before that took effect
        os._exit(1)
    outside_proc = os.open("/proc", os.O_DIRECTORY)
    try:
        _set_up_mounts_and_limits()
    except OSError as error:
        sys.exit(_NOT_ALLOWED.format(error=error.strerror))
    if supervisor := os.fork():
        os.close(listener_fd)
        _reap_until(supervisor)

    from testbed.lab.supervisor import Supervisor  # not before: unshare needs a single thread

    Supervisor(name, journal_fd, privileges, outside_proc).serve(socket.socket(fileno=listener_fd))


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


def _kill_when_done(init: int, caller_gone: int) -> None:
    """Kill init when the caller exits, writes a byte to standard input, or closes it."""
    select.select([sys.stdin, caller_gone, os.pidfd_open(init)], [], [])
    os.kill(init, signal.SIGKILL)
    os.waitpid(init, 0)  # returns once the namespace is empty


def _reap_until(supervisor: int) -> NoReturn:
    while os.wait()[0] != supervisor:
        pass
    os._exit(0)


if __name__ == "__main__":
    main()
