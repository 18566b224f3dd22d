# A link delivers 5% of its frames twice.
- {kind: duplicate, at: 500ms, link: "h0:rail0", ratio: 5%, duration: 3s}
