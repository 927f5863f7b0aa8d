"""The command `demo`."""

import contextlib
import shlex
from pathlib import Path

import click

from avec_compare.cli import main, options
from avec_compare.io.outputs import claim_directory
from avec_compare.tasks.avec import Ces
from avec_compare.tasks.compare import Atypical
from avec_compare.workflows import synthetic

DEMO_COMMANDS = """
train --data clips --model compare-svm
train --data clips --values arousal,valence --features egemaps
score runs/clips-all-ridge-features=egemaps clips
train --data ComParE2018_AtypicalAffect
train --data ComParE2018_AtypicalAffect --model boaw-svm --words 125
train --data AVEC2018_CES --dim arousal --epochs 8
train --data AVEC2018_CES --dim arousal --model boaw-svr
train --data AVEC2018_CES --dim valence --model boaw-svr
fuse
submit runs/atypical-fusion --out atypical-submission
score atypical-submission answers/atypical.tsv
submit runs/ces-arousal-fusion runs/ces-valence-boaw-svr --out ces-submission
validate ces-submission --data AVEC2018_CES
score ces-submission answers/ces
runs
report --title "Demo on synthetic voices"
"""


@click.command("demo", cls=options.Command)
@click.option(
    "--out", type=options.PATH, default="demo", show_default=True, help="Output directory."
)
@options.force_directory
def run_demo(out: Path, force: bool) -> None:
    """Generate small synthetic corpora, then train, fuse, submit and score on them.

    The demo covers classes, values and contours, and downloads nothing.
    """
    claim_directory(out, "demo", force=force)
    click.echo(
        f"Writing synthetic voices to {out}: a directory of clips, and two challenge packages."
    )
    for name, write_corpus in (
        ("clips", lambda directory: synthetic.write_clips(directory / "clips")),
        (Atypical.directory_name, synthetic.write_atypical),
        (Ces.directory_name, synthetic.write_ces),
    ):
        if force or not (out / name).exists():
            write_corpus(out)
    with contextlib.chdir(out):
        for line in DEMO_COMMANDS.strip().splitlines():
            click.secho(f"\n$ avec-compare {line}", bold=True)
            main(["--quiet", *shlex.split(line)], "avec-compare", standalone_mode=False)
    click.echo(
        "\nThe data is synthetic: these scores show that the tool works, and are no challenge "
        "results. Chance is 25 % UAR and a CCC of 0. Single systems already score near the "
        "ceiling on these voices, so fusion adds little."
        f"\nOpen {out / 'report.html'} in a browser."
    )
