"""What becomes of each frame under a quality. The same seed gives the same fates."""

from random import Random as Stream

from testbed.faults import fec
from testbed.faults.quality import Quality


class Fates:
    def __init__(self, quality: Quality) -> None:
        self._quality = quality
        self._roll = Stream(quality.seed).random
        self._in_burst = quality.starts_in_burst
        self._only_delays = quality == Quality(delay_ns=quality.delay_ns, seed=quality.seed)

    def delays_ns(self, frame_bytes: int) -> tuple[int, ...]:
        """One for each copy of the next frame that is to arrive."""
        quality, roll = self._quality, self._roll
        if self._only_delays:  # a standing delay is on every frame of a lab
            return (quality.delay_ns,)
        if roll() < (quality.bursts.end if self._in_burst else quality.bursts.begin):
            self._in_burst = not self._in_burst
        if roll() < (quality.loss_in_burst if self._in_burst else quality.loss):
            return ()
        if quality.codeword_loss and roll() < fec.frame_loss(quality.codeword_loss, frame_bytes):
            return ()
        if roll() < quality.duplicate:
            return self._delay_ns(), self._delay_ns()
        return (self._delay_ns(),)

    def _delay_ns(self) -> int:
        quality, roll = self._quality, self._roll
        delay_ns = quality.delay_ns + int(quality.jitter_ns * (2 * roll() - 1))
        return delay_ns + quality.hold_ns if roll() < quality.held else delay_ns
