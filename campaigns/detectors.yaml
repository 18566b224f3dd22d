# Each kind of detector: latency against false alarms and frames a second.
# It needs root and `make daemons`. The fabric is small so that no daemon is short of CPU.
name: detectors
topology: {kind: rail, hosts: 2, rails: 2, spines: 1}
workload: none
scenarios:
  silent-flaps:
    - {kind: flap, at: 100ms, link: "h0:rail0", duration: 1.3s, mode: silent}
    - {kind: flap, at: 437ms, link: "h1:rail1", duration: 1.3s, mode: silent}
    - {kind: flap, at: 771ms, link: "leaf0--spine0", duration: 1.3s, mode: silent}
  busy-machine: busy-machine
  software-pause: software-pause
  node-pause: node-pause
detectors:
  - {kind: heartbeat, name: heartbeat-300x3}
  - {kind: heartbeat, name: heartbeat-10x3, interval: 10ms}
  - {kind: phi, name: phi-10, interval: 10ms}
  - {kind: frr-bfd, name: frr-10x3, interval: 10ms}
  - {kind: bird-bfd, name: bird-10x3, interval: 10ms}
  - {kind: bird-bfd, name: bird-2x3, interval: 2ms}
  - {kind: heartbeat, name: control, runtime: kernel, interval: 1ms}
  - token
duration: 2.3s
