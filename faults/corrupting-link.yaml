# A dirty connector: 1% of frames fail the frame check at the other end.
- {kind: corrupt, at: 500ms, link: "h0:rail0", ratio: 1%, duration: 3s}
