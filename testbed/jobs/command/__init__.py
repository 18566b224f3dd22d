"""The `command` workload: a user's own program on each host, with steps read from its output."""
