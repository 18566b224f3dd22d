"""Estimates each node's clock offset and drift from probes, after Huygens (NSDI 2018).

docs/explanation/clocks.md describes the method.
It reads only the timestamps that the nodes took, and never an event's true time.
"""

from testbed.health.clocks.delays import Delays as Delays
from testbed.health.clocks.delays import one_way_delays as one_way_delays
from testbed.health.clocks.timeline import Estimate as Estimate
from testbed.health.clocks.timeline import estimate as estimate
