"""Diagnosis and health rules. They see what monitoring saw, and never the injected faults."""
