# A NIC dies for good, with its carrier still up.
# In production 0.68% of NIC-to-leaf links fail in a year: on 16 links, one in nine years.
- {kind: fail, at: 500ms, link: "h1:rail0", mode: silent}
