"""Running experiments: a plan, one trial, many trials, and the folder that keeps their results."""
