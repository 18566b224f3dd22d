"""Notices what an operator changes by hand in a live lab, and puts it back."""
