"""Builds a fabric from a Mininet `Topo`'s cabling. Addresses and routes remain the lab's."""

import math
import runpy
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from traceback import extract_tb
from typing import Any

from testbed.errors import FieldError, InputError, MachineError, did_you_mean, printable, quote
from testbed.fabric.graph import Cabling, End, Fabric, Node, Role
from testbed.fabric.physical import Physical
from testbed.spec import limits
from testbed.spec.topology import Mininet, RatedTopology
from testbed.spec.units import RATE, TIME

_NOT_CARRIED_OVER = ("loss", "jitter", "max_queue_size")


def load_topo(spec: Mininet) -> Any:
    if not find_spec("mininet"):
        raise MachineError("a Mininet topology needs the mininet extra: pip install '.[mininet]'")
    from mininet.util import splitArgs

    if spec.file and not Path(spec.file).is_file():
        raise FieldError(f"there is no file {quote(spec.file)}", "file")
    try:
        with redirect_stdout(sys.stderr):  # what it prints is not the command's data
            topos = runpy.run_path(spec.file).get("topos") if spec.file else _built_in_topos()
            if not (topos and isinstance(topos, dict)):
                raise FieldError("it must end with topos = {'name': YourTopo}, as for mn", "file")
            if spec.topo is None and len(topos) > 1:
                raise FieldError(f"the file has several; {did_you_mean('', topos)}", "topo")
            name, arguments, options = splitArgs(spec.topo or next(iter(topos)))
            if name not in topos:
                raise FieldError(f"there is no {quote(name)}; {did_you_mean(name, topos)}", "topo")
            return topos[name](*arguments, **options)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        lines = [f.lineno for f in extract_tb(error.__traceback__) if f.filename == spec.file]
        where = f"{spec.file}:{lines[-1]}" if lines else spec.file or spec.topo
        raise FieldError(printable(f"{where}: {type(error).__name__}: {error}")) from None


def from_topo(topo: Any, spec: RatedTopology) -> Fabric:
    if not hasattr(topo, "links"):
        raise FieldError(f"{quote(type(topo).__name__)} is not a Topo")
    hosts, links = topo.hosts(), topo.links(sort=True, withInfo=True)
    if len(links) > limits.DESCRIBED_LINKS:
        raise FieldError(f"{len(links):,} links are past the limit of {limits.DESCRIBED_LINKS:,}")
    is_host, switched = set(hosts).__contains__, bool(topo.switches())
    cables, delays_ns = [], []
    links.sort(key=lambda link: _host_port(link[2], is_host))
    for _, _, info in links:
        ends = [End(info[f"node{n}"], _port_name(info, n)) for n in (1, 2)]
        a, b = sorted(ends, key=lambda end: not is_host(end.node))
        if a.node == b.node or (switched and is_host(b.node)):
            raise FieldError(f"{a}, {b}: a link must lead to a switch, and not back to its own")
        try:
            cables.append(Cabling(a, b, _rate_bps(info, spec.rate)))
            delays_ns.append(_delay_ns(info))
        except ValueError as error:
            raise FieldError(printable(f"the link from {a} to {b}: {error}")) from None
    leaves = {cable.b.node for cable in cables if is_host(cable.a.node)}
    roles: dict[str, Role] = dict.fromkeys(hosts, "host")
    roles |= {name: "leaf" if name in leaves else "spine" for name in topo.switches()}
    nodes = [Node(_valid_node_name(name), role) for name, role in roles.items()]
    fabric = Fabric(nodes, cables, mtu=spec.mtu, round_trip_ns=spec.round_trip)
    delayed = zip(fabric.links, delays_ns, strict=True)
    fabric.physical = Physical({link: delay_ns for link, delay_ns in delayed if delay_ns})
    ignored = Counter(key for _, _, info in links for key in _NOT_CARRIED_OVER if info.get(key))
    fabric.skipped = [f"{key} on {count} of the Topo's links" for key, count in ignored.items()]
    _check_connected(fabric)
    return fabric


def _built_in_topos() -> dict[str, Any]:
    from mininet import topo, topolib

    flat = {"minimal": topo.MinimalTopo, "single": topo.SingleSwitchTopo, "linear": topo.LinearTopo}
    return flat | {"tree": topolib.TreeTopo, "torus": topolib.TorusTopo}


def _host_port(info: dict[str, Any], is_host: Callable[[str], bool]) -> float:
    """A sort key for links, so that a host's rails follow the order of its ports."""
    return min((info[f"port{n}"] for n in (1, 2) if is_host(info[f"node{n}"])), default=math.inf)


def _port_name(info: dict[str, Any], end: int) -> str:
    return str(info.get(f"intfName{end}") or f"eth{info[f'port{end}']}")


def _valid_node_name(name: object) -> str:
    if not (isinstance(name, str) and name.isprintable()) or ":" in name or "--" in name:
        raise FieldError(f'{quote(name)} cannot name a node: use text without ":" or "--"')
    return name


def _rate_bps(info: dict[str, Any], default_bps: int) -> int:
    rate_bps = round(RATE.parse(f"{info['bw']}Mbit")) if info.get("bw") else default_bps
    if not limits.RATE_BPS[0] <= rate_bps <= limits.RATE_BPS[1]:
        least, most = map(RATE.show, limits.RATE_BPS)
        raise FieldError(f"bw={info['bw']} is outside the limits of {least} to {most}")
    return rate_bps


def _delay_ns(info: dict[str, Any]) -> int:
    """A link's delay. As in tc and Mininet, a bare number is microseconds."""
    written = str(info.get("delay") or 0)
    delay_ns = round(TIME.parse(written + "us" * written[-1].isdigit()))
    if delay_ns > limits.DELAY_NS:
        raise FieldError(f"delay={written} is past the limit of {TIME.show(limits.DELAY_NS)}")
    return delay_ns


def _check_connected(fabric: Fabric) -> None:
    """Refuse a fabric in which some node cannot be reached through nodes that forward."""
    if len(fabric.hosts) < 2:
        raise FieldError("a fabric needs at least two hosts")
    if fabric.is_mesh and len(fabric.hosts) > limits.MESH_HOSTS:
        raise FieldError(f"past the limit of {limits.MESH_HOSTS} hosts without switches")
    reached = [next(filter(fabric.forwards, fabric.nodes))]
    seen = set(reached)
    for node in reached:
        onward = {port.neighbour for port in fabric.ports[node]} - seen
        seen |= onward
        reached += filter(fabric.forwards, onward)
    for node in fabric.nodes:
        if node not in seen:
            message = f"no path through switches joins {node} to {reached[0]}"
            raise FieldError(f"{message}; hosts do not forward, so add a router with addSwitch")
        if fabric.is_host(node) and fabric.rails_of(node) > limits.RAILS:
            raise FieldError(f"{node} is past the limit of {limits.RAILS} ports on a host")
