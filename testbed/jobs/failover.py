"""A host's rules for moving a RoCE connection: after its error, or when its view changes."""

from contextlib import suppress

from testbed.errors import InputError
from testbed.fabric.graph import Port
from testbed.fabric.routes import Dead, Router


def paired_rail(rail: int, rails: int) -> int | None:
    """NICs are paired as 0 and 1, 2 and 3, and so on. An odd last one takes the one before it."""
    if rails == 1:
        return None
    return rail ^ 1 if rail ^ 1 < rails else rail - 1


def path_changed(router: Router, hosts: tuple[str, str], rail: int, old: Dead, new: Dead) -> bool:
    """Whether a connection's data or its ACKs may take another way. A host knows no ECMP hash."""
    return _paths(router, hosts, rail, old) != _paths(router, hosts, rail, new)


def _paths(
    router: Router, hosts: tuple[str, str], rail: int, dead: Dead
) -> list[dict[Port, float]]:
    with suppress(InputError):  # no path is left
        ways = (hosts, hosts[::-1])
        return [router.spread(a, router.addresses.of(b, rail), dead) for a, b in ways]
    return []
