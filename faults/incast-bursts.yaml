# Every other host sends h0 a burst on rail 0, four times a second.
- {kind: incast, at: 500ms, to: h0, rail: 0, size: 128KiB, interval: 250ms, duration: 3s}
