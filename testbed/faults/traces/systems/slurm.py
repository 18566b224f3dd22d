"""Slurm's reports that a job ended."""

from testbed.faults.traces.systems.form import job

FORMS = (
    job("WEXITSTATUS", r"job_complete: (?P<detail>Job<ANY> WEXITSTATUS 0)\b", "finished"),
    job(
        "job_complete", r"job_complete: (?P<detail>Job<ANY> W(?:EXITSTATUS|TERMSIG) \d+)", "failed"
    ),
)
