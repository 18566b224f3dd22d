# Bulk flows meet the job at a port whose queue is set well, or badly.
name: queues
topology: {kind: rail, hosts: 6, rails: 1, spines: 0, mtu: 1500, queue: 128KiB, ecn: 16KiB}
workload: {kind: allreduce, engine: ring, hosts: 4, size: 64KiB}
scenarios:
  well-set:
    - &bulk {kind: incast, at: 0s, from: [h4, h5], to: h0, size: 1GiB}
  no-ecn:
    - *bulk
    - {kind: queue, at: 0s, link: "h0:rail0", direction: rx, ecn: off}
  too-deep:
    - *bulk
    - {kind: queue, at: 0s, link: "h0:rail0", direction: rx, ecn: off, depth: 1MiB}
  too-shallow:
    - *bulk
    - {kind: queue, at: 0s, link: "h0:rail0", direction: rx, depth: 6KiB}
detectors: carrier
duration: 4s
expect:
  - {metric: wrong_steps, stat: sum, below: 1}
  - {metric: ecn_marks, stat: min, scenario: well-set, above: 0}
  - {metric: queue_drops, stat: min, scenario: too-shallow, above: 0}
