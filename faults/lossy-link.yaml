# A link loses 1% of its frames, each by itself, for three seconds.
- {kind: loss, at: 500ms, link: "h0:rail0", ratio: 1%, duration: 3s}
