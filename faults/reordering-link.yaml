# A link holds 5% of its frames back for 10 ms, and the rest overtake them.
- {kind: reorder, at: 500ms, link: "h0:rail0", ratio: 5%, delay: 10ms, duration: 3s}
