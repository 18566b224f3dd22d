# The processes of one leaf stop for 100 ms, five times. No link fails.
{kind: pause, at: 200ms, node: leaf0, scope: software, duration: 100ms, repeat: 5, every: 400ms}
