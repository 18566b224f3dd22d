name: bouncing
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: {kind: allreduce, size: 256KiB}
faults: {kind: flap, at: 200ms, link: "h0:rail0", duration: 100ms, mode: silent, repeat: 3, every: 300ms}
detectors:
  - token
  - {kind: heartbeat, name: held, interval: 20ms, policy: {kind: hold-down, time: 500ms}}
sweep:
  topology.debounce: [0ms]
warmup: 500ms
duration: 2s
expect:
  - {metric: ghost_up_s, detector: held, below: 0.001}
