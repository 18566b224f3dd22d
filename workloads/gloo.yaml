# All-reduce on PyTorch's gloo, a process group a rail. It needs the gloo extra.
kind: allreduce
engine: gloo
size: 256KiB
stall_limit: 3s
