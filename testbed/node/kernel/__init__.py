"""The kernel runtime: detectors as tc-BPF programs on each port, with verdicts by ring buffer."""
