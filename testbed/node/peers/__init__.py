"""Real peers as detectors: FRR's and BIRD's own daemons, run unchanged on every node."""
