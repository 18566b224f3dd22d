"""A small network that learns a fixed function, by SGD with momentum, on seeded data.

A step's batch is cut into a fixed number of parts, whoever computes them. Each part's gradient is
rounded to fixed point, so their sum is exact in any order. The weights are thus a function of the
step alone, bit for bit, however the job got there.
"""

import zlib
from collections.abc import Iterable

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch.optim.sgd import sgd  # the Optimizer class takes seconds to import torch's compiler

from testbed.jobs.buffers import Buffer

_INPUTS, _OUTPUTS, _SAMPLES_PER_PART = 32, 8, 16
_FIXED_POINT, _EXACT_UP_TO = 2**16, 2**24


class Model:
    def __init__(self, size_bytes: int, state_bytes: int, parts: int) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(0)
        hidden = (size_bytes // 4 - _OUTPUTS) // (_INPUTS + 1 + _OUTPUTS)
        layers = torch.nn.Linear(_INPUTS, hidden), torch.nn.Linear(hidden, _OUTPUTS)
        self._network = torch.nn.Sequential(layers[0], torch.nn.Tanh(), layers[1])
        self._parameters = list(self._network.parameters())
        self._target_weights = torch.randn(_INPUTS, _OUTPUTS) / _INPUTS**0.5
        self._parts, self._learning_rate = parts, min(0.05, 2 / hidden)
        initial = parameters_to_vector(self._parameters).detach()
        self.state = torch.zeros(max(2 * len(initial), state_bytes // 4))
        """The weights, their momentum, and padding that stands for the rest of a real state."""
        self._weights, self._momentum = self.state[: 2 * len(initial)].chunk(2)
        vector_to_parameters(self._weights.copy_(initial), self._parameters)
        self.step = 0
        """The number of the next step to take."""

    def loss(self, part: int) -> torch.Tensor:
        rng = torch.Generator().manual_seed(self.step * self._parts + part)
        inputs = torch.randn(_SAMPLES_PER_PART, _INPUTS, generator=rng)
        return torch.nn.functional.mse_loss(
            self._network(inputs), torch.sin(inputs @ self._target_weights)
        )

    def gradient(self, parts: Iterable[int]) -> Buffer:
        """The sum of the gradients of these parts of the current step's batch."""
        total, limit = torch.zeros_like(self._weights), _EXACT_UP_TO // self._parts
        for part in parts:
            exact = parameters_to_vector(torch.autograd.grad(self.loss(part), self._parameters))
            total += exact.mul_(_FIXED_POINT).round_().clamp_(-limit, limit)
        return np.asarray(total.div_(_FIXED_POINT).numpy())

    def descend(self, gradient: Buffer) -> None:
        """Take one SGD step. `gradient` is the sum over all the parts."""
        mean = torch.from_numpy(gradient) / self._parts
        options = {"weight_decay": 0, "dampening": 0, "nesterov": False, "maximize": False}
        sgd(
            [self._weights],
            [mean],
            [self._momentum],
            lr=self._learning_rate,
            momentum=0.9,
            **options,
        )
        self.step += 1

    @property
    def fingerprint(self) -> int:
        return zlib.crc32(self._weights.numpy())


class Reference:
    """The same training in one process, with no network and so no fault."""

    def __init__(self, size_bytes: int, parts: int) -> None:
        self._model, self._parts = Model(size_bytes, 0, parts), range(parts)
        self._fingerprints: list[int] = []

    def fingerprint(self, step: int) -> int:
        """The checksum of the weights after this step."""
        while len(self._fingerprints) <= step:
            self._model.descend(self._model.gradient(self._parts))
            self._fingerprints.append(self._model.fingerprint)
        return self._fingerprints[step]
