"""Time every command and the Python API, cold and warm, with peak memory and a baseline ratio.

Usage: python benchmarks/commands.py [CORPUS TEST_LABELS]... [--values COLUMNS CORPUS]
       [--times N]... [--against CHECKOUT] [--warm]

Without a corpus it uses the demo's three. The default baseline is `import pandas`.
`--against` also runs each command from the checkout of an earlier release, as the baseline, if
that release has it. `--times 10` also runs on a copy of ten times the size, with the original as
the baseline; that copy's features are extracted only once, by `train`. `--warm` uses the default
feature cache, and skips the cold commands. With `--against` or `--times`, the API is timed only
warm.
"""

import argparse
import contextlib
import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from enlarge import enlarge_corpus
from measure import Cost, measure_command, measure_process

import avec_compare as ac
from avec_compare.tasks import TASKS


@dataclass(frozen=True, kw_only=True)
class TrainOptions:
    """The command-line options of the runs that the timed commands work on."""

    first_run: str = ""
    second_run: str
    submitted_run: str = ""
    sweep_values: str = "complexity=1e-5,1e-4"
    """The argument of `--vary`."""
    feature_table_run: str = ""
    """For the run that is trained on an exported table of features."""


RIDGE_OPTIONS = "--model ridge --features egemaps"
OPTIONS_BY_PREDICTION_TYPE = {
    "contours": TrainOptions(
        first_run="--dim valence",
        second_run=f"--dim valence {RIDGE_OPTIONS}",
        submitted_run=f"--dim all {RIDGE_OPTIONS}",
        sweep_values="delay=2,3",
        feature_table_run="--dim valence --model ridge",
    ),
    "classes": TrainOptions(second_run="--balance 5:4:4:5"),
    "values": TrainOptions(second_run="--layer 4"),
}
RECIPE_TEMPLATE = 'task = "{task}"\ntitle = "One step"\nsubmit = "one"\n{dimensions}[steps.one]\n'
TRAIN_SCRIPT = """
import avec_compare as ac
run = ac.train(ac.load_corpus(**{options}), out="api-{cache_state}", **{settings})
ac.submit([run])
ac.score(run, "gold")
"""
RESULTS_SCRIPT = """
import avec_compare as ac, soundfile
ac.rank(["warm", "second", "fused"]).to_frame()
samples, rate = soundfile.read("new.wav")
ac.predict("second", samples, rate=rate).to_frame()
ac.import_run("items.csv", ac.load_corpus(**{options}), out="api-imported")
"""


@dataclass(frozen=True)
class Dataset:
    """A corpus to benchmark on."""

    data_path: Path
    gold_path: Path
    """The test labels."""
    value_columns: str = ""
    """The argument of `--values`, if any."""


@dataclass(frozen=True)
class Step:
    """A command or script. Later steps use the files that earlier ones write."""

    label: str
    """The name to report the cost under; empty for a setup step, which is not reported."""
    code: str
    """The arguments of `avec-compare`, or Python source if `is_script`."""
    cache_name: str = "train"
    """Steps with the same name share a feature cache."""
    is_script: bool = False


def generate_steps(
    dataset: Dataset, corpus: ac.Corpus, cache_states: list[str], skip_cold_api: bool
) -> Iterator[Step]:
    """Yield the steps in execution order, repeating those that extract for each cache state."""
    task = corpus.manifest.task
    options = OPTIONS_BY_PREDICTION_TYPE[corpus.kind.type_name]
    has_clips = corpus.kind.instance_type == "clip"
    values = f"--values {dataset.value_columns}" if dataset.value_columns else ""
    features = "--features whisper-base" if dataset.value_columns else ""
    for state in cache_states:
        yield Step(f"train, {state}", f"train {task} {values} {options.first_run} --out {state}")
    yield Step("", f"train {task} {values} {options.second_run} --out second")
    yield Step("", f"train {task} {values} {options.submitted_run} --out whole")
    for command_line in (
        "--help",
        f"check {values}",
        f"features {task} {values} {features}",
        f"features {task} {values} {features} --out table.parquet",
        f"train {task} {values} {options.feature_table_run} --features table.parquet",
        f"sweep {task} {values} {options.second_run} --vary {options.sweep_values}",
        f"run {task} {values} --recipe one.toml",
        "fuse warm second --out fused",
        "submit whole --out submission",
        f"validate submission {values}",
        "trials",
        "score submission gold",
        "score fused gold",
        "compare warm second",
        "report warm second fused",
        "runs warm second fused",
        "score warm --items items.csv",
        f"import items.csv {values} --out imported",
        "tasks",
        "cache",
    ):
        yield Step(" ".join(command_line.split()), command_line)
    corpus_options = {"values": dataset.value_columns} if dataset.value_columns else {}
    settings = {} if has_clips else {"dim": "valence"}
    for state in ["warm"] if skip_cold_api else cache_states:
        yield Step(
            f"Python: train, submit, score, {state}",
            TRAIN_SCRIPT.format(cache_state=state, options=corpus_options, settings=settings),
            cache_name="train" if skip_cold_api else "api",
            is_script=True,
        )
    for state in cache_states:
        yield Step(f"predict, {state}", "predict fused new.wav", cache_name="predict")
    if has_clips:
        yield Step("predict --timeline", "predict fused new.wav --timeline", cache_name="predict")
    script = RESULTS_SCRIPT.format(options=corpus_options)
    yield Step("Python: rank, predict samples, import_run", script, is_script=True)


def prepare_directory(directory: Path, dataset: Dataset, corpus: ac.Corpus) -> None:
    """Create a working directory with the gold labels, audio file and recipe that steps use."""
    dimensions = ""
    if corpus.kind.has_dimensions:
        dimension = "valence" if corpus.kind.instance_type == "recording" else "all"
        dimensions = f"dimensions = ['{dimension}']\n"
    directory.mkdir()
    (directory / "gold").symlink_to(dataset.gold_path)
    (directory / "new.wav").symlink_to(corpus.items[-1].audio)
    recipe = RECIPE_TEMPLATE.format(task=corpus.manifest.task, dimensions=dimensions)
    (directory / "one.toml").write_text(recipe)


def measure_step(step: Step, directory: Path, env: dict[str, str], use_default_cache: bool) -> Cost:
    """Run `step` in `directory`, with `env` added to the environment, and return its cost."""
    if not use_default_cache:
        env = env | {"AVEC_COMPARE_CACHE": f"{directory}/cache-{step.cache_name}"}
    if step.is_script:
        return measure_process(["-c", step.code], directory, env)
    return measure_command(step.code, directory, **env)


def measure_steps(
    dataset: Dataset, *, warm_only: bool, skip_cold_api: bool, baseline_checkout: Path | None = None
) -> Iterator[tuple[str, Cost, Cost | None]]:
    """Yield each step's label, its cost, and its cost with the code in `baseline_checkout`.

    The last is None without a checkout, or if the step fails there.
    """
    corpus = ac.load_corpus(dataset.data_path, values=dataset.value_columns)
    cache_states = ["warm"] if warm_only else ["cold", "warm"]
    env = {"AVEC_COMPARE_DATA": str(dataset.data_path)}
    with tempfile.TemporaryDirectory() as temporary_directory:
        current_directory = Path(temporary_directory, "current")
        baseline_directory = Path(temporary_directory, "baseline")
        prepare_directory(current_directory, dataset, corpus)
        prepare_directory(baseline_directory, dataset, corpus)
        for step in generate_steps(dataset, corpus, cache_states, skip_cold_api):
            cost = measure_step(step, current_directory, env, warm_only)
            baseline_cost = None
            if baseline_checkout:
                baseline_env = env | {"PYTHONPATH": str(baseline_checkout)}
                # The earlier release may lack the command or an option.
                with contextlib.suppress(SystemExit):
                    baseline_cost = measure_step(step, baseline_directory, baseline_env, warm_only)
            if step.label:
                yield step.label, cost, baseline_cost


def print_costs(dataset: Dataset, arguments: argparse.Namespace) -> None:
    """Measure and print every step on `dataset`, and then on each enlarged copy of it."""
    import_seconds = min(measure_process(["-c", "import pandas"]).seconds for _ in range(5))
    name = dataset.data_path.name
    print(f"\n{name} {dataset.value_columns}; import pandas: {import_seconds:.2f} s")
    seconds_by_label: dict[str, float] = {}
    for label, cost, baseline_cost in measure_steps(
        dataset,
        warm_only=arguments.warm,
        skip_cold_api=bool(arguments.against),
        baseline_checkout=None if dataset.value_columns else arguments.against,
    ):
        seconds_by_label[label] = cost.seconds
        ratio = cost.seconds / (baseline_cost.seconds if baseline_cost else import_seconds)
        baseline = f"the earlier release ({baseline_cost})" if baseline_cost else "import pandas"
        print(f"{label}: {cost}; {ratio:.2f} x {baseline}", flush=True)
    for factor in arguments.times:
        print(f"\n{name}, {factor} times the size")
        with tempfile.TemporaryDirectory() as directory:
            data_path, gold_path = enlarge_corpus(
                dataset.data_path, dataset.gold_path, Path(directory), factor
            )
            enlarged = replace(dataset, data_path=data_path, gold_path=gold_path)
            for label, cost, _ in measure_steps(
                enlarged, warm_only=arguments.warm, skip_cold_api=True
            ):
                ratio = cost.seconds / seconds_by_label[label]
                print(f"{label}: {cost}; {ratio:.1f} x the original size", flush=True)


def create_demo_datasets(directory: Path) -> list[Dataset]:
    """Run `demo` in `directory`, print its cost, and return its three corpora."""
    print(f"demo: {measure_command('demo', directory, AVEC_COMPARE_CACHE=f'{directory}/cache')}")
    root = directory / "demo"
    return [
        Dataset(root / TASKS["atypical"].directory_name, root / "answers/atypical.tsv"),
        Dataset(root / TASKS["ces"].directory_name, root / "answers/ces"),
        Dataset(root / "clips", root / "clips", "arousal,valence"),
    ]


def resolve_path(text: str) -> Path:
    """Return the absolute path for a command-line argument."""
    return Path(text).resolve()


def main() -> None:
    """Benchmark the corpora on the command line, or else those of the demo."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="*", type=resolve_path)
    parser.add_argument("--values", nargs=2)
    parser.add_argument("--times", type=int, action="append", default=[])
    parser.add_argument("--against", type=resolve_path)
    parser.add_argument("--warm", action="store_true")
    arguments = parser.parse_args()
    if len(arguments.paths) % 2:
        parser.error("each CORPUS must be followed by its TEST_LABELS")
    datasets = [Dataset(*paths) for paths in itertools.batched(arguments.paths, 2, strict=True)]
    if arguments.values:
        value_columns, data = arguments.values
        datasets.append(Dataset(resolve_path(data), resolve_path(data), value_columns))
    with tempfile.TemporaryDirectory() as directory:
        for dataset in datasets or create_demo_datasets(Path(directory)):
            print_costs(dataset, arguments)


if __name__ == "__main__":
    main()
