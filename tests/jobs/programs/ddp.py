"""Plain DistributedDataParallel, as for torchrun. It knows nothing of the testbed."""

import itertools

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group("gloo")
model = DistributedDataParallel(torch.nn.Linear(128, 128))
for iteration in itertools.count():
    model.zero_grad()
    loss = model(torch.randn(8, 128)).square().mean()
    loss.backward()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter -= 0.1 * parameter.grad
    if dist.get_rank() == 0:
        print(f"[train] iteration {iteration} | loss {loss.item():.4f}")
