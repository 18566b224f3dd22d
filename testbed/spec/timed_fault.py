"""The ways in which a link can fail. Faults choose one, and expectations select rows by it."""

from typing import Literal

Mode = Literal["carrier", "silent", "one-way", "one-end"]
