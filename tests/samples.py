"""Real files from other people's tools. They are not part of the project, so may be absent."""

import os
from pathlib import Path

import pytest

from tests.machine import CHECKOUT


def sample(name):
    """A file under the folder that TESTBED_SAMPLES names, or else under ../shared/samples."""
    path = Path(os.environ.get("TESTBED_SAMPLES", CHECKOUT.parent / "shared/samples"), name)
    if not path.exists():
        pytest.skip(f"there is no sample {name}")
    return path
