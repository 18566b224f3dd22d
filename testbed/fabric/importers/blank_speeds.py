"""Gives a speed to each cable of one network whose speed is blank, and says where it came from."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from testbed.fabric.graph import ROLES, Cabling, Role
from testbed.spec.units import RATE
from testbed.text.wording import counted

_Tier = tuple[int, int]
"""The tiers of a cable's lower and upper end."""


def fill_blanks(
    cables: Sequence[Cabling], roles: Mapping[str, Role]
) -> tuple[list[Cabling], list[str]]:
    """The cables with every rate of 0 replaced, unless all are 0, and a note for each choice."""
    ports = Counter(end.node for a, b, _ in cables for end in (a, b) if roles[end.node] == "host")

    def place(cable: Cabling) -> tuple[_Tier, int]:
        """A cable's tier, and its host's number of ports, which tells GPU hosts from storage."""
        low, high = sorted(ROLES.index(roles[end.node]) for end in (cable.a, cable.b))
        return (low, high), max(ports[cable.a.node], ports[cable.b.node])

    in_tier: dict[_Tier, Counter[int]] = defaultdict(Counter)
    in_place: dict[tuple[_Tier, int], Counter[int]] = defaultdict(Counter)
    for cable in cables:
        if cable.rate_bps:
            in_tier[place(cable)[0]][cable.rate_bps] += 1
            in_place[place(cable)][cable.rate_bps] += 1
    if not in_tier:
        return list(cables), []
    speeds, notes = {}, Counter[tuple[_Tier, _Tier, int]]()
    for (tier, size), number in Counter(place(c) for c in cables if not c.rate_bps).items():
        source = _nearest(tier, list(in_tier))
        known = in_place.get((tier, size)) or in_tier[source]
        speeds[tier, size] = min((-count, speed) for speed, count in known.items())[1]
        notes[tier, source, speeds[tier, size]] += number
    filled = [c._replace(rate_bps=c.rate_bps or speeds[place(c)]) for c in cables]
    return filled, [_note(*choice, number) for choice, number in sorted(notes.items())]


def _nearest(tier: _Tier, known: Sequence[_Tier]) -> _Tier:
    """The tier itself; else the nearest below, as an uplink is seldom slower; else one above."""
    return max((other for other in known if other <= tier), default=min(known))


def _note(tier: _Tier, source: _Tier, speed_bps: int, number: int) -> str:
    own, other = ("-".join(ROLES[level] for level in each) for each in (tier, source))
    cables, speed = counted(number, f"{own} cable"), RATE.show(speed_bps)
    if tier == source:
        return f"{cables} had no speed, and got {speed}, the usual one in that tier"
    return f"{cables} had no speed, nor has any in that tier; {speed} is assumed, as for {other}"
