"""Turning the shared command-line options into a `Corpus` or a `Bench`."""

from typing import TYPE_CHECKING, Any

import click

from avec_compare.cli import options
from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.manifest import READING_KEYS
from avec_compare.reports.summaries import format_column_roles
from avec_compare.support import parallel
from avec_compare.tasks import TASKS
from avec_compare.tasks.loading import load_corpus

if TYPE_CHECKING:
    from avec_compare.workflows.training import Bench

type ParsedOptions = dict[str, Any]
"""A command's values by parameter name, as click passes them."""

_CORPUS_KEYS = ("data", "task", "test", "groups", "speaker_ids", "metric", "classes", *READING_KEYS)
_BENCH_KEYS = ("cv", "allow_overlap", "jobs")


def _complete_task_name(ctx: click.Context, param: click.Parameter, prefix: str) -> list[str]:
    """Return the task names that start with `prefix`, for shell completion."""
    return [name for name in TASKS if name.startswith(prefix)]


task_argument = click.argument("task", required=False, shell_complete=_complete_task_name)
bench_options = options.combine_decorators(
    options.corpus, options.cv, options.allow_overlap, options.jobs, options.cluster
)
"""The options that `pop_bench` consumes."""


def pop_corpus(parsed: ParsedOptions) -> Corpus:
    """Remove the corpus options from `parsed`, and return the corpus that they describe."""
    return load_corpus(**{key: parsed.pop(key) for key in _CORPUS_KEYS if key in parsed})


def pop_bench(parsed: ParsedOptions) -> Bench:
    """Remove the `bench_options` from `parsed`, and return the corpus prepared for training.

    The connection to any `--cluster` stays open until the command ends.
    """
    from avec_compare.workflows.training import Bench

    click.get_current_context().with_resource(parallel.use_cluster(parsed.pop("cluster")))
    corpus = pop_corpus(parsed)
    if corpus.roles:
        click.echo(format_column_roles(corpus.roles), err=True)
    return Bench.set_up(corpus, **{key: parsed.pop(key) for key in _BENCH_KEYS})
