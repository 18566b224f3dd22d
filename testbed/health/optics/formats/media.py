"""What the names of a module's type, such as `400GBASE-DR4`, say about it."""

import re
from collections.abc import Iterable

_LANES = re.compile(r"(?:[DEFLSV]RL?|[CS]WDM|PSM)([48])(?![0-9A-Z])", re.IGNORECASE)


def least_lanes(names: Iterable[str]) -> int:
    """How many optical lanes the module must have, or 0 if the names do not say."""
    return max((int(lanes) for name in names for lanes in _LANES.findall(name)), default=0)
