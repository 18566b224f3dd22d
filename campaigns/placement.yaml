# Two equal jobs: one inside a pod, the other scattered over two.
name: placement
topology: {kind: rail, hosts: 12, rails: 2, pods: 3, spines: 1, rate: 10Mbit}
workload:
  kind: shared
  jobs:
    aligned: {hosts: 4, placement: aligned, size: 128KiB}
    scattered: {hosts: 4, placement: scattered, size: 128KiB}
scenarios:
  quiet: none
  elephant:     # between two hosts that neither job has
    - {kind: elephant, at: 0s, from: h6, to: h10}
detectors: carrier
duration: 4s
expect:
  - {metric: wrong_steps, stat: sum, below: 1}
  - {metric: busbw_mbit, job: aligned, above: 15}
  - {metric: busbw_mbit, job: scattered, below: 11}
