name: spellings
topology: {kind: rail, hosts: 2, rails: 2, spines: 1, debounce: 1500us}
workload: {kind: allreduce, stall_limit: {ib_timeout: 18, ib_retry_cnt: 7}}
scenarios:
  90s: [{kind: flap, at: 66s, link: "h0:rail0", duration: 1234567us}]
  random: [{kind: random, rate: 6/min, mix: {self-healing: 0.9, disruptive: 0.1}}]
  drawn: [{kind: draw, at: 1s, within: 90s, fault: loss, with: {link: all, ratio: [1%, 5%]}}]
detectors: [{kind: heartbeat, policy: {kind: hold-down, time: 72s}}]
duration: 99s
seeds: [1, 2]
