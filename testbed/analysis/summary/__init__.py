"""Summaries of a whole campaign: its tables of text and its one-sentence headline."""
