"""Ways to look at a live lab without the code under test: ping, ip, tc and sockets."""

import json
import sys

from testbed.fabric.generators import generate
from testbed.lab.client import open_lab
from testbed.spec.topology import Rail


def rail_lab(**settings):
    return open_lab(generate(Rail(**settings)))


def output(lab, node, *command):
    done = lab.exec(node, command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def python(lab, node, code):
    return output(lab, node, sys.executable, "-c", code).strip()


def ask(lab, node, command):
    tool, *words = command.split()
    return json.loads(output(lab, node, tool, "-json", "-stats", *words))


def reaches(lab, node, address):
    return lab.exec(node, ["ping", "-c2", "-i0.2", "-W0.3", address]).returncode == 0


def has_carrier(lab, node, port):
    return "LOWER_UP" in ask(lab, node, f"ip link show {port}")[0]["flags"]


def packets_in(lab, node):
    """The IP packets that have reached this node."""
    names, values = (
        line.split() for line in output(lab, node, "cat", "/proc/net/snmp").split("\n")[:2]
    )
    return int(values[names.index("InReceives")])


def drop_flooded_frames(lab, fabric):
    link_state = "protocol 0x88b5 u32 match u8 3 0xff at 0 action mirred egress redirect dev lo"
    for node, ports in fabric.ports.items():
        for port in ports:
            output(lab, node, *f"tc qdisc add dev {port.name} clsact".split())
            output(lab, node, *f"tc filter add dev {port.name} egress {link_state}".split())


def signal_node(lab, node, name):
    """Send a signal to every process on a node."""
    there = '[ "$process/ns/net" -ef /proc/$$/ns/net ] && [ "$process" != /proc/$$ ]'
    each = f"if {there}; then kill -{name} ${{process#/proc/}}; fi"
    output(lab, node, "sh", "-c", f"for process in /proc/[0-9]*; do {each}; done; true")
