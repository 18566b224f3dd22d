# Restart, spare, elastic and failover, ranked by goodput. About 20 minutes.
name: survival
topology: {kind: rail, hosts: 5, rails: 4, spines: 2}   # the job's four, and one to spare
workload: {kind: train, hosts: 4, checkpoint: async, stall_limit: 3s}
faults: production-mix
detectors: token
responses: [none, failover]    # with none, the job is on its own
sweep:
  workload.recovery: [restart, spare, elastic]
duration: 60s
seeds: [1, 2, 3]
expect:
  - {metric: wrong_steps, stat: sum, below: 1}
