"""A table of strings, and its rendering for a terminal, Markdown and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "†": r"$\dagger$",
        "[": "{[}",
        "]": "{]}",
    }
    | {character: f"\\{character}" for character in "&%$#_{}"}
)
# An underscore inside a word is no emphasis, and needs no escape.
_MARKDOWN_SPECIAL_PATTERN = r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])"


@dataclass(frozen=True)
class ReportTable:
    """A table of formatted cells, with a title and a footnote."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    label_column_count: int = 1
    """The number of leading columns that hold text. The others are numeric and right-aligned."""
    section_starts: Sequence[int] = ()
    """The indices of the rows that LaTeX precedes with a horizontal rule."""

    def is_numeric_column(self, index: int) -> bool:
        """Return whether the column at `index`, counted from 0, holds numbers."""
        return index >= self.label_column_count

    def to_text(self) -> str:
        """Render the table as aligned plain text for a terminal."""
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        columns = [
            Column(Text(name), justify="right" if self.is_numeric_column(index) else "left")
            for index, name in enumerate(self.header)
        ]
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in self.rows:
            table.add_row(*map(Text, row))
        console = Console(width=1000, color_system=None)
        with console.capture() as capture:
            console.print(table)
        table_lines = map(str.rstrip, capture.get().splitlines())
        return _join_lines(self.title, *table_lines, *self.note.splitlines())

    def to_markdown(self) -> str:
        """Render the table as GitHub-flavored Markdown."""
        alignments = [
            "--:" if self.is_numeric_column(index) else "---" for index in range(len(self.header))
        ]
        header, *body = ([*map(_escape_markdown, row)] for row in (self.header, *self.rows))
        lines = [f"| {' | '.join(row)} |" for row in (header, alignments, *body)]
        if note := _escape_markdown(self.note):
            lines.append(f"\n{note}")
        return _join_lines(f"**{_escape_markdown(self.title)}**\n", *lines)

    def to_latex(self) -> str:
        """Render a LaTeX `tabular` for booktabs, with the title and the note as comments."""
        alignments = "l" * self.label_column_count + "r" * (
            len(self.header) - self.label_column_count
        )
        lines = [f"% {line}" for line in f"{self.title}\n{self.note}".splitlines() if line]
        lines.append(rf"\begin{{tabular}}{{{alignments}}}")
        lines += [r"\toprule", _format_latex_row(self.header), r"\midrule"]
        for index, row in enumerate(self.rows):
            prefix = r"\midrule " if index in self.section_starts else ""
            lines.append(prefix + _format_latex_row(row))
        return _join_lines(*lines, r"\bottomrule", r"\end{tabular}")


def _escape_markdown(text: str) -> str:
    """Collapse whitespace in `text`, and escape the characters that Markdown would interpret."""
    return re.sub(_MARKDOWN_SPECIAL_PATTERN, r"\\\g<0>", " ".join(text.split()))


def _format_latex_row(cells: Sequence[str]) -> str:
    """Return one row of a `tabular`, with the special characters in `cells` escaped."""
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in cells) + r" \\"


def _join_lines(*lines: str) -> str:
    """Concatenate the non-empty `lines`, each terminated by a newline."""
    return "".join(f"{line}\n" for line in lines if line)
