"""The command `predict`."""

import os
import sys
from pathlib import Path

import click

from avec_compare.cli import options
from avec_compare.io.outputs import OutputFile
from avec_compare.io.tables import format_csv
from avec_compare.runs.run import Run, load_run
from avec_compare.workflows import predicting, timelines

MAX_PLOTTED_RECORDINGS = 20


@click.command("predict", cls=options.Command)
@click.argument("run_directory", metavar="RUN", type=options.PATH)
@click.argument("audio", nargs=-1, required=True, type=click.Path(path_type=Path, allow_dash=True))
@options.make_out_option("CSV file to write.  [default: standard output]")
@click.option(
    "--timeline", is_flag=True, help="Detect speech segments, and predict each as a clip."
)
@click.option(
    "--spans",
    type=options.PATH,
    help="Table of start and end times to use instead of detection. Implies --timeline.",
)
@click.option(
    "--turns",
    type=options.PATH,
    help="Times of the subject's turns: a file, or a directory with one per recording.",
)
@click.option(
    "--adapt",
    is_flag=True,
    help="Standardize the features of all AUDIO together, as one speaker or culture.",
)
@click.option(
    "--plot", type=options.PATH, help="File to plot the predictions to: .pdf, .png or .svg."
)
@options.combine_decorators(options.jobs, options.force_file)
def predict_audio(
    run_directory: Path,
    audio: tuple[Path, ...],
    out: Path | None,
    timeline: bool,
    spans: Path | None,
    turns: Path | None,
    adapt: bool,
    plot: Path | None,
    jobs: int | None,
    force: bool,
) -> None:
    """Apply a trained run to audio files and directories.

    With `-` for AUDIO, a causal run reads raw PCM (16 kHz, mono, 16-bit little-endian) from
    standard input and prints each row as soon as it is known.
    """
    run = load_run(run_directory)
    timeline = timeline or bool(spans)
    if Path("-") in audio:
        if len(audio) > 1 or out or plot or timeline or adapt:
            raise click.UsageError(
                "Live prediction takes no other audio, and none of --out, --plot, --timeline, "
                "--spans and --adapt."
            )
        _predict_from_stdin(run, turns)
        return
    if timeline and turns:
        raise click.UsageError("--turns does not apply to a timeline. Use --spans.")
    table_output = OutputFile(out, "predictions", force) if out else None
    plot_output = OutputFile(plot, "plot", force) if plot else None
    paths = predicting.collect_audio_paths(audio)
    if plot_output:
        from avec_compare.reports import plots

        plots.get_image_format(plot_output.path)
        if len(paths) > MAX_PLOTTED_RECORDINGS and (
            timeline or run.kind.instance_type == "recording"
        ):
            raise click.UsageError(f"--plot draws at most {MAX_PLOTTED_RECORDINGS} recordings.")
    if timeline:
        timeline_result = timelines.predict_timeline(
            run, paths, spans=spans, adapt=adapt, jobs=jobs
        )
        header, rows = timeline_result.to_table()
    else:
        predictions = predicting.predict(run, paths, turns=turns, adapt=adapt, jobs=jobs)
        header, rows = predictions.to_table()
    if plot_output:
        plots.save_figure(
            plots.plot_timeline(timeline_result)
            if timeline
            else plots.plot_predictions(predictions),
            plot_output,
        )
    csv_text = format_csv([header, *rows])
    if table_output:
        table_output.write_text(csv_text)
    else:
        options.print_csv(csv_text)


def _predict_from_stdin(run: Run, turns: Path | None) -> None:
    """Predict from raw PCM on standard input, and print a CSV row for each time step."""
    pcm_chunks = iter(lambda: os.read(sys.stdin.fileno(), 1 << 16), b"")
    steps = predicting.predict_live(run, pcm_chunks, turns=turns)
    options.print_csv(format_csv([["time", *run.targets]]))
    for time, values in steps:
        options.print_csv(format_csv([[time, *values]]))
