"""Training one system for every combination of some settings."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast

import numpy as np
from pydantic import AfterValidator

from avec_compare.corpus.protocol import CAVEATS, Separation
from avec_compare.evaluation.metrics import METRICS, Metric
from avec_compare.io.files import write_text
from avec_compare.io.outputs import OutputFile, claim_directory
from avec_compare.io.tables import format_csv
from avec_compare.io.validation import StrictModel
from avec_compare.runs.directories import make_file_name
from avec_compare.runs.run import Run
from avec_compare.support.messages import InputError, log
from avec_compare.support.parallel import run_parallel
from avec_compare.workflows.scoring import score, score_stored_partitions
from avec_compare.workflows.training import Bench

SWEEPS_DIRECTORY = Path("sweeps")
SWEEP_FILE_NAME = "sweep.json"
MAX_RUN_COUNT = 10_000
DEFAULT_RANGES = {"delay": "0:6:0.4", "last_filter": "1:10:1"}
"""The values of a setting that `--vary` names without any."""


class Point(StrictModel):
    """The results of one combination of the varied settings."""

    values: dict[str, Any]
    """The value of each varied setting."""
    runs: list[str]
    """The name of the run for each seed."""
    scores: dict[str, list[float]]
    """The score for each seed, by partition or subset and dimension, such as `devel arousal`."""
    devel: float
    """The mean devel score over the seeds, by which the best point is selected."""


class Sweep(StrictModel):
    """The result of `sweep`."""

    format: Literal[1, 2, 3] = 3
    """The version of the `sweep.json` format."""
    title: str
    """The sweep's name, which is also its default directory name."""
    metric: Annotated[str, AfterValidator(str.lower)]
    """The metric's name in lowercase. Format 1 stores it in uppercase."""
    points: list[Point]
    """A point for each combination of the varied settings."""
    separation: Separation | None = None
    """How the devel speakers were kept out of training. Formats 1 and 2 did not record it."""

    @property
    def selection_metric(self) -> Metric:
        """The metric that `metric` names."""
        return METRICS[self.metric]

    @property
    def best(self) -> Point:
        """The point with the best mean devel score."""
        return max(
            self.points, key=lambda point: self.selection_metric.to_signed_score(point.devel)
        )

    def save(self, table: OutputFile) -> None:
        """Write a CSV row for each run to `table`, and `sweep.json` to the same directory."""
        caveat_cells = {"caveat": self.separation} if self.separation in CAVEATS else {}
        header = [*self.best.values, "run", *caveat_cells, *self.best.scores]
        rows = [
            [
                *map(format_setting_value, point.values.values()),
                run_name,
                *caveat_cells.values(),
                *(scores[seed_index] for scores in point.scores.values()),
            ]
            for point in self.points
            for seed_index, run_name in enumerate(point.runs)
        ]
        table.write_text(format_csv([header, *rows]))
        write_text(table.path.with_name(SWEEP_FILE_NAME), self.model_dump_json(indent=1) + "\n")


class _RunResult(NamedTuple):
    """The scores of one run of a sweep."""

    run_name: str
    scores: dict[str, float]
    devel_score: float


def load_sweep(directory: Path) -> Sweep:
    """Read the sweep that is saved in `directory`."""
    path = directory / SWEEP_FILE_NAME
    try:
        return Sweep.model_validate_json(path.read_bytes())
    except ValueError:
        raise InputError(f"{path}: the file is damaged. Run the sweep again.") from None


def parse_vary(text: str) -> tuple[str, Sequence[object]]:
    """Return the setting name and the values of a `--vary` argument.

    `text` is `NAME=V1,V2`, `NAME=FIRST:LAST:STEP`, or a name in `DEFAULT_RANGES`. `+` joins the
    values of a repeatable setting, and `none` leaves it empty.
    """
    name, _, values_text = text.partition("=")
    name = name.strip().lstrip("-").replace("-", "_")
    if not (values_text := values_text or DEFAULT_RANGES.get(name, "")):
        raise InputError(f"--vary {text}: give the values, as in {name}=1,2,3 or {name}=0:6:0.4.")
    if re.fullmatch(r"(\d*\.?\d+:){2}\d*\.?\d+", values_text):
        first, last, step = map(float, values_text.split(":"))
        if not 0 <= last - first < step * MAX_RUN_COUNT:
            raise InputError(
                f"--vary {text}: the range must be ascending, with at most {MAX_RUN_COUNT:,} steps."
            )
        return name, np.arange(first, last + step * 1e-6, step).round(9).tolist()
    return name, [_parse_setting_value(name, value.strip()) for value in values_text.split(",")]


def _parse_setting_value(name: str, text: str) -> str | list[str]:
    """Return `text`, or the list that `A+B` or `none` denotes. For `balance`, `none` is a value."""
    if text == "none" and name != "balance":
        return []
    return text.split("+") if "+" in text else text


def format_setting_value(value: object) -> str:
    """Format a setting's value in the syntax that `parse_vary` reads."""
    if isinstance(value, list | tuple):
        return "+".join(map(format_setting_value, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value)


def expand_grid(vary: Mapping[str, Sequence[object]]) -> list[dict[str, object]]:
    """Return every combination of the values in `vary`. The last setting changes fastest."""
    return [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]


def sweep(
    bench: Bench,
    model: str | None,
    settings: Mapping[str, object],
    vary: Mapping[str, Sequence[object]],
    *,
    seeds: int = 1,
    gold: Path | None = None,
    out: Path | None = None,
    runs: Path | None = None,
    force: bool = False,
) -> tuple[Sweep, Path]:
    """Train every combination of the values in `vary`, and return the sweep and its directory.

    Existing runs are reused. The scores are saved as `sweep.csv` and `sweep.json`.

    Args:
        bench: The result of `Bench.set_up`.
        model: The model's name; None for the task's default.
        settings: The settings that all runs share.
        vary: The values to try, by setting name or for `model`.
        seeds: The number of seeds to train each combination with.
        gold: Test labels. They add scores to the table, and are not used for selection.
        out: The sweep's directory. Default: under `./sweeps/`.
        runs: The parent directory of the runs. Default: `runs` in the sweep's directory.
        force: Write into an `out` that contains other files.
    """
    run_count = seeds * math.prod(len(values) for values in vary.values())
    if run_count > MAX_RUN_COUNT:
        raise InputError(f"A sweep is limited to {MAX_RUN_COUNT:,} runs, not {run_count:,}.")
    if not vary and seeds < 2:
        raise InputError("A sweep needs a setting to vary (--vary), or several seeds (--seeds).")
    if gold and not gold.exists():
        raise InputError(f"{gold}: no such file or directory.")
    grid = expand_grid(vary)
    systems = [
        bench.create_model(
            cast("str | None", point.get("model", model)), _merge_settings(settings, point)
        )
        for point in grid
    ]
    if len({system.settings.dimension for _, system in systems}) > 1:
        raise InputError("Scores of different dimensions cannot share a table. Use --dim all.")
    first_model_name, _ = systems[0]
    base_name, _ = bench.get_run_name(*bench.create_model(model or first_model_name, settings))
    sweep_name = make_file_name(base_name, "by", *(vary or ["seed"]))
    directory = out or SWEEPS_DIRECTORY / sweep_name
    claim_directory(directory, "sweep", force=force)
    table = OutputFile(directory / "sweep.csv", "sweep", force)
    for _, system in systems:
        bench.extract_features(system)
    runs_directory = (runs or directory / "runs").resolve()
    calls = [
        (bench, model_name, _merge_settings(settings, point) | {"seed": seed}, runs_directory, gold)
        for point, (model_name, system) in zip(grid, systems, strict=True)
        for seed in range(system.settings.seed, system.settings.seed + seeds)
    ]
    results = iter(run_parallel(_train_and_score, calls, f"Sweeping {len(calls)} runs"))
    points = []
    for point, (model_name, system) in zip(grid, systems, strict=True):
        validated_values = {**dict(system.settings), "model": model_name}
        seed_results = [next(results) for _ in range(seeds)]
        points.append(_build_point({key: validated_values[key] for key in point}, seed_results))
    result = Sweep(
        title=sweep_name,
        metric=bench.corpus.metric.name,
        points=points,
        separation=bench.protocol.separation["devel"],
    )
    result.save(table)
    return result, directory


def compute_run_scores(run: Run, gold: Path | None) -> dict[str, float]:
    """Return the scores of `run` on its stored labels and on `gold`, by measurement name."""
    scores = score_stored_partitions(run)
    if gold:
        scores.append(score(run, gold, resamples=0))
    return {
        result.format_measurement_name(measurement): measurement.estimate.value
        for result in scores
        for measurement in result.figures
    }


def _merge_settings(
    settings: Mapping[str, object], point: Mapping[str, object]
) -> dict[str, object]:
    """Return `settings` overridden by the values of `point`, except for its `model`."""
    return {**settings, **{key: value for key, value in point.items() if key != "model"}}


def _train_and_score(
    bench: Bench, model_name: str, settings: Mapping[str, object], parent: Path, gold: Path | None
) -> _RunResult:
    """Train or reuse one run under the directory `parent`, and return its scores."""
    run = bench.train(model_name, settings, parent_directory=parent)
    log.info("%s: %s on devel", run.name, run.metric.format_score(run.devel_score))
    return _RunResult(run.name, compute_run_scores(run, gold), run.devel_score)


def _build_point(values: dict[str, object], seed_results: Sequence[_RunResult]) -> Point:
    """Return the point for the settings in `values`, from one result for each seed."""
    return Point(
        values=values,
        runs=[result.run_name for result in seed_results],
        scores={
            name: [result.scores[name] for result in seed_results]
            for name in seed_results[0].scores
        },
        devel=float(np.mean([result.devel_score for result in seed_results])),
    )
