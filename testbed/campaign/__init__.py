"""Running a campaign: planning its trials, running them, and writing the results folder."""
