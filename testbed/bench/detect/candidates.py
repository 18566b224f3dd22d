"""The detectors that `testbed bench detect` measures, with their settings and fabrics."""

from dataclasses import dataclass

from testbed.bench.campaigns import Settings
from testbed.spec.units import MS, S

FABRICS: dict[int, Settings] = {
    6: {"kind": "rail", "hosts": 2, "rails": 2, "spines": 1},
    24: {"kind": "rail", "hosts": 4, "rails": 4, "spines": 2},
    96: {"kind": "rail", "hosts": 8, "rails": 8, "spines": 4},
    640: {"kind": "rail", "hosts": 64, "rails": 8, "pods": 4, "spines": 4},
}
"""By number of links. The daemons get the smallest, on which two cores are enough for them."""

FAST_FAULTS, SLOW_FAULTS = 100, 6


@dataclass(frozen=True)
class Candidate:
    name: str
    links: int
    detector: Settings
    faults: int = FAST_FAULTS
    """How many faults it meets in each mode."""
    rejoin_ns: int = 50 * MS
    """How long a link is left alone after its repair."""
    own_timers: Settings | None = None


def _bird(interval_ms: int) -> Candidate:
    return Candidate(
        f"bird-bfd {interval_ms}ms x3", 6, {"kind": "bird-bfd", "interval": f"{interval_ms}ms"}
    )


def controls(token: Candidate, interval_ns: int) -> list[Candidate]:
    """Two heartbeats with the token's runtime, fabric and frame rate: plain, and in echo mode."""
    control = {"kind": "heartbeat", "runtime": "kernel"}
    suffix = token.name.removeprefix("token")
    return [
        Candidate(f"control{suffix}", token.links, {**control, "interval": f"{interval_ns}ns"}),
        Candidate(
            f"control echo{suffix}",
            token.links,
            {**control, "interval": f"{2 * interval_ns}ns", "echo": True},
        ),
    ]


TOKEN = Candidate("token", 96, {"kind": "token"})
TOKEN_4X4 = Candidate("token", 24, {"kind": "token"})
TOKEN_4X4_TUNED = Candidate("token 400us", 24, {"kind": "token", "interval": "400us"})
TOKEN_640 = Candidate("token", 640, {"kind": "token"}, SLOW_FAULTS, S)
BIRDS = [_bird(interval_ms) for interval_ms in (1, 2, 3, 5, 10)]
BIRD = BIRDS[-1]
# FRR sends once a second while a session is down.
FRR = Candidate("frr-bfd 10ms x3", 6, {"kind": "frr-bfd", "interval": "10ms"}, rejoin_ns=2200 * MS)
OTHERS = [
    Candidate("token, no hurry", 96, {"kind": "token", "hurry": False}),
    Candidate("token, user space", 24, {"kind": "token", "runtime": "user"}),
    Candidate("heartbeat 10ms x3", 24, {"kind": "heartbeat", "interval": "10ms"}),
    Candidate("heartbeat 300ms x3", 24, {"kind": "heartbeat"}, SLOW_FAULTS, S),
    Candidate("phi 300ms", 24, {"kind": "phi"}, SLOW_FAULTS, S),
    Candidate("frr-bfd 300ms x3", 6, {"kind": "frr-bfd"}, SLOW_FAULTS, 3 * S),
    Candidate("frr-bgp hold 3s", 6, {"kind": "frr-bgp", "hold": "3s"}, SLOW_FAULTS, 5 * S),
]
