"""Groups the probes' timestamps by link and direction."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.journal import Probes

Links = Mapping[str, tuple[str, str]]
"""Each link's two nodes."""
Times = NDArray[np.int64]


class ProbeTimes(NamedTuple):
    """The timestamps of the probes that crossed one link in one direction."""

    receiver: str
    sent_ns: Times
    left_ns: Times
    received_ns: Times


def group_probes(probes: Sequence[Probes], links: Links) -> dict[tuple[str, str], ProbeTimes]:
    """Group probes by link and sender, in sending order. A direction with none is left out."""
    rows: dict[tuple[str, str], list[tuple[int, int, int]]] = defaultdict(list)
    for batch in probes:
        if batch.sent_ns and batch.sender in links.get(batch.link, ()):
            stamps = zip(batch.sent_ns, batch.left_ns, batch.received_ns, strict=True)
            rows[batch.link, batch.sender] += stamps
    found = {}
    for (link, sender), timestamps in rows.items():
        a, b = links[link]
        columns = np.array(sorted(timestamps), dtype=np.int64).T
        found[link, sender] = ProbeTimes(b if sender == a else a, *columns)
    return found
