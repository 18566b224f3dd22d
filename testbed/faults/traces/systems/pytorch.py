"""PyTorch's watchdog, and torchrun's report that a rank failed."""

from testbed.faults.traces.systems.form import job

FORMS = (
    job(
        "Watchdog caught",
        r"(?P<detail>Watchdog caught collective operation timeout.{0,300})",
        "watchdog",
    ),
    job("(exitcode: ", r"(?P<detail>failed \(exitcode: -?\d{1,3}\) local_rank: \d{1,6})", "failed"),
)
