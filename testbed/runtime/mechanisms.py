"""What a lab and its programs report about how they work on this machine."""

Mechanisms = dict[str, str]
"""How each part of a lab was realised, such as `shaping: htb`, for the manifest."""
