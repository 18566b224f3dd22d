# All-reduce on the built-in TCP ring. It needs nothing installed.
kind: allreduce
engine: ring
size: 256KiB      # what each host reduces in a step, split over its rails
stall_limit: 3s   # stands for NCCL's timeout, about 30 s by default
