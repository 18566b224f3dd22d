# Every host's NIC on rail 1 goes down together, for two seconds.
{kind: group, at: 300ms, rail: 1, duration: 2s}
