# When fast detection pays over RoCE, and when not. About 11 minutes.
name: rdma-timers
topology: {kind: rail, hosts: 4, rails: 2, pods: 2, spines: 2}
workload: {kind: allreduce, size: 128KiB, stall_limit: {ib_timeout: 20, ib_retry_cnt: 7}}
scenarios:
  uplink: {kind: flap, at: 200ms, link: leaf0--spine0, duration: 2.5s, mode: silent}
  NIC: {kind: flap, at: 200ms, link: "h1:rail0", duration: 2.5s, mode: silent}
detectors:
  - {kind: heartbeat, name: bfd-50x3, interval: 50ms}
  - token
responses: [reroute, nccl-failover, failover]
sweep:
  workload.stall_limit.ib_timeout: [14, 16, 18, 20]
  workload.retransmit: [fixed, adaptive]
duration: 5s
expect:
  - {metric: wrong_steps, stat: sum, below: 1}
