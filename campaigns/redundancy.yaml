# A lost link under second ports, second planes and failover. About a minute.
name: redundancy
topology: rail-4x4
workload: ring
faults: {kind: flap, at: 500ms, link: h0--leaf0, duration: 2.5s, mode: silent}
detectors: token
responses: [reroute, failover]
sweep:
  topology: [rail-4x4, dual-tor, two-planes]   # each gives a host 80 Mbit/s
duration: 4s
