"""A clip model applied to each speech segment of long recordings."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from avec_compare.corpus.corpus import Item
from avec_compare.features.cache import FeatureCache
from avec_compare.io.span_tables import Spans, read_spans
from avec_compare.kinds import Predictions
from avec_compare.runs.run import Run, load_run
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.support.parallel import limit_cores
from avec_compare.workflows.predicting import (
    Audio,
    find_recording_tables,
    open_audio_files,
    predict_items,
)

if TYPE_CHECKING:
    import pandas as pd

MAX_SEGMENT_SECONDS = 10
"""The longest detected segment, unless the training clips were longer."""
END_TOLERANCE_SECONDS = 0.5
"""How far a span may outlast its audio, as when its end is rounded."""
SEGMENT_HEADERS = ("file", "start", "end")


class SpeechSegment(NamedTuple):
    """A span of a recording, in seconds."""

    file: str
    """The recording's name."""
    start: float
    """In seconds."""
    end: float
    """In seconds."""


@dataclass(frozen=True)
class Timeline:
    """Speech segments, and a prediction for each."""

    segments: list[SpeechSegment]
    """The spans of speech that were predicted."""
    predictions: Predictions
    """One row for each segment, in the same order."""

    def to_table(self) -> tuple[list[str], Iterator[list[str | float]]]:
        """Return the header and the rows that `predict --timeline` writes."""
        header, rows = self.predictions.to_table()
        pairs = zip(self.segments, rows, strict=True)
        return [*SEGMENT_HEADERS, *header[1:]], ([*segment, *row[1:]] for segment, row in pairs)

    def to_frame(self) -> pd.DataFrame:
        """Return the table that `predict --timeline` writes, as a pandas DataFrame."""
        import pandas as pd

        header, rows = self.to_table()
        return pd.DataFrame(rows, columns=header)


def predict_timeline(
    run: Run | str | Path,
    audio: Audio,
    *,
    rate: int | None = None,
    spans: str | Path | None = None,
    adapt: bool = False,
    jobs: int | None = None,
) -> Timeline:
    """Detect the speech in long recordings, and predict each segment of it as a clip.

    Args:
        run: A run on clips, or its directory.
        audio: A file, a directory, several of those, or arrays of samples.
        rate: The sample rate in Hz, for arrays.
        spans: In place of the detector, a table of `start` and `end` in seconds, with a column
            `file` if there are several recordings, or a directory with a table for each.
        adapt: Standardise all segments together, as one speaker.
        jobs: The processes that extract features; by default, one for each core.
    """
    run = load_run(run)
    cache = FeatureCache(jobs)
    if run.kind.instance_type != "clip":
        raise InputError(f"--timeline takes a run on clips, but {run.name} predicts contours.")
    with open_audio_files(audio, rate) as paths:
        if spans:
            spans_by_name = _read_explicit_spans(paths, Path(spans))
        else:
            from avec_compare.features.speech import find_speech_spans

            max_seconds = max(run.record.data.longest or 0, MAX_SEGMENT_SECONDS)
            with limit_cores(jobs):
                spans_by_name = {
                    name: tuple(find_speech_spans(path, max_seconds))
                    for name, path in paths.items()
                }
        if silent_names := [name for name in paths if not spans_by_name[name]]:
            log.warning("There is no speech in %s.", format_list(silent_names))
        segments = [SpeechSegment(name, *span) for name in paths for span in spans_by_name[name]]
        if not segments:
            return Timeline([], run.predictions["devel"].select(()))
        items = _build_items(segments, paths)
        _check_span_ends(segments, items, cache)
        return Timeline(segments, predict_items(run, items, cache, adapt=adapt))


def _read_explicit_spans(paths: Mapping[str, Path], source: Path) -> dict[str, Spans]:
    """Return each recording's spans from `source`: a table, or a directory with one for each."""
    spans: dict[str, Spans] = {}
    if source.is_dir():
        for name, table_path in zip(paths, find_recording_tables([*paths], source), strict=True):
            spans |= read_spans(table_path, [name])
    else:
        spans = {name: rows for name, rows in read_spans(source, paths).items() if rows}
    if missing := [name for name in paths if name not in spans]:
        raise InputError(f"{source}: there are no spans for {format_list(missing)}.")
    return spans


def _build_items(segments: Sequence[SpeechSegment], paths: Mapping[str, Path]) -> list[Item]:
    """Return an item for each segment. Repeated segments get numbered names."""
    items = []
    name_counts: Counter[str] = Counter()
    for file, start, end in segments:
        name = f"{file}@{start:.3f}-{end:.3f}"
        name_counts[name] += 1
        if name_counts[name] > 1:
            name += f"#{name_counts[name]}"
        items.append(Item(name, paths[file], "test", start=start, end=end))
    return items


def _check_span_ends(
    segments: Sequence[SpeechSegment], items: Sequence[Item], cache: FeatureCache
) -> None:
    """Reject a span that ends after its audio, as with another unit or another recording."""
    for segment, audio_info in zip(segments, cache.audio_index.probe_items(items), strict=True):
        if segment.end > audio_info.file_duration + END_TOLERANCE_SECONDS:
            raise InputError(
                f"--spans: the span from {segment.start:g} to {segment.end:g} s ends after "
                f"{segment.file}, which lasts {audio_info.file_duration:g} s. Times are in seconds."
            )
