"""A routed fabric for Mininet. It needs no controller and no Open vSwitch:

    sudo mn --custom THIS_FILE --topo fabric --test pingall

Each switch is a Linux router with static routes over all equal paths, and links are shaped.
"""

from subprocess import PIPE, STDOUT
from typing import Any

from mininet.node import Host, Switch
from mininet.topo import Topo


def configure(node: Any) -> None:
    setup = node.params["setup"]
    node.cmd("sysctl -q -e -w", *setup["sysctl"])
    for tool in ("ip", "tc"):
        batch = node.popen([tool, "-batch", "-"], stdin=PIPE, stdout=PIPE, stderr=STDOUT)
        output, _ = batch.communicate("\n".join([*setup[tool], ""]).encode())
        if batch.returncode:
            raise RuntimeError(f"{node.name}: {output.decode()}")


class RoutedHost(Host):
    def config(self, **_: Any) -> None:
        configure(self)

    def IP(self, intf: Any = None) -> str:
        return str(self.params["ip"])


class Router(Switch):
    controlIntf = None

    def start(self, controllers: Any) -> None:
        configure(self)


class FabricTopo(Topo):
    def build(self, plan: dict[str, Any]) -> None:
        for name, (address, setup) in plan["hosts"].items():
            self.addHost(name, cls=RoutedHost, ip=address, setup=setup)
        for number, (name, setup) in enumerate(plan["switches"].items(), 1):
            self.addSwitch(name, cls=Router, inNamespace=True, dpid=f"{number:x}", setup=setup)
        for a, a_port, b, b_port, rate_mbit in plan["links"]:
            self.addLink(a, b, intfName1=a_port, intfName2=b_port, bw=rate_mbit, up=None)
