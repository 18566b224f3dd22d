"""What a job did in a trial: its steps, the time that it lost, and which fault to charge."""
