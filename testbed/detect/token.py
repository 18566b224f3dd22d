"""The deterministic link-layer detector, after Open Atomic Ethernet. Nothing here reads a clock.

Each end has an *epoch*, which it renews whenever it gives a link up, and announces in a hello.
The end with the lower identity leads: it offers a token that names both epochs, and the other
end reflects it. The leader numbers the token onward only once it has come back, so a new number
tells *both* ends that both directions work.

An end counts the rounds since it last saw that progress, and past its limit gives up. It then
ignores the old token, so its peer sees no progress either, and must reach the same verdict.

No frame can take a link down, and only one that names the receiver's present epoch, which is
newer than its last down verdict, can bring a link up.
"""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

NUMBERS = 2**32


class Kind(IntEnum):
    HELLO = 1
    TOKEN = 2
    REFLECTION = 3


class Frame(NamedTuple):
    kind: int
    sender: int
    epoch: int
    peer_epoch: int
    number: int
    limit: int
    """The sender's, which `testbed.detect.patience` passes from the leader to the follower."""


class Phase(IntEnum):
    HELLO = auto()
    OFFERING = auto()
    LEADING = auto()
    FOLLOWING = auto()


class End(NamedTuple):
    """The whole state of one end of a link."""

    identity: int
    limit: int
    epoch: int
    phase: Phase = Phase.HELLO
    peer_epoch: int = 0
    number: int = 0
    quiet: int = 0
    """Rounds since the last progress."""

    @property
    def up(self) -> bool:
        return self.phase is Phase.LEADING or self.phase is Phase.FOLLOWING


Transition = tuple[End, Frame | None]


def on_round(end: End) -> Transition:
    """Count one round. Returns the end's next state, and the frame to send, if any."""
    if end.up:
        end = end._replace(quiet=end.quiet + 1) if end.quiet < end.limit else give_up(end)
    kind = _SENT_EACH_ROUND[end.phase]
    return end, _frame(kind, end) if kind else None


def on_frame(end: End, frame: Frame) -> Transition:
    """Take one frame. Returns the end's next state, and the reply, if any."""
    handle = _ON_FRAME.get((end.phase, frame.kind))
    return handle(end, frame) if handle else (end, None)


def give_up(end: End) -> End:
    """Declare the link down, and start again from hello with a new epoch."""
    return End(end.identity, end.limit, (end.epoch + 1) % NUMBERS)


def _offer(end: End, hello: Frame) -> Transition:
    already_offering = end.phase is Phase.OFFERING and hello.epoch == end.peer_epoch
    if end.identity >= hello.sender or already_offering:
        return end, None
    end = end._replace(phase=Phase.OFFERING, peer_epoch=hello.epoch)
    return end, _frame(Kind.TOKEN, end)


def _accept(end: End, token: Frame) -> Transition:
    if token.peer_epoch != end.epoch or token.number != 0:
        return end, None
    end = end._replace(phase=Phase.FOLLOWING, peer_epoch=token.epoch)
    return end, _frame(Kind.REFLECTION, end)


def _reflect(end: End, token: Frame) -> Transition:
    if not _same_session(end, token):
        return end, None
    if token.number == (end.number + 1) % NUMBERS:
        end = end._replace(number=token.number, quiet=0)
    # The same number again means that the reflection was lost: it is answered, but is no progress.
    return end, _frame(Kind.REFLECTION, end) if token.number == end.number else None


def _advance(end: End, reflection: Frame) -> Transition:
    if not _same_session(end, reflection) or reflection.number != end.number:
        return end, None
    return end._replace(phase=Phase.LEADING, number=(end.number + 1) % NUMBERS, quiet=0), None


def _same_session(end: End, frame: Frame) -> bool:
    return frame.peer_epoch == end.epoch and frame.epoch == end.peer_epoch


def _frame(kind: Kind, end: End) -> Frame:
    return Frame(kind, end.identity, end.epoch, end.peer_epoch, end.number, end.limit)


_SENT_EACH_ROUND = {
    Phase.HELLO: Kind.HELLO,
    Phase.OFFERING: Kind.TOKEN,
    Phase.LEADING: Kind.TOKEN,
    Phase.FOLLOWING: None,
}
_ON_FRAME: dict[tuple[Phase, int], Callable[[End, Frame], Transition]] = {
    (Phase.HELLO, Kind.HELLO): _offer,
    (Phase.HELLO, Kind.TOKEN): _accept,
    (Phase.OFFERING, Kind.HELLO): _offer,
    (Phase.OFFERING, Kind.REFLECTION): _advance,
    (Phase.LEADING, Kind.REFLECTION): _advance,
    (Phase.FOLLOWING, Kind.TOKEN): _reflect,
}
