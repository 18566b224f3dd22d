# The leaf's port towards h0 holds three frames, just as an incast arrives.
- {kind: queue, at: 500ms, link: "h0:rail0", direction: rx, depth: 27KiB, duration: 3s}
- {kind: incast, at: 500ms, to: h0, rail: 0, duration: 3s}
