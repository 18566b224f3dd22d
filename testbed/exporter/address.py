"""The address that the metrics endpoint listens on. It is loopback unless the user names a host."""

import re
from typing import NamedTuple

from testbed.errors import InputError, quote

LOOPBACK = "127.0.0.1"

_SYNTAX = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]:|([A-Za-z0-9_.-]+):)?([0-9]{1,5})")
_MAX_PORT = 65535


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, written: int | str) -> "Address":
        if not (found := _SYNTAX.fullmatch(str(written))) or int(found[3]) > _MAX_PORT:
            advice = f"give a port up to {_MAX_PORT}, or HOST:PORT, as in 9464 or [::1]:9464"
            raise InputError(f"{quote(written)} is no address for metrics: {advice}")
        return cls(found[1] or found[2] or LOOPBACK, int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
