name: half-done
topology: {kind: rail, hosts: 2, rails: 1, spines: 0}
workload: none
faults: {kind: fail, at: 10ms, link: "h0:rail0"}
detectors: [{kind: carrier, policy: {kind: hold-down, time: 99s}}]
telemetry: none
warmup: 200ms
duration: 200ms
seeds: [1, 2]
