"""Names for live labs, and finding the one that a command means."""

import os
import re
import secrets
from contextlib import suppress

from testbed.errors import InputError, MachineError, did_you_mean, quote
from testbed.lab import control

VARIABLE = "TESTBED_LAB"

_LIVE = "live/"  # a campaign's labs have no such name, so are never found by mistake


def new_address(name: str | None) -> str:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_.-]{1,40}", name):
        raise InputError(f"{quote(name)} cannot name a lab: use up to 40 letters, digits and _.-")
    return _LIVE + (name or secrets.token_hex(3))


def name_of(address: str) -> str:
    return address.removeprefix(_LIVE)


def find(name: str | None) -> str:
    """The address of the lab with this name, or the shell's own, or else the user's only one."""
    labs = {name_of(address): address for address in control.running() if address.startswith(_LIVE)}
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
