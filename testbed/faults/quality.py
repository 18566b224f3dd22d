"""What one direction of a link does to its frames, and how several impairments add up.

Every mechanism is given the same `Quality`, so they differ only in how they carry it out.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bursts:
    """A Gilbert-Elliott chain. `begin` and `end` are a burst's probabilities at each frame."""

    begin: float = 0
    end: float = 1
    density: float = 1
    """The share of frames lost while a burst lasts."""

    @classmethod
    def covering(cls, share: float, length: float, density: float) -> "Bursts":
        """The chain whose bursts have this mean length and contain this share of all frames."""
        return cls(min(1, share / (1 - share) / length), 1 / length, density)

    @property
    def share(self) -> float:
        """The share of all frames that fall within a burst."""
        return self.begin / (self.begin + self.end)


@dataclass(frozen=True)
class Quality:
    """The impairment of one direction of a link. The defaults are a perfect link."""

    loss: float = 0
    bursts: Bursts = Bursts()
    codeword_loss: float = 0
    """The share of FEC codewords lost. A frame is lost with any codeword that it touches."""
    duplicate: float = 0
    delay_ns: int = 0
    jitter_ns: int = 0
    held: float = 0
    """The share of frames that wait `hold_ns` longer than the rest."""
    hold_ns: int = 0
    rate_bps: int | None = None
    seed: int = 0

    @property
    def starts_in_burst(self) -> bool:
        """True for `bursts.share` of all seeds, so restarting the chain keeps the loss ratio."""
        return self.seed % 2**32 < self.bursts.share * 2**32

    @property
    def loss_in_burst(self) -> float:
        return _any_of([self.loss, self.bursts.density])


def compose(qualities: Sequence[Quality]) -> Quality:
    """Several impairments as one: chances are independent, delays add, the lowest rate wins."""
    return Quality(
        _any_of(q.loss for q in qualities),
        _merged([q.bursts for q in qualities if q.bursts.begin]),
        _any_of(q.codeword_loss for q in qualities),
        _any_of(q.duplicate for q in qualities),
        sum(q.delay_ns for q in qualities),
        sum(q.jitter_ns for q in qualities),
        _any_of(q.held for q in qualities),
        max((q.hold_ns for q in qualities), default=0),
        min((q.rate_bps for q in qualities if q.rate_bps), default=None),
        sum(q.seed for q in qualities),
    )


def _any_of(chances: Iterable[float]) -> float:
    either = 0.0
    for chance in chances:
        either += chance * (1 - either)
    return either


def _merged(chains: list[Bursts]) -> Bursts:
    """One chain with the loss ratio and the mean burst length of all these together."""
    if len(chains) < 2:
        return chains[0] if chains else Bursts()
    begin = _any_of(chain.begin for chain in chains)
    clear = math.prod(1 - chain.share for chain in chains)
    ratio = _any_of(chain.share * chain.density for chain in chains)
    return Bursts(begin, begin * clear / (1 - clear), ratio / (1 - clear))
