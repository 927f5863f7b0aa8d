"""Options and output that several commands share."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE
from avec_compare.io.files import encode_text
from avec_compare.reports.table import ReportTable
from avec_compare.support.messages import log

PATH = click.Path(path_type=Path, readable=False)
GENERAL_SECTION = "Options"
EVALUATION_SECTION = "Evaluation"
CORPUS_SECTION = "Corpus"
EXECUTION_SECTION = "Execution"
_SECTION_ORDER = (
    GENERAL_SECTION,
    EVALUATION_SECTION,
    CORPUS_SECTION,
    EXECUTION_SECTION,
    "Models",
    "Networks",
)

type CommandFunction = Callable[..., object]


class Option(click.Option):
    """An option that `--help` lists under the heading `section`."""

    def __init__(self, *args: Any, section: str, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.section = section


def _set_quiet(ctx: click.Context, param: click.Parameter, is_quiet: bool) -> None:
    """Suppress progress messages if `--quiet` is set."""
    if is_quiet:
        log.setLevel(logging.WARNING)


class Command(click.Command):
    """A command whose help has sections, and which rejects a repeated single-value option."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.params.append(
            click.Option(
                ["-q", "--quiet"],
                is_flag=True,
                expose_value=False,
                callback=_set_quiet,
                help="Hide progress. Print notices and results only.",
            )
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, parsed_params = self.make_parser(ctx).parse_args(list(args))
        for param in parsed_params:
            takes_one_value = isinstance(param, click.Option) and not (
                param.multiple or param.is_flag
            )
            if takes_one_value and parsed_params.count(param) > 1 and not ctx.resilient_parsing:
                raise click.UsageError(f"{param.opts[0]} takes one value, and is given twice.", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        from avec_compare.support.parallel import limit_cores

        with limit_cores(ctx.params.get("jobs")):
            return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[str, list[tuple[str, str]]] = {GENERAL_SECTION: []}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                section = param.section if isinstance(param, Option) else GENERAL_SECTION
                records.setdefault(section, []).append(record)
        for section in sorted(records, key=_SECTION_ORDER.index):
            with formatter.section(section):
                formatter.write_dl(records[section])


def make_option[F: CommandFunction](section: str, *names: str, **keywords: Any) -> Callable[[F], F]:
    """Return the decorator of `click.option`, for an option in the help section `section`."""
    return click.option(*names, cls=Option, section=section, **keywords)


def combine_decorators[F: CommandFunction](*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Return one decorator that is equivalent to writing `decorators` in this order."""

    def apply_decorators(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def parse_name_list(ctx: click.Context, param: click.Parameter, texts: Iterable[str]) -> list[str]:
    """Return the non-empty names in the comma-separated values of a repeatable option."""
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def parse_assignments(
    ctx: click.Context, param: click.Parameter, texts: Iterable[str]
) -> dict[str, str]:
    """Return the `KEY=VALUE` pairs of a repeatable option. Commas separate several pairs."""
    values_by_key: dict[str, str] = {}
    for text in texts:
        for assignment in text.split(",") if text.count("=") > 1 else [text]:
            key, separator, value = (part.strip() for part in assignment.partition("="))
            if not (key and separator):
                raise click.BadParameter(f"it takes {param.metavar}, not {assignment!r}.")
            if values_by_key.setdefault(key, value) != value:
                raise click.BadParameter(
                    f"{key} is given as both {values_by_key[key]} and {value}."
                )
    return values_by_key


def make_out_option[F: CommandFunction](help_text: str) -> Callable[[F], F]:
    """Return the decorator for an optional `--out` path."""
    return click.option("--out", type=PATH, help=help_text)


def make_force_option[F: CommandFunction](help_text: str) -> Callable[[F], F]:
    """Return the decorator for the flag `--force`."""
    return make_option(EXECUTION_SECTION, "--force", is_flag=True, help=help_text)


def make_format_option[F: CommandFunction](*extra_formats: str) -> Callable[[F], F]:
    """Return the decorator for `--format`: table, markdown, latex or one of `extra_formats`."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["table", *extra_formats, "markdown", "latex"]),
        default="table",
        help="Output format.  [default: table]",
    )


def _make_list_option[F: CommandFunction](
    section: str, name: str, metavar: str, help_text: str
) -> Callable[[F], F]:
    """Return the decorator for a repeatable option that takes comma-separated names."""
    return make_option(
        section, name, metavar=metavar, multiple=True, callback=parse_name_list, help=help_text
    )


data = click.option(
    "--data",
    type=PATH,
    multiple=True,
    help="Corpus directory, manifest or table of labels. Repeat to pool corpora.",
)
test = make_option(
    EVALUATION_SECTION,
    "--test",
    type=PATH,
    multiple=True,
    help="Another corpus to use as the test partition. Can be repeated.",
)
groups = make_option(
    CORPUS_SECTION,
    "--groups",
    type=PATH,
    help="Table of each instance's speaker, with the columns file and speaker.",
)
metric = make_option(
    EVALUATION_SECTION,
    "--metric",
    metavar="NAME",
    help="Metric: uar, accuracy or macro-f1 for classes; otherwise ccc, pcc, rmse or spearman.  "
    "[default: the task's]",
)
labels = combine_decorators(
    _make_list_option(
        GENERAL_SECTION,
        "--values",
        "COLUMN,...",
        "Numeric columns to predict by regression, such as arousal,valence.",
    ),
    make_option(
        CORPUS_SECTION,
        "--column",
        "columns",
        metavar="ROLE=HEADER",
        multiple=True,
        callback=parse_assignments,
        help="Column to use for a role, such as file=utt. An empty HEADER disables the role. "
        f"Roles: {', '.join(COLUMN_NAMES_BY_ROLE)}.  [default: detected from the headers]",
    ),
    make_option(
        CORPUS_SECTION,
        "--map",
        metavar="OLD=NEW",
        multiple=True,
        callback=parse_assignments,
        help="Rename the class OLD to NEW, or merge it into NEW. Can be repeated.",
    ),
    _make_list_option(
        CORPUS_SECTION, "--classes", "A,B,...", "Keep only the clips of these classes, after --map."
    ),
    groups,
    _make_list_option(
        CORPUS_SECTION,
        "--raters",
        "COLUMN,...",
        "Columns that each hold one rater's labels, such as 'rater_*'.",
    ),
    _make_list_option(
        CORPUS_SECTION,
        "--votes",
        "COLUMN,...",
        "Columns that each hold one class's vote count, such as 'votes_*'.",
    ),
    make_option(
        CORPUS_SECTION,
        "--combine",
        type=click.Choice(["mean", "ewe", "majority"]),
        help="How ratings become labels: their mean or vote fractions, their mean weighted by "
        "rater agreement (ewe), or the majority class.  [default: mean]",
    ),
)
"""The options that say how to read labels. They are keywords of `load_corpus`."""
speaker_ids = make_option(
    CORPUS_SECTION,
    "--speaker-ids",
    type=click.Choice(["separate", "shared"]),
    help="Whether equal speaker IDs in different corpora are different people or the same person.",
)
corpus = combine_decorators(data, labels, test, speaker_ids, metric)
"""All options that are keywords of `load_corpus`, except the task."""

cv = make_option(
    EVALUATION_SECTION,
    "--cv",
    metavar="K|loso|COLUMN",
    help="Cross-validate with K speaker-disjoint folds, with one fold per speaker (loso), or with "
    "one fold per value of a column, such as corpus.",
)
allow_overlap = make_option(
    EVALUATION_SECTION,
    "--allow-overlap",
    is_flag=True,
    help="Continue even if partitions share speakers or audio.",
)
gold = make_option(
    EVALUATION_SECTION,
    "--gold",
    type=PATH,
    help="Table, directory or corpus with the test labels. Used for scoring only.",
)
task = make_option(
    CORPUS_SECTION,
    "--task",
    metavar="TASK",
    help="Challenge whose file format and metric apply; see `avec-compare tasks`.  "
    "[default: detected from the files]",
)
team = click.option("--team", default="team", help="Team name in the submission.  [default: team]")
jobs = make_option(
    EXECUTION_SECTION,
    "--jobs",
    type=click.IntRange(1),
    help="Number of CPU cores to use.  [default: all]",
)
cluster = make_option(
    EXECUTION_SECTION,
    "--cluster",
    metavar="ADDRESS",
    help="Address of a Dask scheduler to run the parallel work on.",
)
force_run = make_force_option(
    "Recompute and overwrite the run in --out. Other files there are kept."
)
force_directory = make_force_option("Write into --out even if it contains other files.")
force_file = make_force_option(
    "Overwrite output files even if avec-compare did not write them, or they were edited."
)


def print_tables(tables: Iterable[ReportTable], output_format: str = "table") -> None:
    """Print `tables` as `markdown`, as `latex`, or as aligned text for any other format."""
    render_table = {"markdown": ReportTable.to_markdown, "latex": ReportTable.to_latex}.get(
        output_format, ReportTable.to_text
    )
    click.echo("\n".join(map(render_table, tables)), nl=False)


def print_csv(text: str) -> None:
    """Print CSV `text` in the encoding of a saved file, regardless of the terminal's encoding."""
    click.echo(encode_text(text), nl=False)
