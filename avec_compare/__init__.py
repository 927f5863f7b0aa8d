"""Train, score and compare systems that recognise emotion in speech, and enter challenges."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0.dev0"

if TYPE_CHECKING:
    from avec_compare.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """Return `name` from `avec_compare.api`, which is imported late for a fast start."""
        if name.startswith("_") or name not in (api := import_module("avec_compare.api")).__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)
