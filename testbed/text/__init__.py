"""Text in and out, each in one place: decoding users' files, durations, and tables."""
