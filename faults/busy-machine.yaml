# For two seconds every core is busy and every link is full. No link fails.
- {kind: cpu, at: 200ms, duration: 2s}
- {kind: saturate, at: 200ms, links: all, duration: 2s}
