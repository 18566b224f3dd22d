"""Workloads: an all-reduce on one of three engines, and the stream that measures an outage."""
