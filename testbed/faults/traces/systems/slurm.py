"""Slurm's reports that a job ended, from slurmctld, slurmstepd and srun."""

from testbed.faults.traces.systems.form import job

_JOB = r"Job(?i:id)=\d[\w+()]{0,40}"
_COMPLETE = rf"job_complete: (?P<detail>{_JOB}<ANY> "
_CANCELLED = (
    r"\*\*\* (?P<detail>(?:JOB|STEP) \S{1,40} ON (?P<node>\S{1,80}) "
    r"CANCELLED AT (?P<time>\S{19,23})"
)
_TASKS = r"srun: error: (?P<node>\w[\w.-]{0,80}): (?P<detail>tasks? [\d,-]{1,200}: "

FORMS = (
    job("WEXITSTATUS", _COMPLETE + r"WEXITSTATUS 0)\b", "finished"),
    job(
        "job_complete",
        _COMPLETE + r"(?:W(?:EXITSTATUS|TERMSIG) \d{1,3}|(?:OOM|node) failure))",
        "failed",
    ),
    job("job_complete", _COMPLETE + r"cancelled by interactive user)", "cancelled"),
    job("Killing Job", rf"(?P<detail>Killing {_JOB} on (?:failed|DOWN) node \S{{1,80}})", "failed"),
    job("Time limit exhausted", rf"(?P<detail>Time limit exhausted for {_JOB})", "cancelled"),
    job("CANCELLED AT", _CANCELLED + r" DUE TO NODE FAILURE)", "failed"),
    job("CANCELLED AT", _CANCELLED + r"[^*]{0,80})", "cancelled"),
    job(
        "srun: error",
        _TASKS + r"(?:Exited with|Aborted|Segmentation|Bus error|Out Of Memory).{0,80})",
        "failed",
    ),
)
