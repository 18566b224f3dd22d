"""Puts the simulator's parts together, and runs one trial."""

from collections.abc import Iterable

from testbed import journal
from testbed.errors import MachineError
from testbed.faults.fault import Fault
from testbed.sim.agenda import Agenda
from testbed.sim.flooding import Flooding
from testbed.sim.forwarding import Forwarding
from testbed.sim.injector import Injector
from testbed.sim.nodes import Node
from testbed.sim.recorder import Recorder
from testbed.sim.sessions import Sessions, boot_ns
from testbed.sim.setup import Setup
from testbed.sim.traffic import Traffic
from testbed.sim.wires import Wires


def simulate(setup: Setup, faults: Iterable[Fault], stall_limit_ns: int) -> list[journal.Event]:
    """The trial's journal after its header, timed from time zero."""
    fabric, hardware = setup.fabric, setup.hardware
    agenda = Agenda(min(boot_ns(setup), -2 * setup.warmup_ns) - hardware.route)
    recorder, wires = Recorder(joins_steps=setup.skips), Wires(fabric, hardware.cable, setup.seed)
    forwarding = Forwarding(setup, agenda, recorder.write)
    flooding = Flooding(fabric, wires, agenda, hardware.flooding)
    nodes = {
        name: Node(name, setup, agenda, forwarding, flooding, recorder) for name in fabric.nodes
    }
    flooding.nodes.update(nodes)
    traffic = Traffic(setup, agenda, wires, forwarding, recorder)
    forwarding.view_of = lambda node: nodes[node].view.dead
    forwarding.before_landing, forwarding.on_landing = traffic.catch_up, traffic.on_landing
    sessions = Sessions(setup, agenda, wires, nodes, traffic.uses)
    injector = Injector(setup, agenda, wires, nodes, sessions, flooding, traffic, recorder)
    injector.play(faults, stall_limit_ns)
    error = None
    try:
        agenda.run_until(setup.duration_ns)
        traffic.stop()
    except MachineError as failure:
        error = str(failure)
    return [*recorder.events(), journal.End(setup.duration_ns + 1, error)]
