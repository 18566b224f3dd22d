"""Maps the names of live labs to their control addresses, and finds the lab a command means."""

import os
import re
import secrets
from contextlib import suppress

from testbed.errors import InputError, MachineError, did_you_mean, quote
from testbed.lab import control

VARIABLE = "TESTBED_LAB"

_LIVE_PREFIX = "live/"  # a campaign's labs lack this prefix, so they are never found by mistake


def new_address(name: str | None) -> str:
    """The control address for a new lab. With no name, it is given a random one."""
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_.-]{1,40}", name):
        raise InputError(f"{quote(name)} cannot name a lab: use up to 40 letters, digits and _.-")
    return _LIVE_PREFIX + (name or secrets.token_hex(3))


def name_of(address: str) -> str:
    return address.removeprefix(_LIVE_PREFIX)


def find(name: str | None) -> str:
    """The address of the lab named here or in $TESTBED_LAB, or else of the user's only lab."""
    labs = {
        name_of(address): address
        for address in control.running()
        if address.startswith(_LIVE_PREFIX)
    }
    if (name := name or os.environ.get(VARIABLE)) in labs:
        return labs[name or ""]
    own = [found for found, address in labs.items() if _is_ours(address)]
    if name:
        hint = f"; {did_you_mean(name, own)}" if own else ""
        raise InputError(f"no lab named {quote(name)} is running{hint}")
    if len(own) == 1:
        return labs[own[0]]
    if own:
        raise InputError(f"you have several labs; choose one with --lab: {', '.join(own)}")
    theirs = "; only its owner can control another user's" * bool(labs)
    raise InputError(f"you have no lab running{theirs}; start one with testbed lab TOPOLOGY")


def _is_ours(address: str) -> bool:
    with suppress(MachineError), control.connect(address):
        return True
    return False
