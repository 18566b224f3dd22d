"""The daemon runtime: FRR's and BIRD's own daemons as detectors, run unchanged on every node."""
