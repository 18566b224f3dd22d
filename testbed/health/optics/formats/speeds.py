"""Parses the speed and width at which mlxlink says that a link runs, and could run."""

import re
from collections.abc import Mapping

from testbed.spec.infiniband import GENERATION, LANE_GBPS

_INFINIBAND = re.compile(GENERATION)
_ETHERNET = re.compile(r"(?<![\w.])([0-9]{1,4}(?:\.5)?)G(?:bE)?(?:_([0-9]{1,2})X)?")
_WIDTH = re.compile(r"\b([0-9]{1,2})x", re.IGNORECASE)
_PORT_LANES = 4
"""An InfiniBand port has no more, though a twin-port cable offers eight."""

Modes = dict[float, list[int]]


def speeds(fields: Mapping[str, str]) -> dict[str, int | str | None]:
    """The link's actual and rated speed and width. Rated is the best that port and cable share."""
    width = max(map(int, _WIDTH.findall(fields.get("Width", ""))), default=None)
    port, cable = (
        " ".join(text for key, text in fields.items() if key.startswith(start))
        for start in ("Enabled Link Speed", "Supported Cable Speed")
    )
    generation = rated_generation = None
    if found := _INFINIBAND.search(fields.get("Speed", "")):
        common = set(_INFINIBAND.findall(port)) & set(_INFINIBAND.findall(cable))
        generation = found[0]
        rated_generation = max(common, key=list(LANE_GBPS).index, default=None)
        offered = map(int, _WIDTH.findall(fields.get("IB Cable Width", "")))
        rated_width = max((n for n in offered if n <= max(_PORT_LANES, width or 0)), default=None)
        gbps = LANE_GBPS[generation] * (width or 0)
        rated_gbps = LANE_GBPS[rated_generation] * (width or 0) if rated_generation else 0
    else:
        gbps = max(_modes(fields.get("Speed", "")), default=0)
        shared = _shared_modes(_modes(port), _modes(cable))
        rated_gbps = max(shared, default=0)
        rated_width = min(shared.get(rated_gbps, [0])) or None
    return {
        "speed_bps": round(gbps * 1e9) or None,
        "rated_bps": round(rated_gbps * 1e9) or None,
        "width": width or None,
        "rated_width": rated_width,
        "generation": generation,
        "rated_generation": rated_generation,
    }


def _shared_modes(port: Modes, cable: Modes) -> Modes:
    """The rates that both offer on the same number of lanes. A width of 0 was not given."""
    shared = {
        gbps: [a and b for a in port[gbps] for b in cable[gbps] if a == b or not (a and b)]
        for gbps in port.keys() & cable.keys()
    }
    return {gbps: widths for gbps, widths in shared.items() if widths}


def _modes(text: str) -> Modes:
    """The Ethernet rates in `text`, in Gbit/s, each with the widths that are listed for it."""
    modes: Modes = {}
    for gbps, width in _ETHERNET.findall(text):
        modes.setdefault(float(gbps), []).append(int(width or 0))
    return modes
