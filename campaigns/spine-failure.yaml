# A spine dies silently under a two-pod job, with and without rerouting.
name: spine-failure
topology: two-pods
workload: ring
faults:
  - {kind: fail, at: 500ms, node: spine0, mode: silent}
detectors:
  - {kind: heartbeat, name: bfd-300x3, interval: 300ms, multiplier: 3}
  - {kind: heartbeat, name: bfd-10x3, interval: 10ms, multiplier: 3}
  - token
responses: [none, reroute]
duration: 4s
stream: 1ms     # also measure the outage itself, free of TCP's backoff
expect:
  - {metric: wrong_steps, stat: sum, below: 1}
  - {metric: agree_ms, stat: max, detector: token, below: 100}
