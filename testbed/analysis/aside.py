"""Has a forked child work something out on another core. The answer is the same without it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context
from typing import TypeVar

T = TypeVar("T")


@contextmanager
def aside(work: Callable[[], T], *, fork: bool) -> Iterator[Callable[[], T]]:
    """Yields a function, to be called once, that gives the result of `work`.

    Only a caller with no threads of its own may `fork`. If the child gives no result, the caller
    does the work itself, and so meets any error itself.
    """
    if not fork:
        yield work
        return
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def send() -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        receiver.close()  # or else it would wait for ever on a parent that has been killed
        with suppress(Exception):
            sender.send(work())

    def receive() -> T:
        with suppress(EOFError, OSError):
            result: T = receiver.recv()
            return result
        return work()

    child = context.Process(target=send, daemon=True)
    with receiver:
        with sender, suppress(OSError):  # the machine may have no room for another process
            child.start()
        try:
            yield receive
        finally:
            if child.pid is not None:
                child.kill()
                child.join()
