# A NIC loses carrier for longer than the job will wait.
# In production 15% of flaps are of this class, and last tens of minutes. This one stands for
# 20 minutes, shortened 340 times to just past the library's 3 s stall_limit.
- {kind: flap, at: 500ms, link: "h0:rail0", duration: 3.5s}
