"""Restates pydantic's errors in the user's terms: file, line, cause and nearest valid name."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from testbed.errors import FieldError, InputError, did_you_mean, quote
from testbed.spec.document import Node

_MAX_SHOWN = 5
_CAUSES = {
    "union_tag_not_found": 'the key "kind" is missing',
    "too_short": "must not be empty",
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be above {gt}",
    "less_than_equal": "{input} is past the limit of {le}",
    "less_than": "{input} is past the limit: it must be below {lt}",
    "string_pattern_mismatch": "{input} is not a valid name",
}
_EXPECTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "string": "text",
    "tuple": "a list",
    "dict": "a mapping",
    "model": "a mapping",
}


def explain(error: ValidationError, root: Node) -> InputError:
    found = error.errors(include_url=False)
    # pydantic also calls a list "too short" when the items that it does hold were refused.
    found = [item for item in found if not (item["type"] == "too_short" and item["input"])]
    # A key that takes text or a list fails as both, and only one of the errors applies.
    found = [item for item in found if not (item["loc"][-1:] == ("str",) and item["input"] == [])]
    lines = list(dict.fromkeys(str(root.error(*_restate(item))) for item in found[:100]))
    if len(lines) > _MAX_SHOWN:
        lines[_MAX_SHOWN:] = ["and more"]
    return InputError("\n".join(lines))


def first_cause(error: ValidationError) -> tuple[tuple[str | int, ...], str]:
    """The path and cause of the first error, for a value that did not come from a file."""
    return _restate(error.errors(include_url=False)[0])


def _restate(item: ErrorDetails) -> tuple[tuple[str | int, ...], str]:
    path, kind, context, given = item["loc"], item["type"], item.get("ctx", {}), item["input"]
    if kind == "value_error":
        cause = context["error"]
        return (*path, *(cause.path if isinstance(cause, FieldError) else ())), str(cause)
    if kind == "missing":
        key = path[-1]
        return path, f'the key "{key}" is missing' if isinstance(key, str) else "a value is missing"
    if kind == "union_tag_invalid":
        return (*path, "kind"), _unknown(context["tag"], context["expected_tags"])
    if given is None:
        return path, "a value is missing"
    if kind == "literal_error":
        return path, _unknown(str(given), context["expected"])
    if kind in _CAUSES:
        return path, _CAUSES[kind].format(input=quote(given), **context)
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return path, f"expected {expected}, not {quote(given)}"
    return path, item["msg"].lower()


def _unknown(name: str, quoted_choices: str) -> str:
    choices = re.findall(r"'([^']+)'", quoted_choices)
    if "," in name and all(part.strip() in choices for part in name.split(",")):
        return f"write a list in brackets: [{name}]"
    return f"{quote(name)} is not known here; {did_you_mean(name, choices)}"
