"""Applying a run to new audio."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.features.cache import FeatureCache
from avec_compare.io.arrays import Array
from avec_compare.io.audio import find_audio, write_samples
from avec_compare.io.names import resolve_ids
from avec_compare.io.span_tables import Spans, read_turns
from avec_compare.io.tables import find_tables_by_stem
from avec_compare.kinds import Predictions
from avec_compare.kinds.fusing import apply_fusion
from avec_compare.models import Predictor, load_predictor
from avec_compare.runs.record import SystemRecord
from avec_compare.runs.run import Run, load_run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks.loading import Paths, to_path_list

type Audio = Paths | Array | Sequence[Array]
"""Files and directories, or one or several waveforms."""

MAX_DURATION_RATIO = 3
"""A file this many times as long as any training clip is unlikely to hold one emotion."""
DEFAULT_MAX_CLIP_SECONDS = 20
"""Stands for the longest training clip if a run does not record it."""


def predict(
    run: Run | str | Path,
    audio: Audio,
    *,
    rate: int | None = None,
    turns: str | Path | None = None,
    adapt: bool = False,
    jobs: int | None = None,
) -> Predictions:
    """Predict new audio. Files are named by their paths as given, and waveforms by their index.

    Args:
        run: A run that was trained from audio, or its directory.
        audio: A file, a directory, several of those, or arrays of samples.
        rate: The sample rate in Hz, for arrays.
        turns: For contours, a file of the subject's turns, or a directory with one per recording.
        adapt: Standardise all of `audio` together, as one speaker or culture. Without it, no
            file's result depends on the others.
        jobs: The processes that extract features; by default, one for each core.
    """
    run = load_run(run)
    cache = FeatureCache(jobs)
    with open_audio_files(audio, rate) as paths_by_name:
        all_turns = _read_all_turns(run, list(paths_by_name), turns)
        items = [
            Item(name, path, "test", turns=item_turns)
            for (name, path), item_turns in zip(paths_by_name.items(), all_turns, strict=True)
        ]
        predictions = predict_items(run, items, cache, adapt=adapt, has_turns=bool(turns))
        durations = cache.audio_index.get_durations(items)
    max_duration = MAX_DURATION_RATIO * (run.record.data.longest or DEFAULT_MAX_CLIP_SECONDS)
    long_names = [
        item.name for item, seconds in zip(items, durations, strict=True) if seconds > max_duration
    ]
    if run.kind.instance_type == "clip" and long_names:
        log.warning(
            "%s: far longer than the training clips, but given one prediction. With --timeline, "
            "each speech segment gets its own.",
            format_list(long_names),
        )
    return predictions


def predict_items(
    run: Run, items: Sequence[Item], cache: FeatureCache, *, adapt: bool, has_turns: bool = False
) -> Predictions:
    """Return the run's predictions for `items`. Each distinct member of a fusion runs once."""
    predictors = {
        _get_predictor_key(system): load_run_predictor(run, system)
        for system in run.record.system.iter_models()
    }
    for predictor in predictors.values():
        predictor.check_audio_is_sufficient()
    if not has_turns:
        _warn_of_missing_turns(predictors.values())
    if adapt and not any(predictor.is_adaptive for predictor in predictors.values()):
        log.warning("%s was not trained to adapt, so --adapt changes nothing.", run.name)
    cache.audio_index.get_durations(items)  # probes all files in parallel
    corpus = Corpus(run.record.data.manifest, tuple(items), run.labels).drop_labels()
    predictions_by_key = {
        key: predictor.predict(corpus, cache, adapt=adapt) for key, predictor in predictors.items()
    }
    cache.warnings.log_warnings()

    def combine_predictions(system: SystemRecord) -> Predictions:
        """Return the predictions of `system`, fusing those of its members recursively."""
        if system.fusion is None:
            return predictions_by_key[_get_predictor_key(system)]
        targets = cast(list[str], system.notes["targets"])
        members = [combine_predictions(member).with_targets(targets) for member in system.members]
        return apply_fusion(system.fusion, members)

    return combine_predictions(run.record.system).with_targets(run.targets)


def predict_live(
    run: Run | str | Path, pcm: Iterable[bytes], *, turns: str | Path | None = None
) -> Iterator[tuple[float, Array]]:
    """Predict audio as it arrives, and yield each time with the values of the run's dimensions.

    Args:
        run: A CNN that was trained with `causal`, or its directory.
        pcm: Chunks of 16 kHz mono 16-bit little-endian samples.
        turns: A file of the subject's turns.
    """
    run = load_run(run)
    if run.record.system.members:
        raise InputError(
            f"{run.name} is fused. Live prediction takes one CNN trained with --causal."
        )
    predictor = load_run_predictor(run, run.record.system)
    (stream_turns,) = _read_all_turns(run, ["-"], turns)
    steps = predictor.predict_stream(pcm, stream_turns, FeatureCache(1))
    if not turns:
        _warn_of_missing_turns([predictor])
    return steps


def load_run_predictor(run: Run, system: SystemRecord) -> Predictor:
    """Return the stored predictor of `system`, which is the run's model or one that it fuses."""
    if system.weights is None:
        raise InputError(f"{system.name} holds another tool's predictions, and no model to apply.")
    settings = system.settings | system.chosen
    return load_predictor(
        run.kind.type_name, system.model, settings, run.read_weights(system.weights)
    )


def collect_audio_paths(audio: Paths) -> list[Path]:
    """Return the files in `audio` and the audio files in its directories, without duplicates."""
    paths: list[Path] = []
    for path in to_path_list(audio):
        paths += find_audio(path) if path.is_dir() else [path]
    if not paths:
        raise InputError(f"Found no audio in {format_list(to_path_list(audio))}.")
    return list(dict.fromkeys(paths))


@contextmanager
def open_audio_files(audio: Audio, sample_rate: int | None) -> Iterator[dict[str, Path]]:
    """Yield a file path for each input by its name. Waveforms are written to temporary files."""
    inputs = [audio] if isinstance(audio, np.ndarray | str | Path) else list(audio)
    has_waveforms = any(isinstance(element, np.ndarray) for element in inputs)
    if has_waveforms != (sample_rate is not None):
        raise InputError("Samples are given as NumPy arrays with their rate, and files without it.")
    if sample_rate is None:
        yield {str(path): path for path in collect_audio_paths(cast(Paths, inputs))}
        return
    with tempfile.TemporaryDirectory() as directory:
        paths = {str(index): Path(directory, f"{index}.wav") for index in range(len(inputs))}
        for path, waveform in zip(paths.values(), inputs, strict=True):
            write_samples(path, cast(Array, waveform), sample_rate)
        yield paths


def find_recording_tables(names: Sequence[str], directory: Path) -> list[Path]:
    """Return for each of the audio files `names` the table in `directory` with the same stem."""
    tables_by_stem = find_tables_by_stem(directory)
    stems = [Path(name).stem for name in names]
    if len(set(stems)) < len(stems):
        raise InputError(
            f"{directory}: its tables are matched by file name, but several audio files have the "
            "same name."
        )
    table_stems = resolve_ids(stems, tables_by_stem)
    if missing := [stem for stem in table_stems if stem not in tables_by_stem]:
        raise InputError(f"{directory}: there is no table for {format_list(missing)}.")
    return [tables_by_stem[stem] for stem in table_stems]


def _get_predictor_key(system: SystemRecord) -> str:
    """Return a key that is equal for records of the same weights, model and settings."""
    return repr((system.weights, system.model, system.settings))


def _warn_of_missing_turns(predictors: Iterable[Predictor]) -> None:
    """Log a warning if any of `predictors` was trained with the subject's turns."""
    if any(predictor.uses_turns for predictor in predictors):
        log.warning("Without --turns, the whole recording counts as the subject's speech.")


def _read_all_turns(run: Run, names: Sequence[str], turns: str | Path | None) -> list[Spans | None]:
    """Return the turns of each recording in `names`, from the file or directory `turns`."""
    if not turns:
        return [None] * len(names)
    if run.kind.instance_type == "clip":
        raise InputError(
            f"--turns applies to contours, but {run.name} predicts {run.kind.type_name}."
        )
    if Path(turns).is_dir():
        return [read_turns(path) for path in find_recording_tables(names, Path(turns))]
    if len(names) > 1:
        raise InputError("For several recordings, --turns takes a directory with a file for each.")
    return [read_turns(Path(turns))]
