# What each detector costs a job at 400 Gbit/s. It needs --backend sim.
name: line-rate
topology: {kind: rail, hosts: 16, rails: 8, pods: 2, spines: 4, rate: 400Gbit}
workload: {kind: allreduce, size: 4GiB, qps: 4, stall_limit: {ib_timeout: 20, ib_retry_cnt: 7}}
scenarios:
  spine flaps: {kind: partition, at: 1s, nodes: [spine0], duration: 20s, mode: silent}
  NIC flaps: {kind: flap, at: 1s, link: "h1:rail0", duration: 20s, mode: silent}
  NIC dies: {kind: fail, at: 1s, link: "h1:rail0", mode: silent}
detectors:
  - {kind: heartbeat, name: bgp-hold-9s, interval: 3s}   # FRR's datacenter timers
  - {kind: heartbeat, name: bfd-300ms, interval: 300ms}
  - {kind: heartbeat, name: bfd-50ms, interval: 50ms}
  - {kind: heartbeat, name: bfd-3.3ms, interval: 3.3ms, runtime: hardware}
  - {kind: token, name: token}
  - {kind: token, name: token-hardware, runtime: hardware}
responses: [reroute, nccl-failover, failover]
sweep:
  workload.retransmit: [fixed, adaptive]
duration: 60s
seeds: [1, 2, 3]
