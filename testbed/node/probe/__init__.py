"""The `probe` detector's runtime: IP probes between hosts, for faults that link detectors miss."""
