# A bouncing link under each flap policy, whose price shows as ghost_down_s.
name: flap-policies
topology: rail-4x4
workload: ring
faults: bouncing-link
detectors:
  - {kind: token, name: no-policy}
  - {kind: token, name: hold-down, policy: {kind: hold-down, time: 500ms}}
  - {kind: token, name: dampening, policy: {kind: dampening, half_life: 500ms}}
  - {kind: token, name: disable, policy: {kind: disable, flaps: 5, within: 10s}}
duration: 4s
