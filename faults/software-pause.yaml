# A leaf's processes stop for 100 ms, five times, as under a long garbage collection.
{kind: pause, at: 200ms, node: leaf0, scope: software, duration: 100ms, repeat: 5, every: 400ms}
