"""Journals each committed checkpoint, and deletes those that no restore or roll-back can need."""

import math
import time

from testbed import journal
from testbed.jobs.settings import JobSettings, Training
from testbed.jobs.train import checkpoints
from testbed.jobs.train.agent_pool import AgentPool
from testbed.jobs.train.commits import Commits
from testbed.jobs.train.messages import DeleteCheckpoints, ShardPrepared, Start


class CheckpointRetention:
    def __init__(
        self, job: JobSettings, training: Training, agents: AgentPool, writer: journal.Writer
    ) -> None:
        self.commits = Commits("memory" if training.checkpoint == "memory" else "storage")
        self._name, self._agents, self._journal = job.name, agents, writer
        self._storage = checkpoints.storage(job, training)
        self._may_roll_back = "roll-back" in training.remedies

    def on_prepared(self, start: Start, prepared: ShardPrepared, trusted_before: float) -> None:
        """Record a shard. The checks may still doubt the steps from `trusted_before` on."""
        if (start_ns := self.commits.on_prepared(start, prepared)) is not None:
            commit = journal.Checkpoint(time.monotonic_ns(), self._name, prepared.step, start_ns)
            self._journal.write(commit)
            oldest = self.commits.release(trusted_before if self._may_roll_back else math.inf)
            self._storage.delete_before(oldest)
            self._agents.send(start.hosts, DeleteCheckpoints(oldest))
