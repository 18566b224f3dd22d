"""A Docker engine of the tests' own.

It has network and mount namespaces to itself, so it makes no bridge, rule or socket on the machine,
and any engine that is already running is left alone.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.machine import eventually

UNPACKED = Path(sys.prefix, "docker")
OWN_NETWORK = 'ip link set lo up; mount -t tmpfs tmpfs /run; exec "$@"'


@dataclass(frozen=True)
class Engine:
    pid: int
    environment: dict

    @property
    def beside(self):
        """A command prefix: in the engine's network, from where its containers can be reached."""
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net"]

    def docker(self, *arguments, **options):
        command, environment = ["docker", *map(str, arguments)], os.environ | self.environment
        done = subprocess.run(command, env=environment, capture_output=True, timeout=900, **options)
        assert done.returncode == 0, (done.stdout + done.stderr).decode()[-4000:]
        return done.stdout.decode()

    def import_busybox(self, name, *changes):
        busybox = UNPACKED / "bin/busybox"
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as image:
            image.add(busybox, "bin/busybox")
            for applet in set(subprocess.check_output([busybox, "--list"], text=True).split()):
                link = tarfile.TarInfo(f"bin/{applet}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                if applet != "busybox":
                    image.addfile(link)
        options = [f"--change={change}" for change in changes]
        self.docker("import", *options, "-", name, input=archive.getvalue())
        return name


@contextmanager
def private_engine():
    assert UNPACKED.exists(), "there is no Docker engine to start; run: make .venv/docker"
    home = Path(tempfile.mkdtemp(prefix="engine-"))  # a socket's path must be short
    environment = {
        "DOCKER_HOST": f"unix://{home}/socket",
        "DOCKER_CONFIG": f"{home}/client",
        "PATH": f"{UNPACKED}/usr/bin:{UNPACKED}/usr/sbin:{os.environ['PATH']}",
    }
    settings = {
        "hosts": [environment["DOCKER_HOST"]],
        **{key: f"{home}/{key}" for key in ("data-root", "exec-root", "pidfile")},
        "deprecated-key-path": f"{home}/key.json",
        "bridge": "none",
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "cgroup-parent": "/",  # so that a container's CPU shares count against all else
        "shutdown-timeout": 1,
        **dict.fromkeys(("iptables", "ip-forward", "ip-masq"), False),
    }
    (home / "settings.json").write_text(json.dumps(settings))
    walls = ["unshare", "--net", "--mount", "sh", "-ec", OWN_NETWORK, "sh"]
    command = [*walls, "dockerd", "--config-file", home / "settings.json"]
    with (log := home / "log").open("wb") as output:
        daemon = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output
        )
    try:
        eventually(lambda: daemon.poll() is not None or "API listen" in log.read_text(), 300)
        assert daemon.poll() is None, log.read_text()[-4000:]
        yield Engine(daemon.pid, environment)
    finally:
        daemon.terminate()
        daemon.wait(120)
        shutil.rmtree(home)
