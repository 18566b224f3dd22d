# A module wears out: corrected errors, then loss, then flaps, then no link.
# To start from clean, lower ber to 1e-8; most of the ramp then passes without a lost frame.
- {kind: ber, at: 200ms, link: "h0:rail0", ber: 3e-4, to: 2e-3, over: 4s}
