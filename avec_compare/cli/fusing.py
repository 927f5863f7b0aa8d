"""The command `fuse`."""

from pathlib import Path

import click

from avec_compare.cli import options
from avec_compare.evaluation.fusion import FusionMethod
from avec_compare.reports import summaries
from avec_compare.runs.matching import find_fusable_sets
from avec_compare.runs.run import load_run
from avec_compare.support.messages import format_list
from avec_compare.workflows import fusing


def _parse_weights(ctx: click.Context, param: click.Parameter, text: str | None) -> list[float]:
    """Return the comma-separated numbers of `--weights`."""
    return [click.FLOAT(weight, param, ctx) for weight in text.split(",")] if text else []


@click.command("fuse", cls=options.Command)
@click.argument("runs", metavar="[RUN]...", nargs=-1, type=options.PATH)
@click.option(
    "--method",
    type=click.Choice(["learned", "mean", "vote"]),
    help="How predictions are combined.  [default: learned, or mean with --weights]",
)
@click.option(
    "--weights",
    metavar="W1,W2,...",
    callback=_parse_weights,
    help="Weight of each RUN, in order, for the methods mean and vote.",
)
@click.option("--dim", help="Fuse only this dimension.")
@options.make_out_option("Directory of the fused run.  [default: under ./runs/]")
@options.combine_decorators(options.metric, options.groups, options.force_run)
def fuse_runs(
    runs: tuple[Path, ...],
    method: FusionMethod | None,
    weights: list[float],
    dim: str | None,
    out: Path | None,
    metric: str | None,
    groups: Path | None,
    force: bool,
) -> None:
    """Fuse runs into a new run.

    Without RUN, the current, unfused runs under ./runs/ are fused, by corpus and dimension.
    """
    run_sets = [([*map(load_run, runs)], dim)] if runs else find_fusable_sets(dimension=dim)
    if len(run_sets) > 1 and (out or weights or groups):
        set_names = format_list(
            dimension or members[0].task_name for members, dimension in run_sets
        )
        raise click.ClickException(
            f"./runs/ contains several sets of runs ({set_names}), but --out, --weights and "
            "--groups apply to one. Name the runs to fuse."
        )
    for index, (members, dimension) in enumerate(run_sets):
        run = fusing.fuse(
            members,
            method=method,
            weights=weights,
            dimension=dimension,
            metric=metric,
            groups=groups,
            out=out,
            force=force,
        )
        if index > 0:
            click.echo()
        options.print_tables([summaries.build_member_table(run), summaries.build_run_table(run)])
