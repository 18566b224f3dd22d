"""Scores monitoring and diagnosis against the faults that were injected. Nothing else sees both."""
