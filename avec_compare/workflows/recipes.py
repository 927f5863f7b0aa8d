"""Recipes: short TOML files that list the steps from a package to a submission."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple, Self, cast

from pydantic import Field, model_validator

from avec_compare.io.outputs import claim_directory
from avec_compare.io.validation import StrictModel, read_toml
from avec_compare.kinds import PredictionType
from avec_compare.runs.run import Run, load_run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks import TASKS, find_task, get_corpus_task
from avec_compare.workflows.fusing import fuse
from avec_compare.workflows.submitting import Submission, submit
from avec_compare.workflows.sweeps import Sweep, compute_run_scores, expand_grid, parse_vary, sweep
from avec_compare.workflows.training import Bench

RECIPES_DIRECTORY = Path(__file__).parents[1] / "recipes"


class Step(StrictModel):
    """One system, a sweep that is represented by its best point, or a fusion of earlier steps."""

    model: str | None = None
    settings: dict[str, object] = {}
    vary: list[str] = []
    """Arguments in the syntax of `--vary`, which make the step a sweep."""
    after: str | None = None
    """An earlier sweep whose best values this step uses."""
    fuse: list[str] = []
    """The names of the steps to fuse."""
    method: Literal["learned", "mean", "vote"] = "learned"
    reduced: dict[str, object] = {}
    """Settings, and optionally `vary`, that override the step's with `--budget reduced`."""
    table: str | None = None
    """The title of the results table that lists the step."""
    label: str = ""
    published: dict[str, float] = {}
    """Published scores by measurement name, such as `devel`."""
    confusion: dict[str, list[list[int]]] = {}
    """Published counts for a partition, gold by predicted, in the order of `classes`."""
    classes: list[str] = []


class StepConfig(NamedTuple):
    """The fixed and the varied settings of a step, after all overrides."""

    settings: dict[str, object]
    vary: dict[str, Sequence[object]]


class Recipe(StrictModel):
    """The contents of a recipe file. `docs/recipes.md` explains the keys."""

    task: str
    title: str
    dimensions: list[str] = []
    """The dimensions to run every step for, separately; `all` learns them in one run."""
    published_on: str = ""
    minutes_per_hour: dict[Literal["full", "reduced"], float] = {}
    """Minutes on two cores, from a cold cache, for each hour of audio."""
    settings: dict[str, object] = {}
    reduced: dict[str, object] = {}
    steps: dict[str, Step] = Field(min_length=1)
    submit: str | None = None

    @property
    def final_step_name(self) -> str:
        """The name of the step whose result is the recipe's: the submitted one, or the last."""
        return self.submit or list(self.steps)[-1]

    @model_validator(mode="after")
    def _validate_steps(self) -> Self:
        """Check the task name, the step names and the references between steps."""
        if self.task not in TASKS:
            raise ValueError(f"task should be one of {format_list(TASKS, 20)}")
        names = list(self.steps)
        if self.submit not in (None, *names):
            raise ValueError(f"submit should name one of the steps: {format_list(names)}")
        for index, (name, step) in enumerate(self.steps.items()):
            if not name.replace("-", "").replace("_", "").isalnum():
                raise ValueError(f"the step {name!r} should be named with letters, digits, - and _")
            if not {*step.fuse, step.after} <= {*names[:index], None}:
                raise ValueError(f"the step {name} can refer only to steps above it")
            if step.after and not self.steps[step.after].vary:
                raise ValueError(f"the step {name} comes after {step.after}, which has no vary")
            if step.fuse and (step.model or step.settings or step.vary):
                raise ValueError(f"the step {name} has fuse, so takes no model, settings or vary")
        return self

    def resolve_step(
        self, step: Step, overrides: Mapping[str, object], *, reduced: bool
    ) -> StepConfig:
        """Merge the settings of the recipe, `step`, the budget and `overrides`, in this order."""
        settings = self.settings | step.settings
        if reduced:
            settings |= self.reduced | step.reduced
        settings.update(overrides)
        vary_arguments = cast("list[str]", settings.pop("vary", step.vary))
        return StepConfig(settings, dict(map(parse_vary, vary_arguments)))


@dataclass
class RecipeResult:
    """The runs, scores, sweeps and submission that a recipe produced."""

    recipe: Recipe
    reduced: bool
    runs: dict[str, list[Run]] = field(default_factory=dict)
    """Each step's run, or its runs for each dimension."""
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    """Score by step name and measurement name."""
    sweeps: dict[Path, Sweep] = field(default_factory=dict)
    """Each sweep by its directory."""
    submission: Submission | None = None


def find_recipe_path(task_name: str, kind: PredictionType, name: str) -> Path:
    """Return the built-in recipe `name` of the task, or else of `kind`, or else that file."""
    builtin_paths = {
        path.stem.rpartition("-")[2]: path
        for prefix in (kind.type_name, task_name)
        for path in sorted(RECIPES_DIRECTORY.glob("*.toml"))
        if path.stem.rpartition("-")[0] == prefix
    }
    if name not in builtin_paths and not Path(name).is_file():
        raise InputError(
            f"There is no recipe {name!r}. Give a TOML file, or one of "
            f"{format_list(builtin_paths)}."
        )
    return builtin_paths.get(name, Path(name))


def read_recipe(task_name: str, kind: PredictionType, name: str) -> Recipe:
    """Read and validate the built-in recipe or file `name`, which must be for predicting `kind`."""
    path = find_recipe_path(task_name, kind, name)
    recipe = Recipe.from_values(read_toml(path), path)
    if find_task(recipe.task).kind is not kind:
        raise InputError(f"{path} is a recipe for {recipe.task}, not {task_name}.")
    return recipe


def run_recipe(
    bench: Bench,
    recipe: Recipe,
    out: Path,
    *,
    reduced: bool = False,
    seed: int | None = None,
    gold: Path | None = None,
    team: str = "team",
    force: bool = False,
) -> RecipeResult:
    """Validate and run the steps of `recipe`, and write its submission if it has one.

    Args:
        bench: The corpus to train on.
        recipe: The steps to run.
        out: The output directory. Runs that it already contains are reused.
        reduced: Apply the recipe's `reduced` settings.
        seed: A seed that overrides that of every step.
        gold: Test labels, for scoring only.
        team: The team's name in the submission.
        force: Write into an `out` that contains other files.
    """
    shared_overrides = {} if seed is None else {"seed": seed}
    system_count = check_steps(bench, recipe, shared_overrides, reduced=reduced)
    if gold and not gold.exists():
        raise InputError(f"{gold}: no such file or directory.")
    claim_directory(out, f"run {bench.corpus.manifest.task}", force=force)
    _log_time_estimate(bench, recipe, system_count, reduced=reduced)
    result = RecipeResult(recipe, reduced)
    runs_directory = out / "runs"
    dimension_overrides = _list_dimension_overrides(bench, recipe, shared_overrides)
    for step_number, (name, step) in enumerate(recipe.steps.items(), 1):
        log.info("Step %d of %d: %s", step_number, len(recipe.steps), name)
        runs = []
        for dimension_index, overrides in enumerate(dimension_overrides):
            settings, vary = recipe.resolve_step(step, overrides, reduced=reduced)
            sweeps_directory = out / "sweeps" / str(overrides.get("dim", ""))
            if step.after:
                settings |= result.sweeps[sweeps_directory / step.after].best.values
            if step.fuse:
                members = [result.runs[member][dimension_index] for member in step.fuse]
                runs.append(fuse(members, method=step.method, parent=runs_directory))
            elif vary:
                sweep_result, sweep_directory = sweep(
                    bench,
                    step.model,
                    settings,
                    vary,
                    gold=gold,
                    out=sweeps_directory / name,
                    runs=runs_directory,
                    force=force,
                )
                result.sweeps[sweep_directory] = sweep_result
                runs.append(load_run(runs_directory / sweep_result.best.runs[0]))
            else:
                runs.append(bench.train(step.model, settings, parent_directory=runs_directory))
        result.runs[name] = runs
        result.scores[name] = {
            key: value for run in runs for key, value in compute_run_scores(run, gold).items()
        }
    test = bench.corpus.part("test")
    if recipe.submit and get_corpus_task(test.manifest, test.kind).select_submission_names(
        test.names, test.subsets
    ):
        result.submission = submit(
            result.runs[recipe.submit], out=out / "submission", team=team, force=True, again=False
        )
    return result


def check_steps(
    bench: Bench, recipe: Recipe, shared_overrides: Mapping[str, object], *, reduced: bool
) -> int:
    """Validate the settings of every step, and return the number of distinct systems to train."""
    system_keys = set()
    dimension_overrides = _list_dimension_overrides(bench, recipe, shared_overrides)
    for step, overrides in product(recipe.steps.values(), dimension_overrides):
        settings, vary = recipe.resolve_step(step, overrides, reduced=reduced)
        if step.fuse:
            continue
        for point in expand_grid(vary):
            point_settings = settings | point
            requested_model = cast("str | None", point_settings.pop("model", step.model))
            model_name, system = bench.create_model(requested_model, point_settings)
            system_keys.add((model_name, system.settings.model_dump_json()))
    return len(system_keys)


def _list_dimension_overrides(
    bench: Bench, recipe: Recipe, shared_overrides: Mapping[str, object]
) -> list[dict[str, object]]:
    """Return `shared_overrides` with `dim` for each dimension, or once unchanged for classes."""
    if not bench.corpus.kind.has_dimensions:
        return [{**shared_overrides}]
    dimensions = recipe.dimensions or bench.corpus.labels.targets
    return [{**shared_overrides, "dim": dimension} for dimension in dimensions]


def _log_time_estimate(bench: Bench, recipe: Recipe, system_count: int, *, reduced: bool) -> None:
    """Log the expected run time, from the corpus's duration and the recipe's `minutes_per_hour`."""
    audio_items = [item for item in bench.corpus.items if item.audio]
    audio_hours = sum(bench.cache.audio_index.get_durations(audio_items)) / 3600
    estimates = {
        budget: _format_minutes(rate * audio_hours)
        for budget, rate in recipe.minutes_per_hour.items()
    }
    if audio_hours and (duration := estimates.get("reduced" if reduced else "full")):
        reduced_duration = estimates.get("reduced", duration)
        hint = ""
        if reduced_duration != duration:
            hint = f" With --budget reduced it takes {reduced_duration}."
        subject = "One system takes" if system_count == 1 else f"{system_count} systems take"
        log.warning("%s %s on two cores, from an empty cache.%s", subject, duration, hint)


def _format_minutes(minutes: float) -> str:
    """Return an approximate duration, such as `about 3 hours`. The minimum is 2 minutes."""
    if minutes > 2 * 24 * 60:
        return f"about {round(minutes / (24 * 60))} days"
    if minutes > 2 * 60:
        return f"about {round(minutes / 60)} hours"
    return f"about {max(round(minutes), 2)} minutes"
