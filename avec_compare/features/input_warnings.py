"""Collecting warnings about inputs, so that each is logged once with all of its names."""

from collections import defaultdict
from collections.abc import Iterable

from avec_compare.support.messages import format_list, log


class WarningCollector:
    """Groups the names of clips or columns by the warning that applies to them."""

    def __init__(self) -> None:
        self._names_by_warning: dict[str, set[str]] = defaultdict(set)

    def add_warning(self, names: Iterable[str], warning: str) -> None:
        """Record that `warning` applies to the clips or columns `names`."""
        for name in names:
            self._names_by_warning[warning].add(name)

    def log_warnings(self) -> None:
        """Log each recorded warning with its names, and clear the collection."""
        for warning, names in self._names_by_warning.items():
            log.warning("%s: %s.", format_list(sorted(names)), warning)
        self._names_by_warning.clear()
