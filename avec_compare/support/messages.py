"""User-facing messages: the error type, the logger and progress bars."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator

log = logging.getLogger("avec_compare")


_OPTION = re.compile(
    r"`[^`]*`|(?<![^\s(])--(?P<name>[a-z][a-z-]*[a-z])\b"
    r"(?: (?P<value>\S*=[^\s,;]*?(?=\.?(?:[\s,;]|$))|[A-Z]+(?:,(?:[A-Z]+|\.\.\.))*\b|\d+\b"
    r"|(?:loso|shared|separate|pcc|majority|ewe)\b))?"
)
"""A command in backticks, which stays as it is; or an option with its value, if one follows."""
_FLAGS = frozenset({"force", "allow-overlap"})
_PARAMETER_BY_OPTION = {"column": "columns", "timeline": "predict_timeline"}


class InputError(Exception):
    """An error in the user's files or options. Its message says how to fix it.

    The message is written with command-line options, and `str` gives it with Python's parameters.
    """

    @property
    def command_line_message(self) -> str:
        """The message as it was written."""
        return super().__str__()

    def __str__(self) -> str:
        return _OPTION.sub(_format_as_parameter, self.command_line_message)


def _format_as_parameter(option: re.Match[str]) -> str:
    """Return a match of `_OPTION` as a keyword argument, such as `map={'OLD': 'NEW'}`."""
    name, value = option["name"], option["value"]
    if name is None:
        return option[0]
    parameter = _PARAMETER_BY_OPTION.get(name, name.replace("-", "_"))
    if value is None:
        return f"`{parameter}=True`" if name in _FLAGS else f"`{parameter}`"
    if "=" in value:
        key, _, replacement = value.partition("=")
        return f"`{parameter}={ {key: replacement} }`"
    return f"`{parameter}={value!r}`" if value.islower() else f"`{parameter}={value}`"


def format_list(names: Iterable[object], max_count: int = 8) -> str:
    """Join the first `max_count` names with commas, and count the rest: `a, b and 3 more`."""
    texts = [str(name) for name in names]
    joined = ", ".join(texts[:max_count])
    return joined if len(texts) <= max_count else f"{joined} and {len(texts) - max_count} more"


def track_progress[T](steps: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield `steps` while showing a progress bar on stderr; without a terminal, log `label`."""
    if not (sys.stderr.isatty() and log.isEnabledFor(logging.INFO)):
        log.info("%s", label)
        yield from steps
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    yield from track(steps, escape(label), total, console=Console(stderr=True), transient=True)
