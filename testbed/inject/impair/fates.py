"""Decides, for the relay, whether each frame is lost, copied or delayed. The seed fixes it."""

from collections.abc import Callable
from random import Random as Stream

from testbed.faults import fec
from testbed.faults.quality import Quality


class Fates:
    def __init__(self, quality: Quality) -> None:
        self._quality = quality
        self._streams = Stream(quality.seed).random, Stream(f"{quality.seed}/control").random
        self._in_burst = quality.starts_in_burst
        self._only_delays = quality == Quality(delay_ns=quality.delay_ns, seed=quality.seed)

    def delays_ns(self, frame_bytes: int, *, is_control: bool = False) -> tuple[int, ...]:
        """A delay for each copy of the next frame that is to arrive. A lost frame has none.

        Control frames have a stream of their own, so a detector does not change the data's fates.
        """
        quality, random = self._quality, self._streams[is_control]
        if self._only_delays:  # This is the fast path: a standing delay is on every frame.
            return (quality.delay_ns,)
        if random() < (quality.bursts.end if self._in_burst else quality.bursts.begin):
            self._in_burst = not self._in_burst
        if random() < (quality.loss_in_burst if self._in_burst else quality.loss):
            return ()
        if quality.codeword_loss and random() < fec.frame_loss(quality.codeword_loss, frame_bytes):
            return ()
        if random() < quality.duplicate:
            return self._delay_ns(random), self._delay_ns(random)
        return (self._delay_ns(random),)

    def _delay_ns(self, random: Callable[[], float]) -> int:
        quality = self._quality
        delay_ns = quality.delay_ns + int(quality.jitter_ns * (2 * random() - 1))
        return delay_ns + quality.hold_ns if random() < quality.held else delay_ns
