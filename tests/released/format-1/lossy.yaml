name: lossy
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: {kind: allreduce, size: 256KiB, stall_limit: 400ms}
faults: {kind: loss, at: 200ms, link: "h0:rail0", ratio: 6%, burst: 12}
detectors: [carrier]
telemetry: none
warmup: 500ms
duration: 3s
seeds: [1, 2, 3]
expect:
  - {metric: stall_ms, stat: max, below: 300}
