"""Detector protocols as state machines without I/O. A runtime feeds them and sends for them."""
