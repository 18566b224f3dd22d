"""The training job's model."""

import pytest

pytestmark = [pytest.mark.live, pytest.mark.background]  # torch is an extra


def trained(steps, *splits):
    """Train a model of four parts. Each split lists every rank's parts, and steps take turns."""
    from testbed.jobs.train.model import Model

    model = Model(size_bytes=16384, state_bytes=0, parts=4)
    for step in range(steps):
        split = splits[step % len(splits)]
        model.descend(sum(model.gradient(parts) for parts in split))
    return model


def test_the_model_learns_and_ends_with_the_same_weights_however_the_batch_is_shared_out():
    from testbed.jobs.train.model import Reference

    model = trained(60, [[0], [1], [2], [3]], [[3, 0], [2], [1]])
    assert model.loss(0) < trained(0).loss(0) / 2
    assert model.fingerprint == Reference(16384, parts=4).fingerprint(59)
    assert trained(60, [[0], [1], [2]]).fingerprint != model.fingerprint
