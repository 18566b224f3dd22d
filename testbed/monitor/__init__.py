"""The monitoring programs that run in a lab. They see what real ones would, never the schedule."""
