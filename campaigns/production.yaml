# A day of faults at 8,000 GPUs in each one-minute trial. About 13 minutes.
name: production
topology: rail-4x4
workload: ring
faults: production-mix
detectors:
  - none
  - carrier
  - {kind: heartbeat, interval: 300ms, multiplier: 3}
  - token
duration: 60s
seeds: [1, 2, 3]
