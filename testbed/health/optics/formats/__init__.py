"""Parses other tools' output into readings. A value that cannot be parsed is missing."""
