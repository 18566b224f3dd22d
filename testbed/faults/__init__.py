"""Faults as data: a campaign's fault sources and a seed, expanded into a fixed schedule."""
