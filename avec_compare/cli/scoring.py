"""The commands `score`, `compare` and `runs`."""

import json
from pathlib import Path
from typing import Unpack

import click

from avec_compare.cli import options
from avec_compare.evaluation.uncertainty import DEFAULT_RESAMPLE_COUNT
from avec_compare.io.tables import format_csv
from avec_compare.reports import scores
from avec_compare.workflows import comparing, ranking, scoring
from avec_compare.workflows.keyword_options import ScoringOptions

_scoring_options = options.combine_decorators(
    options.metric,
    options.make_option(
        options.EVALUATION_SECTION,
        "--partition",
        type=click.Choice(["train", "devel", "test", "all"]),
        help="Partition to score.  [default: test if it has both predictions and gold labels, or "
        "else devel]",
    ),
    options.make_option(
        options.EVALUATION_SECTION,
        "--resamples",
        type=click.IntRange(0, 10**7),
        default=DEFAULT_RESAMPLE_COUNT,
        show_default=True,
        help="Number of bootstrap resamples for intervals; 0 for no intervals.",
    ),
    options.make_option(
        options.EVALUATION_SECTION,
        "--seed",
        type=click.IntRange(0),
        default=0,
        help="Random seed of the resampling.  [default: 0]",
    ),
    options.labels,
    options.task,
)
_json_options = options.combine_decorators(
    options.make_format_option("json"),
    click.option("--json", "as_json", is_flag=True, help="Same as --format json."),
)


@click.command("score", cls=options.Command)
@click.argument("predictions", type=options.PATH)
@click.argument("gold", type=options.PATH, required=False)
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    callback=options.parse_name_list,
    help="Also score each value of this column separately, such as sex or speaker.",
)
@click.option(
    "--items",
    type=options.PATH,
    help="CSV file to write each instance's gold label and prediction to.",
)
@options.combine_decorators(_json_options, _scoring_options, options.force_file)
def score_predictions(
    predictions: Path,
    gold: Path | None,
    by: list[str],
    items: Path | None,
    output_format: str,
    as_json: bool,
    force: bool,
    resamples: int,
    seed: int,
    **scoring_options: Unpack[ScoringOptions],
) -> None:
    """Score a run, a submission or another tool's files, with a 95 % confidence interval.

    GOLD is a table of labels, a directory of contours or a corpus. Without it, a run is scored
    on devel.
    """
    result = scoring.score(
        predictions,
        gold,
        by=by,
        items=items,
        force=force,
        resamples=resamples,
        seed=seed,
        **scoring_options,
    )
    if as_json or output_format == "json":
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        options.print_tables(scores.build_score_tables(result), output_format)


@click.command("compare", cls=options.Command)
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.combine_decorators(options.gold, _json_options, _scoring_options)
def compare_predictions(
    a: Path,
    b: Path,
    gold: Path | None,
    output_format: str,
    as_json: bool,
    resamples: int,
    seed: int,
    **scoring_options: Unpack[ScoringOptions],
) -> None:
    """Test whether the scores of A and B differ, with a paired test.

    A and B are runs, submissions or prediction files. Without --gold, runs are compared on devel.
    """
    result = comparing.compare(a, b, gold, resamples=resamples, seed=seed, **scoring_options)
    if as_json or output_format == "json":
        click.echo(json.dumps(result.as_dict(), indent=2))
    else:
        options.print_tables([scores.build_comparison_table(result, str(a), str(b))], output_format)


@click.command("runs", cls=options.Command)
@click.argument("directories", metavar="[RUN]...", nargs=-1, type=options.PATH)
@options.combine_decorators(
    options.gold, options.make_format_option("text", "csv", "json"), _scoring_options
)
def rank_runs(
    directories: tuple[Path, ...],
    gold: Path | None,
    output_format: str,
    resamples: int,
    seed: int,
    **scoring_options: Unpack[ScoringOptions],
) -> None:
    """Rank runs in one table, with intervals and a paired test against the best.

    Without RUN, it ranks those under ./runs/. Without --gold, scores are on devel, and on the
    corpora that a run was given as --test.
    """
    result = ranking.rank(
        directories or None, gold, resamples=resamples, seed=seed, **scoring_options
    )
    records = list(result.iterate_records())
    if output_format == "json":
        click.echo(json.dumps(records, indent=2))
    elif output_format == "csv":
        header = list(dict.fromkeys(key for record in records for key in record))
        rows = [[record.get(key) for key in header] for record in records]
        options.print_csv(format_csv([header, *rows]))
    else:
        options.print_tables(scores.build_ranking_tables(result), output_format)
