# A sweep of BFD's timer, from too quick to trust to too slow to help.
name: timers
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}   # small, so that Python keeps up
workload: {kind: allreduce, engine: ring, size: 128KiB}
faults:
  - {kind: flap, at: 100ms, link: "h0:rail0", duration: 700ms, mode: silent}
  - {kind: pause, at: 2s, node: leaf1, duration: 60ms}
detectors: [heartbeat, token]
sweep:
  detectors.heartbeat.interval: [15ms, 30ms, 60ms, 120ms, 400ms]
duration: 2.5s
seeds: [1, 2, 3]
