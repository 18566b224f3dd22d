# All-reduce on Open MPI, striped over the rails. It needs the mpi extra.
kind: allreduce
engine: mpi
size: 256KiB
stall_limit: 3s
