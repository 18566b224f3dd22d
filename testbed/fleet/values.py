"""The inputs as they were given: each with its range, if any, and with where it came from."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from testbed.errors import InputError, did_you_mean, quote
from testbed.fleet.inputs import ABOUT, DAY_S, YEAR_S, About, Inputs, option
from testbed.spec import document
from testbed.spec.units import TIME, Dimension, Ratio, S
from testbed.text.durations import format_duration

Origin = Literal["assumed", "given", "measured"]

_TIME = Dimension(
    "duration",
    "20min",
    {**TIME.units, "d": DAY_S * S, "y": YEAR_S * S},
    {**TIME.spellings, "d": "day days", "y": "yr year years"},
)
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(,\d{3})+(?![\d,])")
_MOST_JOB_SIZES = 8


@dataclass(frozen=True)
class Value:
    value: Any
    origin: Origin
    source: str
    range: tuple[float, float] | None = None


Values = dict[str, Value]


def defaults() -> Values:
    return {
        name: _parse(about, about.default, "assumed", about.source) for name, about in ABOUT.items()
    }


def from_options(texts: Mapping[str, str | None]) -> Values:
    values: Values = {}
    for name, text in texts.items():
        try:
            values |= (
                {} if text is None else {name: _parse(ABOUT[name], text, "given", "an option")}
            )
        except ValueError as error:
            raise InputError(f"{option(name)}: {error}") from None
    return values


def from_file(path: Path) -> Values:
    """YAML, with the options' names as its keys."""
    root, values = document.read(path), {}
    if not isinstance(root.value, dict):
        raise root.origin.error("a fleet is a mapping, with keys such as gpus and price")
    for key, node in root.value.items():
        try:
            if (name := key.replace("-", "_")) not in ABOUT:
                raise ValueError(f"unknown key; {did_you_mean(name, ABOUT)}")
            if name in values:
                raise ValueError("it is given twice")
            values[name] = _parse(
                ABOUT[name], _as_text(ABOUT[name], node.plain()), "given", path.name
            )
        except ValueError as error:
            raise root.error([key], str(error)) from None
    return values


def settle(values: Values) -> Inputs:
    """The central values, checked against each other."""
    inputs = Inputs(**{name: one.value for name, one in values.items()})
    if max(inputs.job_sizes) * len(inputs.job_sizes) > inputs.gpus:
        sizes = " and ".join(f"{size:,}" for size in inputs.job_sizes)
        raise InputError(
            f"--job-gpus: jobs of {sizes} do not fit equal shares of {inputs.gpus:,} GPUs"
        )
    if "flap" in inputs.only and inputs.flap_length > inputs.stall_limit:
        raise InputError("--flap-length: a self-healing flap is shorter than --stall-limit")
    return inputs


def show(name: str, amount: Any) -> str:
    kind = ABOUT[name].kind
    if amount is None or amount == ():
        return ABOUT[name].choices[0]
    if kind == "time":
        return format_duration(amount * S, "setting")
    if kind in ("counts", "words"):
        return ",".join(map(str, amount))
    return (
        f"{100 * amount:.3g}%"
        if kind == "share"
        else amount
        if kind == "word"
        else f"{amount:,.0f}"
        if amount >= 100
        else f"{amount:.3g}"
    )


def _as_text(about: About, written: Any) -> str:
    if written is None or isinstance(written, dict):
        raise ValueError(f"expected something like {about.default.rpartition('@')[2]}")
    joint = " " if about.kind in ("counts", "words") else ".."
    return joint.join(map(str, written)) if isinstance(written, list) else str(written)


def _parse(about: About, text: str, origin: Origin, source: str) -> Value:
    if about.kind in ("word", "words"):
        words = (text,) if about.kind == "word" else tuple(text.replace(",", " ").split())
        for word in words or ("",):
            if about.choices and word not in about.choices:
                raise ValueError(
                    f"{quote(word)} is not known here; {did_you_mean(word, about.choices)}"
                )
        return Value(text if about.kind == "word" else words, origin, source)
    if text.strip() in about.choices:
        return Value(() if about.kind == "counts" else None, origin, source)
    if about.kind == "counts":
        if re.search(r",0", text):
            raise ValueError(f"{quote(text)}: here a comma parts two sizes, so leave it out of one")
        sizes = [int(_amount(about, word)) for word in text.replace(",", " ").split() or [""]]
        if len(sizes) > _MOST_JOB_SIZES:
            raise ValueError(f"past the limit of {_MOST_JOB_SIZES} sizes")
        return Value(tuple(sizes), origin, source)
    text = _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    if ".." not in text:
        return Value(_amount(about, text), origin, source)
    if about.kind == "count":
        raise ValueError("a count takes no range")
    ends, _, middle = text.partition("@")
    low, high = (_amount(about, end) for end in ends.split("..", 1))
    centre = _amount(about, middle) if middle else (low + high) / 2
    if not low <= centre <= high:
        raise ValueError(f"{quote(text)} is not in order; write LOW..HIGH, or LOW..HIGH@LIKELIEST")
    return Value(centre, origin, source, (low, high))


def _amount(about: About, text: str) -> float:
    if about.kind == "time":
        amount = float(_TIME.parse(text) / S)
    elif about.kind == "share":
        try:
            amount = TypeAdapter(Ratio).validate_python(text)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["ctx"]["error"]) from None
    else:
        amount = _number(text, whole=about.kind != "number")
    if not about.least <= amount <= about.most:
        side, limit = ("below", about.least) if amount < about.least else ("past", about.most)
        unit = {"time": format_duration(limit * S, "setting"), "share": f"{100 * limit:.3g}%"}.get(
            about.kind
        )
        raise ValueError(f"{quote(text)} is {side} the limit of {unit or f'{limit:,.0f}'}")
    return amount


def _number(text: str, *, whole: bool) -> float:
    try:
        amount = float(text.strip().removeprefix("$"))
    except ValueError:
        amount = math.nan
    if not math.isfinite(amount) or (whole and not amount.is_integer()):
        raise ValueError(f"expected a {'whole ' * whole}number, not {quote(text)}")
    return int(amount) if whole else amount
