# A link that bounces: ten 20 ms flaps, 50 ms apart.
- {kind: flap, at: 500ms, link: "h0:rail0", duration: 20ms, repeat: 10, every: 70ms}
