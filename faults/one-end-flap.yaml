# One end of a link loses carrier for 500 ms. The other end keeps it.
- {kind: flap, at: 500ms, link: "h0:rail0", duration: 500ms, mode: one-end}
