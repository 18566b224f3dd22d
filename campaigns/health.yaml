# Scores monitoring and diagnosis on 100 single faults. About 12 minutes.
name: health
topology: {kind: rail, hosts: 5, rails: 4, spines: 2, rate: 10Mbit}   # the last host is the spare
workload:
  kind: train
  hosts: 4
  size: 128KiB
  checkpoint: async
  checkpoint_every: 15
  checks: [straggler, audit, known-answer, shadow, ecc]
telemetry: {interval: 150ms}
clocks: {}
scenarios:
  healthy: none
  busy machine: [{kind: cpu, at: 500ms, duration: 1s, cores: 1}]   # which is nobody's fault
  slow link:
    - kind: draw
      at: 500ms
      fault: slow
      with:
        link: &used [h0:rail0, h0:rail1, h0:rail2, h0:rail3, h1:rail0, h1:rail1, h1:rail2, h1:rail3,
                     h2:rail0, h2:rail1, h2:rail2, h2:rail3, h3:rail0, h3:rail1, h3:rail2, h3:rail3]
        rate: [2.5Mbit, 5Mbit, 7.5Mbit]
        direction: [both, tx, rx]
  lossy link:
    - kind: draw
      at: 500ms
      fault: loss
      with: {link: *used, ratio: [0.5%, 2%, 5%], direction: [both, tx, rx]}
  flap:
    - kind: draw
      at: 500ms
      within: 1s
      fault: flap
      with: {link: all, mode: [carrier, silent, one-way], duration: [50ms, 300ms, 1s]}
  optics:
    - kind: draw
      at: 500ms
      fault: ber
      with: {link: all, ber: 1e-8, to: [1e-4, 1e-3], cause: [dirt, ageing, heat], lane: [0, 1, 2, 3]}
  congestion:
    - kind: draw
      at: 500ms
      fault: elephant
      with: {from: h4, to: [h0, h1, h2, h3], rail: [0, 1, 2, 3], flows: [1, 4]}
  straggler:
    - {kind: draw, at: 500ms, fault: straggler,
       with: {node: &ranks [h0, h1, h2, h3], factor: [1.5, 2, 4]}}
  bit flip:     # once, in any of a float's 32 bits
    - kind: draw
      at: 500ms
      within: 1s    # so anywhere between two checkpoints
      fault: bit-flip
      with:
        node: *ranks
        bit: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
              16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31]
  NaN:
    - {kind: draw, at: 500ms, within: 1s, fault: nan, with: {node: *ranks}}
  wrong results:
    - {kind: draw, at: 500ms, fault: miscompute, with: {node: *ranks, ratio: [10%, 25%, 50%]}}
  memory errors:
    - {kind: draw, at: 500ms, fault: ecc, with: {node: *ranks, rate: [5/s, 20/s, 100/s]}}
detectors: token
duration: 3s
# The rules were tuned on other seeds than these.
seeds: [6001, 6002, 6003, 6004, 6005, 6006, 6007, 6008, 6009, 6010]
expect:
  - {metric: right_culprit, stat: mean, above: 0.895}
  - {metric: false_accusations, stat: sum, scenario: healthy, below: 1}
  - {metric: false_accusations, stat: sum, scenario: busy machine, below: 1}
