"""A user's own job: any program, on each host, whose output tells its steps."""
