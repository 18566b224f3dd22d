"""Results in the forms in which they are shared. In each, a user's text stays text."""
