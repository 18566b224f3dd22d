"""The committed checkpoints: those that every rank of one generation has prepared."""

from testbed.jobs.train.messages import ShardPrepared, Snapshot, Start

_MAX_KEPT = 8  # past this a roll-back may have only the initial state to go to


class Commits:
    def __init__(self, source: str) -> None:
        self._source = source
        self._kept: list[Snapshot] = []
        self._prepared: dict[tuple[int, int], dict[int, ShardPrepared]] = {}

    @property
    def latest(self) -> Snapshot:
        return self._kept[-1] if self._kept else Snapshot()

    def on_prepared(self, start: Start, prepared: ShardPrepared) -> int | None:
        """Record a shard. If that commits a checkpoint, return when its first rank began saving."""
        key = start.generation, prepared.step
        (by_rank := self._prepared.setdefault(key, {}))[prepared.rank] = prepared
        if len(by_rank) < len(start.hosts):
            return None
        self._prepared = {
            other: pending for other, pending in self._prepared.items() if other > key
        }
        shards = tuple(by_rank[rank].shard for rank in sorted(by_rank))
        self._kept.append(Snapshot(prepared.step, shards, self._source))
        return min(shard.start_ns for shard in by_rank.values())

    def release(self, trusted_before: float) -> int:
        """Drop checkpoints older than the latest trusted one. Returns the oldest step kept."""
        while self._kept[1:] and (self._kept[1].step <= trusted_before or self._kept[_MAX_KEPT:]):
            del self._kept[0]
        return self._kept[0].step

    def before(self, step: int) -> Snapshot:
        """The latest checkpoint that does not include this step's update."""
        return next((kept for kept in reversed(self._kept) if kept.step <= step), Snapshot())

    def drop_after(self, step: int) -> None:
        self._kept = [kept for kept in self._kept if kept.step <= step]
