# Which detector notices which grey failure, and what each costs the job.
name: grey-failures
topology: rail-4x4
workload: {kind: allreduce, stall_limit: 5s}
scenarios:
  loss: lossy-link
  corruption: corrupting-link
  delay: delayed-link
  reordering: reordering-link
  duplication: duplicating-link
  slow: slow-link
  marginal-optics: marginal-optics
  silent-switch: silent-switch
  flow-black-hole: flow-black-hole
  mtu-mismatch: mtu-mismatch
  swapped-cables: swapped-cables
detectors:
  - carrier
  - {kind: heartbeat, name: heartbeat-50x3, interval: 50ms}
  - token
  - probe
duration: 4s
