"""The `testbed_lab` fixture, which pytest finds by itself once the package is installed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:  # a test run that needs no lab does not pay for importing one
    from testbed.api import Lab


def pytest_configure(config: pytest.Config) -> None:
    usage = "testbed(topology, **options): what testbed_lab gives to testbed.api.open_lab"
    config.addinivalue_line("markers", usage)


@pytest.fixture
def testbed_lab(request: pytest.FixtureRequest) -> Iterator[Lab]:
    """A new live lab for this test. The `testbed` mark, or indirect parameters, describe it."""
    from testbed.api import open_lab

    mark = request.node.get_closest_marker("testbed", pytest.mark.testbed.mark)
    with open_lab(*mark.args, **{**mark.kwargs, **getattr(request, "param", {})}) as lab:
        yield lab
