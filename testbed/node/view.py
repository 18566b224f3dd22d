"""A node's view: the newest report that it holds from each end of each link.

Every link starts out believed up, and is believed down while either end's report says so.
"""

from typing import NamedTuple

from testbed.fabric.graph import Fabric, Link


class Report(NamedTuple):
    """One end's verdict on its link. A higher number is newer."""

    port_id: int
    number: int
    up: bool


class View:
    def __init__(self, fabric: Fabric) -> None:
        self.dead: frozenset[Link] = frozenset()
        self._links = fabric.links
        self._reports: dict[int, Report] = {}

    @property
    def reports(self) -> list[Report]:
        return list(self._reports.values())

    def forget(self) -> None:
        self.dead, self._reports = frozenset(), {}

    def report(self, port_id: int) -> Report:
        """The newest report from a port. A port that has never reported counts as up."""
        return self._reports.get(port_id) or Report(port_id, 0, up=True)

    def is_newer(self, report: Report) -> bool:
        """Whether `report` is about a port of this fabric, and newer than the one held."""
        if held := self._reports.get(report.port_id):
            return report.number > held.number
        return report.number > 0 and report.port_id < 2 * len(self._links)

    def learn(self, report: Report) -> Link | None:
        """Store a report. Returns its link if the belief about that link has changed."""
        self._reports[report.port_id] = report
        link = self._links[report.port_id // 2]
        other_end = self._reports.get(report.port_id ^ 1)
        up = report.up and (other_end is None or other_end.up)
        if up != (link in self.dead):
            return None
        self.dead ^= {link}
        return link
