"""What a simulated trial is given. It holds nothing about faults."""

from dataclasses import dataclass, field

from testbed.detect.machine import Detector
from testbed.fabric.graph import Fabric, Port
from testbed.jobs.settings import JobSettings
from testbed.spec import limits
from testbed.spec.hardware import Hardware
from testbed.spec.responses import RESPONSE_KINDS


@dataclass(frozen=True)
class Setup:
    fabric: Fabric
    hardware: Hardware
    detector: Detector
    response: str
    jobs: tuple[JobSettings, ...]
    seed: int
    warmup_ns: int
    duration_ns: int
    port_loads: dict[Port, float] = field(default_factory=dict)
    """What these ports should send, over the busiest NIC port. The ECMP hash is picked to match."""
    skips: bool = True
    """Whether steady stretches are skipped. It changes no result."""

    @property
    def keeps_tables(self) -> bool:
        """Whether whole routing tables are computed. If not, each route is worked out when used."""
        prepares_tables = RESPONSE_KINDS[self.response].max_links is not None
        return prepares_tables or len(self.fabric.links) <= limits.JOURNALLED_ROUTES_LINKS
