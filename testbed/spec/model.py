"""The base class of all models, which are frozen and refuse unknown keys, and field types."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from testbed.errors import FieldError, did_you_mean, quote


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise FieldError(f"unknown key; {did_you_mean(str(key), known)}", key)
        return data


def written(default: object) -> Any:
    """A default as a user would write it. It is parsed like any other value."""
    return default


def _check_name(name: str) -> str:
    if not (name.strip() and len(name) <= 80 and name.isprintable()):
        raise ValueError(f"{quote(name)} is not a name: use 1 to 80 printable characters")
    return name


def _refuse_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


Name = Annotated[str, AfterValidator(_check_name)]
Number = Annotated[float, BeforeValidator(_refuse_booleans)]
Count = Annotated[int, BeforeValidator(_refuse_booleans)]
