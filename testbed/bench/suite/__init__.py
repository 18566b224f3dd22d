"""The measurements behind docs/measurements.md. Run them with `make bench`, on an idle machine."""
