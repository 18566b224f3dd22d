# All-reduce over RoCEv2, as on a GPU fabric. It needs nothing installed.
kind: allreduce
engine: roce
size: 256KiB      # what each host reduces in a step, split over its rails
stall_limit: 3s   # 7 timeouts of 429 ms; it stands for NCCL's, about 30 s by default
