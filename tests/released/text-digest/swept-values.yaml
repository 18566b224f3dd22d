name: swept-values
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: {kind: allreduce, stall_limit: 75s}
faults: {kind: flap, at: 1s, link: "h0:rail0", duration: 1s}
detectors: [carrier, heartbeat]
duration: 99s
sweep:
  faults.0.duration: [1s, 90s]
  detectors.heartbeat.interval: [1234567us, 50ms]
  warmup: [66s]
