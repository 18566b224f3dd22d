# A link runs at 10 Mbit/s, half its rated speed, and paces the whole job.
- {kind: slow, at: 500ms, link: "h0:rail0", rate: 10Mbit, duration: 3s}
