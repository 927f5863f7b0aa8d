"""The commands `check`, `template`, `features` and `cache`."""

from pathlib import Path
from typing import Any

import click

from avec_compare.cli import corpus_options, options
from avec_compare.corpus import checking
from avec_compare.corpus.discovery import get_shipped_directory
from avec_compare.io.outputs import OutputFile
from avec_compare.reports import summaries
from avec_compare.support import parallel
from avec_compare.workflows import caching, exporting


@click.command("check", cls=options.Command)
@click.argument("directories", metavar="[DIR]...", type=options.PATH, nargs=-1)
@options.combine_decorators(options.corpus, options.task, options.jobs)
def check_corpus(directories: tuple[Path, ...], jobs: int | None, **parsed: Any) -> None:
    """Summarize a corpus and report its errors.

    The exit status is 1 for an error that `train` rejects, such as unreadable audio, or partitions
    that share speakers or audio.
    """
    corpus = corpus_options.pop_corpus(parsed | {"data": (*directories, *parsed["data"])})
    findings = checking.check(corpus, jobs=jobs)
    manifest = corpus.manifest
    heading = f"{manifest.name}, for the task {manifest.task}: {', '.join(corpus.labels.targets)}"
    options.print_tables([summaries.build_findings_table(findings, heading)])
    for severity, lines in (("Notice", findings.notices), ("Fault", findings.errors)):
        for line in lines:
            click.echo(f"{severity}: {line}")
    if findings.errors:
        raise click.ClickException(f"{manifest.root}: faults found: {len(findings.errors)}.")
    click.echo("No faults found.")


@click.command("template", cls=options.Command)
@click.argument(
    "kind",
    type=click.Choice(sorted(path.stem for path in get_shipped_directory().glob("templates/*"))),
)
def print_template(kind: str) -> None:
    """Print a manifest template for your own corpus."""
    click.echo(
        (get_shipped_directory() / "templates" / f"{kind}.toml").read_text("utf-8"), nl=False
    )


@click.command("features", cls=options.Command)
@corpus_options.task_argument
@click.option(
    "--features",
    "feature_names",
    metavar="NAME",
    multiple=True,
    help="Feature set to extract. Can be repeated.  "
    "[default: compare for clips, egemaps for recordings]",
)
@options.make_out_option("File to export to: .csv, .arff or .parquet.  [default: no export]")
@options.combine_decorators(
    options.data, options.labels, options.jobs, options.cluster, options.force_file
)
def extract_features(
    feature_names: tuple[str, ...], out: Path | None, jobs: int | None, force: bool, **parsed: Any
) -> None:
    """Extract features into the cache, and export them if --out is given."""
    output = OutputFile(out, "features", force) if out else None
    if output:
        exporting.check_export_suffix(output.path)
    corpus = corpus_options.pop_corpus(parsed)
    with parallel.use_cluster(parsed["cluster"]):
        if output is None:
            feature_union = exporting.fill_cache(corpus, feature_names, jobs=jobs)
            click.echo(
                f"{', '.join(feature_union.names)} of {len(corpus.items):,} instances are "
                f"cached in {feature_union.feature_sets[0].cache.directory}"
            )
            return
        table = exporting.feature_table(corpus, feature_names, jobs=jobs)
    exporting.write_features(table, corpus, output)
    click.echo(f"Wrote {table.shape[0]:,} rows of {table.shape[1]:,} features to {out}")


@click.command("cache", cls=options.Command)
@click.option(
    "--clear",
    is_flag=True,
    help="Delete the files that avec-compare wrote to the cache. No run depends on them.",
)
def show_cache(clear: bool) -> None:
    """Show the feature cache's directory and size, or clear it."""
    usage = caching.cache(clear=clear)
    size = (
        f"{usage.byte_count / 1e9:.2f} GB"
        if usage.byte_count >= 1e9
        else f"{usage.byte_count / 1e6:.1f} MB"
    )
    click.echo(
        f"{usage.directory} {'held' if clear else 'holds'} {size} in {usage.file_count:,} files."
    )
    if clear:
        click.echo("They are deleted. Other files there are kept.")
