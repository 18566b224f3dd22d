# One direction of a link loses 2% of its frames, in bursts of eight on average.
- {kind: loss, at: 500ms, link: "h0:rail0", direction: tx, ratio: 2%, burst: 8, duration: 3s}
