"""Time and score `run --recipe best` from a cold cache, against an earlier release.

Usage: python benchmarks/recipes.py PACKAGE TEST_LABELS CHECKOUT_OF_AN_EARLIER_RELEASE OUT

Each version's results and cache remain in OUT/current and OUT/earlier.
"""

import sys
from pathlib import Path

from measure import measure_command, print_comparison

import avec_compare as ac


def main(data_path: Path, gold_path: Path, earlier_checkout: Path, output_directory: Path) -> None:
    """Run the recipe with both versions, and print their costs, test scores and time ratio."""
    command_line = f"run {ac.load_corpus(data_path).manifest.task} --recipe best"
    checkouts = {"current": Path(__file__).resolve().parents[1], "earlier": earlier_checkout}
    durations = {}
    for version, checkout in checkouts.items():
        directory = output_directory / version
        directory.mkdir(parents=True)
        cost = measure_command(
            f"{command_line} --out results",
            directory,
            AVEC_COMPARE_DATA=str(data_path),
            AVEC_COMPARE_CACHE=str(directory / "cache"),
            PYTHONPATH=str(checkout),
        )
        score = ac.score(directory / "results" / "submission", gold_path, resamples=0)
        summary = ", ".join(
            f"{score.format_measurement_name(measurement)} {measurement.estimate.value:.4f}"
            for measurement in score.figures
        )
        print(f"{version}: {cost}; {summary}", flush=True)
        durations[version] = cost.seconds
    print_comparison(
        command_line, durations["current"], durations["earlier"], "the earlier release"
    )


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
