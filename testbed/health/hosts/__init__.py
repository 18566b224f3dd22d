"""Rules that blame a training job's hosts. They have no I/O, and see only what hosts report."""

Accused = dict[str, str]
"""The evidence against each host that is blamed."""
