"""MSP-Podcast's two tracks, as at Odyssey 2024 and Interspeech 2025."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avec_compare.corpus.class_labels import merge_classes
from avec_compare.corpus.corpus import Corpus, Item
from avec_compare.corpus.label_files import LabelFile, read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import ParsedLabels
from avec_compare.io.columns import LabelRole
from avec_compare.io.files import write_text
from avec_compare.io.names import normalize_name
from avec_compare.io.tables import Table, format_csv, normalize_column_name
from avec_compare.kinds import ClassScores, ClipValues, Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list
from avec_compare.tasks.base import (
    InstanceLocation,
    SubmissionInfo,
    SubmissionRequirements,
    TableHeader,
    Task,
    make_empty_values,
    narrow_predictions,
)
from avec_compare.tasks.class_codes import expand_class_codes
from avec_compare.tasks.formats import class_tables, logit_tables
from avec_compare.tasks.msp_package import (
    ATTRIBUTES,
    CLASS_BY_CODE,
    SUBMISSION_SUBSET,
    assign_subsets,
    read_package,
)

RATING_RANGE = (1, 7)


class _MspTrack(Task):
    """What both tracks share. A subclass defines the submission's columns after `FileName`."""

    directory_name = "MSP-Podcast"
    track_names = ("msp-classes", "msp-attributes")
    layout_description = "MSP-Podcast: Audios/ (sure), Labels/labels_consensus.csv (likely)"
    prediction_columns: tuple[str, ...]
    """The names of the submission's columns after `FileName`."""

    def format_prediction_cells(self, predictions: Predictions) -> Iterable[Sequence[object]]:
        """Return each clip's cells for `prediction_columns`, in the order of its names."""
        raise NotImplementedError

    def check_prediction_cells(self, table: Table) -> None:
        """Raise `InputError` for the first row of a submission with an invalid prediction."""
        raise NotImplementedError

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        return read_package(manifest, prediction_type)

    def parse_instance_name(self, name: str) -> InstanceLocation | None:
        """Locate a name such as `MSP-PODCAST_test3_0001.wav`. Other names encode no partition."""
        stem = normalize_name(name).rpartition("/")[2]
        if stem.startswith("msp") and "test3" in stem:
            return InstanceLocation("test", SUBMISSION_SUBSET)
        return None

    def get_package_name(self, manifest: Manifest) -> str:
        """Append the track's name, as each track has separate trials."""
        return f"{manifest.name}-{self.name.removeprefix('msp-')}"

    def select_submission_names(
        self, test_names: Sequence[str], subsets: Mapping[str, str]
    ) -> list[str]:
        """Return the names in `SUBMISSION_SUBSET`, sorted."""
        return sorted(name for name in test_names if subsets.get(name) == SUBMISSION_SUBSET)

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write one CSV file, sorted by file name."""
        predictions = self.postprocess(predictions)
        file_names = (name.rpartition("/")[2] for name in predictions.names)
        cell_rows = self.format_prediction_cells(predictions)
        rows = sorted([name, *cells] for name, cells in zip(file_names, cell_rows, strict=True))
        text = format_csv([["FileName", *self.prediction_columns], *rows])
        write_text(directory / f"{self.get_submission_stem(submission_info)}.csv", text)

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Check the header, the predictions, the file names and their order."""
        table = class_tables.read_single_csv(path, ",".join(["FileName", *self.prediction_columns]))
        self.check_prediction_cells(table)
        names = [row[0] for row in table.rows]
        if expected.durations:
            expected_names = [name.rpartition("/")[2] for name in expected.durations]
        elif other_names := [name for name in names if "test3" not in name.lower()]:
            raise InputError(
                f"{table.path}: must list only test3 files, not {format_list(other_names)}."
            )
        else:
            file_names = (name if "." in name else f"{name}.wav" for name in names)
            expected_names = list(dict.fromkeys(file_names))
        class_tables.check_names(table.path, names, expected_names)
        for row_index in range(1, len(names)):
            if names[row_index] < names[row_index - 1]:
                raise table.make_error(
                    row_index,
                    f"the rows must be sorted by name, but {names[row_index]} follows "
                    f"{names[row_index - 1]}.",
                )
        return (
            f"{len(names):,} clips with {format_list(self.prediction_columns)} in {table.path.name}"
        )

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match `FileName` with any of `prediction_columns`, unless the prediction types differ."""
        return (
            "filename" in header.column_names
            and not header.column_names.isdisjoint(
                map(normalize_column_name, self.prediction_columns)
            )
            and (counterpart or self.kind).type_name == self.kind.type_name
        )


class MspClasses(_MspTrack):
    """The categorical track: one of eight emotions for each clip, submitted as a letter."""

    name = "msp-classes"
    kind = ClassScores
    metrics = ("macro-f1", "uar", "accuracy")
    metric_confidence = "likely"
    submission_description = "FileName,EmoClass with the letter, sorted by name (likely)"
    prediction_columns = ("EmoClass",)

    def format_prediction_cells(self, predictions: Predictions) -> Iterable[Sequence[object]]:
        code_by_class = {name: code for code, name in CLASS_BY_CODE.items()}
        if unknown_classes := [name for name in predictions.targets if name not in code_by_class]:
            raise InputError(
                f"The task {self.name} has no letter for the class {format_list(unknown_classes)}."
            )
        labels = narrow_predictions(predictions, ClassScores).labels.values()
        return ([code_by_class[label]] for label in labels)

    def check_prediction_cells(self, table: Table) -> None:
        for row_index, cells in enumerate(table.rows):
            if len(cells) != 2 or cells[1] not in CLASS_BY_CODE:
                codes = format_list(CLASS_BY_CODE, len(CLASS_BY_CODE))
                raise table.make_error(row_index, f"the class must be exactly one of {codes}.")

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match the track's header, or the baseline's table of logits."""
        if header.column_names == set(logit_tables.HEADER):
            return logit_tables.is_logit_table(header.path, len(CLASS_BY_CODE))
        return super().matches_table(header, counterpart)

    def read_label_file(
        self, path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None
    ) -> LabelFile:
        """Read letters or logits. The codes X and O are missing labels.

        Letters become class names, unless the classes of `counterpart` are letters too.
        """
        keeps_codes = counterpart and set(counterpart.targets) <= set(CLASS_BY_CODE)
        class_by_code = {} if keeps_codes else CLASS_BY_CODE
        if label_role == "predictions" and logit_tables.is_logit_table(path, len(CLASS_BY_CODE)):
            classes = [class_by_code.get(code, code) for code in CLASS_BY_CODE]
            scores = logit_tables.read_logits(path, classes)
            scores = merge_classes(scores, expand_class_codes(options, class_by_code))
            corpus = Corpus(options, tuple(map(Item, scores.names)), scores)
            return LabelFile(path, corpus, ParsedLabels(scores, has_declared_classes=True))
        # In the role `label`, EmoClass is read as predictions only if no other column has them.
        columns = {"label": "EmoClass"} if class_tables.has_column(path, "EmoClass") else {}
        options = expand_class_codes(options, class_by_code).copy_with(
            codes=class_by_code | {"X": "", "O": ""}, columns=columns | options.columns
        )
        label_file = read_labels(path, label_role, options, counterpart)
        return replace(label_file, corpus=assign_subsets(label_file.corpus))


class MspAttributes(_MspTrack):
    """The attribute track: arousal, valence and dominance from 1 to 7 for each clip."""

    name = "msp-attributes"
    kind = ClipValues
    metrics = ("ccc", "pcc", "rmse")
    metric_confidence = "sure; the mean of the three is assumed"
    submission_description = "FileName,EmoAct,EmoVal,EmoDom, clipped to 1..7 (sure)"
    prediction_columns = ATTRIBUTES

    def postprocess[P: Predictions](self, predictions: P) -> P:
        """Clip the three attributes to `RATING_RANGE`. Any other dimension is unchanged."""
        attribute_keys = set(map(normalize_column_name, ATTRIBUTES))
        is_attribute = [
            normalize_column_name(target) in attribute_keys for target in predictions.targets
        ]
        values = predictions.values
        return predictions.with_values(np.where(is_attribute, values.clip(*RATING_RANGE), values))

    def format_prediction_cells(self, predictions: Predictions) -> Iterable[Sequence[object]]:
        if missing_attributes := [name for name in ATTRIBUTES if name not in predictions.targets]:
            raise InputError(
                f"No run predicts {format_list(missing_attributes)}, and the track needs all three "
                "attributes. Train on all of them, or submit one run for each --dim together."
            )
        return list(predictions.with_targets(ATTRIBUTES).values)

    def check_prediction_cells(self, table: Table) -> None:
        values = np.column_stack([table.parse_numbers(column_index) for column_index in (1, 2, 3)])
        is_out_of_range = (values != values.clip(*RATING_RANGE)).any(axis=1)
        if is_out_of_range.any():
            raise table.make_error(int(is_out_of_range.argmax()), "the values must be from 1 to 7.")

    def read_label_file(
        self, path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None
    ) -> LabelFile:
        """Read the attributes as values, with the subsets that a `Split_Set` column states."""
        label_file = read_labels(
            path, label_role, options, counterpart or make_empty_values(*ATTRIBUTES)
        )
        return replace(label_file, corpus=assign_subsets(label_file.corpus))
