"""What the names of a module's type, such as `QSFP-DD` and `400GBASE-DR4`, say about it."""

import re
from collections.abc import Iterable

HIGH_POWER_LANES = 8

_LANES = re.compile(r"(?:[DEFLSV]RL?|[CS]WDM|PSM)([48])(?![0-9A-Z])", re.IGNORECASE)
_HIGH_POWER = re.compile(
    r"\bOSFP|QSFP(?:56)?[-_ ]?DD|\bQDD|QSFP112|(?<![0-9])[48]00G|1\.6T|\b[NX]DR\b|\bDCO\b"
    r"|coherent|\bOSNR|dispersion",  # only a coherent module has these monitors
    re.IGNORECASE,
)


def least_lanes(names: Iterable[str]) -> int:
    """How many optical lanes the module must have, or 0 if the names do not say."""
    return max((int(lanes) for name in names for lanes in _LANES.findall(name)), default=0)


def is_high_power(names: Iterable[str]) -> bool:
    """Whether it is coherent, or of 400G or more. Such a module is built to run warm."""
    return any(map(_HIGH_POWER.search, names))
