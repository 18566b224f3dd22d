import os
import sys

import pytest

from testbed.analysis.aside import aside
from testbed.errors import InputError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.mark.parametrize("fork", [False, True])
def test_the_work_is_done_by_another_process_only_if_that_is_allowed(fork):
    with aside(os.getpid, fork=fork) as worker:
        assert (worker() != os.getpid()) == fork


def test_an_error_in_the_work_reaches_the_caller(capfd):
    def work():
        raise InputError("the journal is odd")

    with aside(work, fork=True) as result, pytest.raises(InputError, match="is odd"):
        result()
    assert capfd.readouterr().err == ""
