"""Converts the Python API's arguments into the text and paths that the loaders take."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from testbed.errors import InputError

Written: TypeAlias = str | Path | Mapping[str, Any] | Sequence[Any]
"""A library name, a path, YAML text, or the data that the text would stand for."""


def as_reference(written: Written) -> str | Path:
    return written if isinstance(written, str | Path) else as_text(written)


def as_settings(changes: Mapping[str, Any] | None) -> list[str]:
    """Settings as for `--set`. Text is read as YAML, so `"20Mbit"` and `"[a, b]"` both work."""
    return [f"{key}={as_reference(value)}" for key, value in (changes or {}).items()]


def as_text(data: object) -> str:
    try:
        return json.dumps(data, ensure_ascii=False, default=_plain)
    except ValueError as error:
        raise InputError(str(error)) from None


def _plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise ValueError(f"a {type(value).__name__} cannot stand in a campaign; use text or a number")
