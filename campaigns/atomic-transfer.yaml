# Cuts under a ledger on a mesh, with and without a detour.
name: atomic-transfer
topology: mesh-3x3
workload: ledger
faults:
  - kind: random
    rate: 10/s
    links: all
    mode: silent
    mix: {self-healing: 1}
    durations: {self-healing: [20ms, 200ms]}
    until: 9s
detectors: token
responses: [none, detour]
duration: 10s
expect:
  - {metric: ledger_lost, stat: sum, below: 1}
  - {metric: ledger_duplicated, stat: sum, below: 1}
  - {metric: ledger_altered, stat: sum, below: 1}
  - {metric: ledger_in_doubt, stat: sum, below: 1}
