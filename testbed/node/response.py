"""What a node does about the links that it believes dead. It sees its view and nothing else."""

from collections.abc import Callable
from typing import Protocol

from testbed.fabric.routes import Dead, Router
from testbed.lab.kernel.fib import Fib


class Response(Protocol):
    def __call__(self, dead: Dead, /) -> bool:
        """Act on a new view. True once the kernel has acknowledged a change; False if none."""


def do_nothing(node: str, router: Router, fib: Fib) -> Response:
    return lambda dead: False


def reroute(node: str, router: Router, fib: Fib) -> Response:
    """Move traffic to another spine or another NIC, and back again, under a running job."""
    return lambda dead: fib.install(router.table(node, dead))


RESPONSES: dict[str, Callable[[str, Router, Fib], Response]] = {
    "none": do_nothing,
    "reroute": reroute,
}
