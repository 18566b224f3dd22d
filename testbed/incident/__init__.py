"""Explains an incident from its logs, and replays it."""
