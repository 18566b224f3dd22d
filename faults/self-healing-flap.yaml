# A NIC loses carrier for half a second, and retransmission absorbs it.
# In production 85% of flaps are of this class, and last up to a few seconds. This one is about
# 5 times shorter, so that it stays under a third of the library's 3 s stall_limit.
- {kind: flap, at: 500ms, link: "h0:rail0", duration: 500ms}
