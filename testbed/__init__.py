"""Reproduce link flaps on an emulated GPU fabric, and measure what each detector costs the job."""

__version__ = "0.1.0"
