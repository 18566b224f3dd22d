"""Flap policies: how long a link that has flapped is kept out of use after it has come back.

A policy stands between any detector and its node. It never delays a down verdict.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import Protocol


class Policy(Protocol):
    """A flap policy's state for one end of one link."""

    def on_down(self, now_ns: int) -> None:
        """The detector has declared the link down."""

    def usable_at_ns(self, now_ns: int) -> float:
        """When a link that has just come up may be used, if it stays up."""


class HoldDown:
    """A link must stay up for `hold_ns` before it is used again."""

    def __init__(self, hold_ns: int) -> None:
        self._hold_ns = hold_ns

    def on_down(self, now_ns: int) -> None:
        pass

    def usable_at_ns(self, now_ns: int) -> float:
        return now_ns + self._hold_ns


class Dampening:
    """Each flap adds 1 to a decaying penalty. Past `suppress`, it must fall to `reuse` again."""

    def __init__(self, half_life_ns: int, suppress: float, reuse: float, longest_ns: int) -> None:
        self._half_life_ns, self._suppress, self._reuse = half_life_ns, suppress, reuse
        self._ceiling = reuse * 2 ** min(longest_ns / half_life_ns, 64)
        self._penalty, self._flapped_ns = 0.0, 0
        self._suppressed_until_ns = -math.inf

    def on_down(self, now_ns: int) -> None:
        decay = 0.5 ** ((now_ns - self._flapped_ns) / self._half_life_ns)
        penalty = self._penalty * decay + 1
        self._penalty, self._flapped_ns = min(penalty, self._ceiling), now_ns
        if penalty > self._suppress or now_ns < self._suppressed_until_ns:
            half_lives = math.log2(self._penalty / self._reuse)
            self._suppressed_until_ns = now_ns + half_lives * self._half_life_ns

    def usable_at_ns(self, now_ns: int) -> float:
        return self._suppressed_until_ns


class Disable:
    """Takes a port out of use for good after `flaps` flaps in `within_ns`."""

    def __init__(self, flaps: int, within_ns: int) -> None:
        self._within_ns = within_ns
        self._flaps_ns: deque[int] = deque(maxlen=flaps)
        self._disabled = False

    def on_down(self, now_ns: int) -> None:
        self._flaps_ns.append(now_ns)
        enough = len(self._flaps_ns) == self._flaps_ns.maxlen
        self._disabled |= enough and now_ns - self._flaps_ns[0] <= self._within_ns

    def usable_at_ns(self, now_ns: int) -> float:
        return math.inf if self._disabled else now_ns


class PolicyFilter:
    """Passes a node's verdicts through a policy for each port, and holds back the early ups."""

    def __init__(self, make_policy: Callable[[], Policy]) -> None:
        self._make_policy = make_policy
        self._policies: dict[int, Policy] = {}
        self._held_until_ns: dict[int, float] = {}

    @property
    def due_ns(self) -> int | None:
        """When to call `release`, or None if no held verdict will ever be released."""
        earliest = min(self._held_until_ns.values(), default=math.inf)
        return None if earliest == math.inf else math.ceil(earliest)

    def passes(self, port_id: int, up: bool, now_ns: int) -> bool:
        """Whether the node's agent gets this verdict now."""
        if port_id not in self._policies:  # the first handshake is not a recovery from a flap
            self._policies[port_id] = self._make_policy()
            return True
        if not up:
            self._policies[port_id].on_down(now_ns)
            return self._held_until_ns.pop(port_id, None) is None
        if (usable_ns := self._policies[port_id].usable_at_ns(now_ns)) > now_ns:
            self._held_until_ns[port_id] = usable_ns
        return usable_ns <= now_ns

    def release(self, now_ns: int) -> list[int]:
        """Stop holding the up verdicts whose time has come. Returns their ports' ids."""
        due = [port_id for port_id, until_ns in self._held_until_ns.items() if until_ns <= now_ns]
        for port_id in due:
            del self._held_until_ns[port_id]
        return due
