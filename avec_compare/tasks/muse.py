"""The continuous tasks of MuSe 2021 to 2023."""

from dataclasses import replace
from pathlib import Path

from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.label_files import LabelFile, read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import read_corpus
from avec_compare.corpus.rows import ParsedLabels
from avec_compare.io.columns import LabelRole
from avec_compare.io.files import list_directory
from avec_compare.io.names import require_same_instances
from avec_compare.io.table_formats import read_any_table
from avec_compare.io.tables import (
    find_tables_by_stem,
    has_column_name,
    list_table_files,
    normalize_column_name,
)
from avec_compare.kinds import Contour, Contours, Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list, log
from avec_compare.tasks.base import (
    SubmissionInfo,
    SubmissionRequirements,
    TableHeader,
    Task,
    narrow_predictions,
    warn_of_missing_targets,
)
from avec_compare.tasks.formats import segment_tables
from avec_compare.tasks.formats.segment_tables import (
    HEADER_BY_FORMAT,
    LABELED_HEADER,
    UNTIMED_HEADER,
    RowKeys,
)

SEGMENTS_COLUMN = "segments"
"""The metadata column that stores a test recording's encoded `RowKeys`."""
_AUDIO_PATTERNS = ("audio", "wav", "*/audio", "*/wav")
_MAX_STEP_SECONDS = 10
"""A contour with a larger time step is taken to be in milliseconds."""


class Muse(Task):
    """Contours at the timestamps and segments that the package's label files list."""

    name = "muse"
    kind = Contours
    metrics = ("ccc-muse", "pcc", "rmse")
    metric_confidence = "sure; for 2023 assumed"
    formats = tuple(HEADER_BY_FORMAT)
    layout_description = (
        "MuSe 2021 to 2023: label_segments/DIMENSION/ID.csv (sure), blank for test (likely)"
    )
    submission_description = (
        "as the baselines write it (sure); that this is the upload format is assumed"
    )

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the package, and store each test recording's row keys in `SEGMENTS_COLUMN`.

        By default, each label directory that contains contours is a dimension.
        """
        directory_template = manifest.labels.removesuffix("{name}")
        if not manifest.dimensions:
            directories = list_directory(
                manifest.root / directory_template.partition("{dimension}")[0]
            )
            dimensions = [directory.name for directory in directories if _has_contours(directory)]
            manifest = manifest.copy_with(dimensions=dimensions)
        has_audio = (manifest.root / manifest.audio).is_dir()
        if not has_audio and (audio_directory := _find_audio_directory(manifest.root)):
            manifest = manifest.copy_with(
                audio=audio_directory.relative_to(manifest.root).as_posix()
            )
        year = "2022" if "physio-arousal" in manifest.dimensions else "2021"
        manifest = manifest.copy_with(submission=manifest.submission or year)
        corpus = read_corpus(manifest, prediction_type)
        label_directory = directory_template.replace("{dimension}", corpus.labels.targets[0])
        label_paths = find_tables_by_stem(manifest.root / label_directory)
        items = []
        for item in corpus.items:
            has_test_file = item.partition == "test" and item.name in label_paths
            if has_test_file and (row_keys := segment_tables.read_row_keys(label_paths[item.name])):
                item = replace(item, columns={**item.columns, SEGMENTS_COLUMN: row_keys.to_text()})
            items.append(item)
        return replace(corpus, items=tuple(items))

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match the header of any of the baselines' tables."""
        muse_headers = (*HEADER_BY_FORMAT.values(), LABELED_HEADER, UNTIMED_HEADER)
        return any(
            header.column_names == set(map(normalize_column_name, names)) for names in muse_headers
        )

    def read_label_file(
        self, path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None
    ) -> LabelFile:
        """Read contours, converting milliseconds to seconds unless `counterpart` has them too."""
        if segment_tables.has_header(path, UNTIMED_HEADER):
            reference = None
            if counterpart and counterpart.instance_type == "recording":
                reference = narrow_predictions(counterpart, Contours)
            labels = segment_tables.read_untimed_contours(
                path, options.values, label_role, reference
            )
            return _to_label_file(path, options, labels)
        headers: list[tuple[str, ...]] = [LABELED_HEADER]
        if label_role != "gold":
            headers += HEADER_BY_FORMAT.values()
        if any(segment_tables.has_header(path, header) for header in headers):
            labels = segment_tables.read_contours(path, options.values, label_role)
            label_file = _to_label_file(path, options, labels)
        else:
            label_file = read_labels(path, label_role, options, counterpart)
        if not _is_in_milliseconds(label_file.corpus.labels) or (
            counterpart and _is_in_milliseconds(counterpart)
        ):
            return label_file
        labels = _convert_to_seconds(label_file.corpus.get_ordered_labels(Contours))
        corpus = replace(label_file.corpus, labels=labels)
        return LabelFile(path, corpus, replace(label_file.parsed, labels=labels))

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write each recording at its stored row keys, or else at its own times as one segment."""
        contours = narrow_predictions(predictions, Contours)
        encoded_keys = submission_info.metadata_columns.get(SEGMENTS_COLUMN, {})
        row_keys_by_name = {}
        for name, contour in contours.recordings.items():
            if name in encoded_keys:
                row_keys_by_name[name] = RowKeys.from_text(encoded_keys[name])
            else:
                times_ms = (contour.times * 1000).round()
                row_keys_by_name[name] = RowKeys(times_ms, ["1"] * len(times_ms))
        if missing_names := [name for name in row_keys_by_name if name not in encoded_keys]:
            log.warning(
                "No label file lists the timestamps and segments of %s, so all rows are written "
                "as segment 1.",
                format_list(missing_names),
            )
        segment_tables.write_tables(contours, row_keys_by_name, directory, submission_info.format)

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Check the dimensions, the recordings and, if known, each row's timestamp and segment."""
        series_by_dimension = segment_tables.read_series(path)
        encoded_keys = expected.metadata_columns.get(SEGMENTS_COLUMN, {})
        expected_names = list(expected.durations or next(iter(series_by_dimension.values())))
        for dimension, series_by_name in series_by_dimension.items():
            if expected.targets and dimension not in expected.targets:
                raise InputError(
                    f"{path}: the files must be in a directory that is named after their "
                    f"dimension, {format_list(expected.targets)}, not {dimension}."
                )
            names = require_same_instances(
                list(series_by_name), expected_names, f"{path}, {dimension}"
            )
            for name, series in zip(names, series_by_name.values(), strict=True):
                if name in encoded_keys:
                    expected_keys = RowKeys.from_text(encoded_keys[name])
                    series.row_keys.require_equal(expected_keys, f"{path}, {dimension} of {name}")
        warn_of_missing_targets(list(series_by_dimension), expected)
        return f"{len(expected_names)} recordings with {format_list(series_by_dimension)}"


def _to_label_file(path: Path, options: Manifest, labels: Contours) -> LabelFile:
    """Wrap the contours that were read from `path` in a corpus without audio."""
    corpus = Corpus(options, tuple(map(Item, labels.names)), labels)
    return LabelFile(path, corpus, ParsedLabels(labels))


def _find_audio_directory(root: Path) -> Path | None:
    """Return the first path under `root` that matches `_AUDIO_PATTERNS`, or None."""
    for pattern in _AUDIO_PATTERNS:
        if paths := sorted(root.glob(pattern)):
            return paths[0]
    return None


def _has_contours(directory: Path) -> bool:
    """Return whether the first table in `directory` has a `value` column; class tables do not."""
    paths = list_table_files(directory)
    return bool(paths) and has_column_name(read_any_table(paths[0]).rows[0], ["value"])


def _is_in_milliseconds(labels: Predictions) -> bool:
    """Return whether `labels` are contours, and any has a time step above `_MAX_STEP_SECONDS`."""
    if labels.instance_type != "recording":
        return False
    contours = narrow_predictions(labels, Contours).recordings.values()
    return any(contour.step > _MAX_STEP_SECONDS for contour in contours)


def _convert_to_seconds(contours: Contours) -> Contours:
    """Return `contours` with their times converted from milliseconds to seconds."""
    recordings = {
        name: Contour(contour.times / 1000, contour.values)
        for name, contour in contours.recordings.items()
    }
    return Contours(recordings, contours.targets)
