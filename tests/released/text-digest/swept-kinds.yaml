name: swept-kinds
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: {kind: allreduce, engine: ring}
faults: {kind: fail, at: 1s, link: "h0:rail0"}
detectors: carrier
duration: 99s
sweep:
  topology: [{kind: rail, hosts: 5, rails: 2, spines: 1}]
  workload: [ring, none, training, {kind: shared, jobs: {b: {hosts: 2, engine: ring}, a: {hosts: 2, engine: ring}}}]
  detectors:
    - [none, heartbeat, phi, probe, frr-bfd, bird-bfd, frr-bgp]
    - [{kind: token, name: 90s, policy: {kind: dampening, half_life: 90s}}]
  faults:
    - [{kind: flap, at: 66s, link: "h0:rail0", duration: 1s}, {kind: pause, at: 1s, node: h0, duration: 1s}]
    - [{kind: loss, at: 1s, link: "h0:rail0", ratio: 1%}, {kind: elephant, at: 1s, from: h0, to: h1}]
    - production-mix
