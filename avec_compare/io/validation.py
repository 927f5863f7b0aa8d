"""Validating settings and TOML files with pydantic, with errors as `InputError`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from avec_compare.io.tables import read_text
from avec_compare.support.messages import InputError


class StrictModel(BaseModel):
    """An immutable pydantic model that rejects unknown keys and non-finite numbers."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def from_values(cls, values: Mapping[str, object], source: object) -> Self:
        """Build the model from `values`, or raise one `InputError` with `source` and all errors."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            messages = [_format_error(details) for details in error.errors()]
            raise InputError(f"{source}: {'; '.join(messages)}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file in any encoding that `read_text` accepts."""
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None


def _format_error(details: Mapping[str, Any]) -> str:
    """Return one pydantic error as a clause that names the key and the rejected value."""
    key = ".".join(part for part in details["loc"] if isinstance(part, str))
    if details["type"] == "extra_forbidden":
        return f"{key} is not one of its settings"
    if details["type"] == "missing":
        return f"{key} is missing"
    reason = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{key} {reason}, not {details['input']!r}" if key else str(reason)
