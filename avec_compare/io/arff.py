"""Reading and formatting dense ARFF files, the format of the ComParE challenges."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from avec_compare.io.tables import Table, read_text, strip_cell
from avec_compare.support.messages import InputError

_ATTRIBUTE = re.compile(
    r"""@attribute\s+('(?:\\.|[^'\\])*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE
)


@dataclass(frozen=True)
class Attribute:
    """The declaration of one column."""

    name: str
    type_spec: str
    """`numeric`, `string`, or nominal values in braces."""

    @property
    def nominal_values(self) -> list[str]:
        """The nominal values in their declared order; empty for other types."""
        if not self.type_spec.startswith("{"):
            return []
        return [strip_cell(cell).strip('"') for cell in _split_line(self.type_spec.strip("{}"))]


def read_attributes(path: Path) -> list[Attribute]:
    """Return the attributes of an ARFF file without reading its data rows."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return _parse_header(enumerate(file, 1), path)


def stream_arff(path: Path) -> tuple[list[Attribute], Iterator[tuple[int, list[str]]]]:
    """Return the attributes, and an iterator of each data row's line number and cells."""
    lines = enumerate(read_text(path).splitlines(), 1)
    attributes = _parse_header(lines, path)

    def iterate_rows() -> Iterator[tuple[int, list[str]]]:
        for line_number, line in lines:
            if line.strip() and not line.lstrip().startswith("%"):
                row = _split_line(line)
                if len(row) != len(attributes):
                    reason = f"expected {len(attributes)} values, but found {len(row)}."
                    raise InputError(f"{path}, line {line_number}: {reason}")
                yield line_number, [row[0].strip('"'), *row[1:]]

    return attributes, iterate_rows()


def read_arff(path: Path) -> Table:
    """Read an ARFF file as a table whose header holds the attribute names."""
    attributes, stream = stream_arff(path)
    rows = list(stream)
    header = [attribute.name for attribute in attributes]
    return Table(path, [row for _, row in rows], [line_number for line_number, _ in rows], header)


def format_header(relation: str, attributes: Iterable[Attribute]) -> str:
    """Return the lines of an ARFF file from `@relation` to `@data`."""
    declarations = [
        f"@attribute {format_token(attribute.name)} {attribute.type_spec}"
        for attribute in attributes
    ]
    return "\n".join([f"@relation {format_token(relation)}", *declarations, "@data", ""])


def format_nominal_type(values: Sequence[str]) -> str:
    """Return the type of a nominal attribute, such as `{ angry, sad }`."""
    return f"{{ {', '.join(map(format_token, values))} }}"


def quote_text(text: str) -> str:
    """Return `text` on one line in single quotes, with quotes and backslashes escaped."""
    return "'" + re.sub(r"['\\]", r"\\\g<0>", " ".join(text.splitlines())) + "'"


def format_token(text: str) -> str:
    """Return `text` as one ARFF token, quoted only if necessary."""
    return text if re.fullmatch(r"[\w.\[\]-]+", text) else quote_text(text)


def _split_line(line: str) -> list[str]:
    """Split `line` at the commas outside single quotes."""
    return next(csv.reader([line], quotechar="'", escapechar="\\", skipinitialspace=True))


def _parse_header(lines: Iterator[tuple[int, str]], path: Path) -> list[Attribute]:
    """Consume numbered `lines` up to and including `@data`, and return the attributes."""
    attributes: list[Attribute] = []
    for _, line in lines:
        if line.strip().lower() == "@data" and attributes:
            return attributes
        if match := _ATTRIBUTE.fullmatch(line.strip()):
            attributes.append(Attribute(re.sub(r"\\(.)", r"\1", match[1].strip("'\"")), match[2]))
    raise InputError(f"{path}: not an ARFF file: it needs @attribute lines and then @data.")
