"""The messages of each system that writes a log. A module has `FORMS`, and `catalog` lists it."""
