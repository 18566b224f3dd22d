"""Journals each checkpoint that is committed, and has the ones that nothing can need deleted."""

import math
import time

from testbed import journal
from testbed.jobs.settings import JobSettings, Training
from testbed.jobs.train import checkpoints
from testbed.jobs.train.agent_pool import Crew
from testbed.jobs.train.commits import Commits
from testbed.jobs.train.messages import Forget, Prepared, Start


class Keeper:
    def __init__(
        self, job: JobSettings, training: Training, crew: Crew, writer: journal.Writer
    ) -> None:
        self.commits = Commits("memory" if training.checkpoint == "memory" else "storage")
        self._name, self._crew, self._journal = job.name, crew, writer
        self._storage = checkpoints.storage(job, training)
        self._may_roll_back = "roll-back" in training.remedies

    def on_prepared(self, start: Start, prepared: Prepared, sound_before: float) -> None:
        """The checks may yet cast doubt on steps from `sound_before` on."""
        if (start_ns := self.commits.on_prepared(start, prepared)) is not None:
            commit = journal.Checkpoint(time.monotonic_ns(), self._name, prepared.step, start_ns)
            self._journal.write(commit)
            oldest = self.commits.release(sound_before if self._may_roll_back else math.inf)
            self._storage.forget(oldest)
            self._crew.tell(start.hosts, Forget(oldest))
