# A whole leaf stops for 100 ms, five times, kernel detector and all.
{kind: pause, at: 200ms, node: leaf0, scope: node, duration: 100ms, repeat: 5, every: 400ms}
