"""Starting, driving and ending a lab: its sandbox, its supervisor and the supervisor's client."""
