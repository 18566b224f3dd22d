# A link takes 4 to 6 ms longer each way.
- {kind: delay, at: 500ms, link: "h0:rail0", delay: 5ms, jitter: 1ms, duration: 3s}
