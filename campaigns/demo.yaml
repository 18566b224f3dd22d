# Four detectors meet four faults under an all-reduce. About two minutes.
name: demo
topology: rail-4x4      # a library name (see `testbed list`), a path, or inline YAML
workload: roce          # also, over TCP: ring, gloo, mpi
scenarios:
  self-healing-flap: self-healing-flap
  silent-flap: silent-flap
  disruptive-flap: disruptive-flap
  hard-failure: hard-failure
  # mine: [{kind: flap, at: 1s, link: "h2:rail3", duration: 200ms, mode: one-way}]
detectors:
  - none
  - carrier
  - {kind: heartbeat, interval: 300ms, multiplier: 3}   # BFD as FRR ships it
  - token
responses: [failover]   # also: nccl-failover, none, or reroute, which cannot leave a dead NIC
duration: 4.6s
seeds: [1]
