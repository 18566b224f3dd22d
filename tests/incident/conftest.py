from itertools import chain

import pytest

from testbed import api
from tests.incident.logs import CABLING


@pytest.fixture
def explain(write):
    """Explain a collector's log of these lines: by default at a timeout of 18, on one seed."""
    usual = {"topology": CABLING, "ib_timeout": 18, "settings": {"seeds": 1}}

    def explain(*lines, more_logs=(), **options):
        log = write("\n".join(sorted(chain(*lines))) + "\n", "all.log")
        return api.incident(log, *more_logs, **usual | options)

    return explain
