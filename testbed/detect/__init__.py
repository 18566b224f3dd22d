"""Failure detectors, as state machines without I/O. A runtime in `testbed.node` drives them.

`kinds` declares the detectors that a campaign can name. The other modules are their protocols.
"""
