# A leaf reboots, and its ports come up a second before its routes.
{kind: reboot, at: 300ms, node: leaf1, duration: 1s, programming: 1s}
