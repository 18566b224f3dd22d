# Another tenant's bulk transfer competes with the job for one rail.
- {kind: elephant, at: 500ms, from: h0, to: h2, rail: 0, duration: 3s}
