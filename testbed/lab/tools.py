"""Where the programs that a lab runs are looked for."""

import os
import sys
from pathlib import Path


def search_path() -> str:
    """The user's own, then root's, then what `make extras` has unpacked."""
    unpacked = [str(Path(sys.prefix, "mininet", folder)) for folder in ("usr/bin", "sbin")]
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin", *unpacked])
