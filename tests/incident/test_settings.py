"""Which of the settings in the logs are the failed job's. With no fault, nothing is replayed."""

import pytest

from tests.incident.logs import at, error, job_end

BANNER = "NCCL version 2.21.5+cuda12.4"
RAISED = "NCCL_IB_TIMEOUT set by environment to 22."


def start(seconds, *texts, host="gpu-a02"):
    return [
        f"{at(seconds + step, host)} train[881]: {host}:881:881 [0] NCCL INFO {text}"
        for step, text in enumerate(texts)
    ]


@pytest.mark.parametrize(
    ("lines", "other_file", "options", "timeout"),
    [
        ([], start(5, BANNER, RAISED, host="gpu-a04"), {}, 18),
        ([], start(5, RAISED, host="gpu-a04") + error(5000, "gpu-a04"), {}, 18),
        (start(5, RAISED, host="gpu-a04"), [], {"hosts": "gpu-a[01-02]"}, 18),
        (start(2000, BANNER, RAISED), [], {}, 18),
        (start(-9000, BANNER, RAISED) + job_end(-8000, 1), [], {"since": "2026-12-22 03:00"}, 18),
        ([], ["NCCL_IB_TIMEOUT=22", *job_end(110, 1)], {}, 22),
        ([], start(5, BANNER, RAISED, host="gpu-a01") + error(101, "gpu-a01"), {}, 22),
    ],
    ids=[
        "a job that lives",
        "another failure",
        "other hosts",
        "rerun",
        "run before",
        "env",
        "a rank",
    ],
)
def test_only_the_failed_run_s_lines_give_its_timeout(
    explain, write, lines, other_file, options, timeout
):
    more = [write("\n".join(other_file) + "\n", "other.log")] if other_file else []
    result = explain(
        start(0, BANNER), error(100), lines, more_logs=more, ib_timeout=None, **options
    )
    assert result.data["settings"]["ib_timeout"]["value"] == timeout
    assert ("for another job or run" in " ".join(result.data["notes"])) == (timeout == 18)
