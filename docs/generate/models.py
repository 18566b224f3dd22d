"""What the generated pages say of a model and its keys, from their defaults and docstrings."""

import json

from pydantic.fields import FieldInfo

from docs.generate.markdown import code, one_line
from testbed.spec.model import Model

KEY_COLUMNS = ("Key", "Default", "Meaning")


def summary(model: type[Model]) -> str:
    if not model.__doc__:
        raise ValueError(f"{model.__name__} needs a docstring that says what it does")
    return one_line(model.__doc__)


def meaning(model: type[Model], key: str) -> str:
    if not (description := model.model_fields[key].description):
        raise ValueError(f"{model.__name__}.{key} needs a docstring that says what it means")
    return one_line(description)


def default(field: FieldInfo) -> str:
    """A key's default as it is written in YAML, or nothing if it has none."""
    if field.is_required():
        return "required"
    if (value := field.default) in (None, ""):
        return ""
    return code(value if isinstance(value, str) else json.dumps(value).replace('"', ""))
