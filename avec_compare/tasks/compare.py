"""ComParE 2018 to 2023: the class tasks, Continuous Sleepiness and Emotion Share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from avec_compare.corpus.corpus import Corpus, Partition
from avec_compare.corpus.label_files import LabelFile, read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import build_corpus_from_table, read_clip_table, read_corpus
from avec_compare.io.arff import read_attributes, stream_arff
from avec_compare.io.columns import COLUMN_NAMES_BY_ROLE, LabelRole
from avec_compare.io.files import write_text
from avec_compare.io.names import normalize_name
from avec_compare.io.tables import Table, format_csv, has_column_name, normalize_column_name
from avec_compare.kinds import ClipValues, Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list
from avec_compare.tasks import compare_packages as packages
from avec_compare.tasks.base import (
    InstanceLocation,
    SubmissionInfo,
    SubmissionRequirements,
    TableHeader,
    Task,
    make_empty_values,
)
from avec_compare.tasks.formats import class_tables
from avec_compare.tasks.general import ClassTask

_MAX_LISTED_SHARES = 9


class _CompareTask(Task):
    """What all editions share: the label tables, the naming scheme, and five trials."""

    max_trials = 5
    metric_confidence = "sure"

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the package. Without audio, the test clips' names come from its ARFF features."""
        test_names: list[str] = []
        has_audio = (manifest.root / manifest.audio).is_dir()
        if not has_audio and (arff_path := _find_feature_file(manifest, "test")):
            test_names = list(dict.fromkeys(row[0] for _, row in stream_arff(arff_path)[1]))
        if manifest.submission and (table := packages.read_label_table(manifest)):
            manifest = self.select_target_columns(manifest, table)
            corpus = build_corpus_from_table(manifest, prediction_type, table, test_names)
        else:
            corpus = read_corpus(manifest, prediction_type, test_names)
        return _apply_arff_class_order(corpus)

    def select_target_columns(self, manifest: Manifest, table: Table) -> Manifest:
        """Return `manifest` with the columns of the label `table` that the task predicts."""
        label_index = packages.find_label_column(table)
        if (
            label_index is None
            or manifest.values
            or has_column_name(table.header, COLUMN_NAMES_BY_ROLE["label"])
        ):
            return manifest
        return manifest.copy_with(columns={"label": table.header[label_index]} | manifest.columns)

    def parse_instance_name(self, name: str) -> InstanceLocation | None:
        """Parse the partition of a name such as `devel_0001.wav`."""
        match = re.fullmatch(r"(train|devel|test)_\d{3,}", normalize_name(name))
        return InstanceLocation(cast(Partition, match[1])) if match else None

    def matches_labels(self, labels: Predictions) -> bool:
        """Match only if the task declares `targets`, as other corpora use such names too."""
        return bool(self.targets) and super().matches_labels(labels)

    def read_label_file(
        self, path: Path, label_role: LabelRole, options: Manifest, counterpart: Predictions | None
    ) -> LabelFile:
        """Read a table of predictions or gold labels, and reject a masked `test.csv` as gold."""
        if self.kind.has_dimensions and not (counterpart and counterpart.has_dimensions):
            # Otherwise integers would be read as classes, and shares as class scores.
            counterpart = make_empty_values(*self.targets)
        if label_role == "gold" and path.is_file():
            table = read_clip_table(options, path)
            if path.name == "test.csv" and packages.is_masked(table):
                raise InputError(
                    f"{path}: every row has the same label, so the test labels are masked."
                )
            has_dimensions = (counterpart or self.kind).has_dimensions
            if not has_dimensions and "prediction" not in options.columns:
                options = self.select_target_columns(options, table)
        return read_labels(path, label_role, options, counterpart)


class CompareClasses(_CompareTask, ClassTask):
    """Any of ComParE's class tasks. The classes are read from the package."""

    name = "compare-classes"
    layouts: tuple[Manifest, ...] = (packages.LAYOUT,)
    track_names: tuple[str, ...] = ("compare-sleepiness",)
    layout_description = (
        "ComParE's class tasks: wav/, and lab/TASK.tsv in 2018, lab/labels.csv in 2019 and 2020, "
        "or lab/train.csv, devel.csv and test.csv from 2021 (sure)"
    )
    submission_description = (
        "ARFF and CSV in 2018 (assumed); file_name,prediction in 2019 and 2020 (likely); "
        "filename,prediction from 2021 (sure for 2021)"
    )

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match a name that starts with `ComParE`, or a package's label table read as gold."""
        name = packages.infer_package_name(header.path)
        if any(packages.contains_task_name(name, package) for package in packages.DEDICATED_NAMES):
            return False
        if counterpart and counterpart.has_dimensions:
            return False
        if name.startswith("ComParE"):
            return True
        is_gold = header.path.parent.name == "lab" or header.column_names == {"filename", "valence"}
        return is_gold and "filename" in header.column_names and counterpart is not None

    def get_package_name(self, manifest: Manifest) -> str:
        """Append the target column's name from 2021, when each target has separate trials."""
        target = normalize_column_name(manifest.columns.get("label", "label"))
        if manifest.submission == "2021" and target not in COLUMN_NAMES_BY_ROLE["label"]:
            return f"{manifest.name}-{target}"
        return manifest.name

    def is_matched_by_position(self, table_path: Path) -> bool:
        return table_path.suffix.lower() == ".arff"

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write the classes, with the clips' names spelled as the organisers require."""
        names = [self.get_required_spelling(name) or name for name in predictions.names]
        super().write_submission(predictions.with_names(names), directory, submission_info)

    def get_required_spelling(self, name: str) -> str | None:
        return f"{normalize_name(name)}.wav" if self.parse_instance_name(name) else None

    def infer_test_names(self, names: Sequence[str]) -> list[str]:
        """Return test clip names numbered from 1, or from 0, to the highest number in `names`."""
        if not (self.targets or all(map(self.parse_instance_name, names))):
            return list(names)
        matches = (re.match(r"test_(\d{1,6})\b", name.lower()) for name in names)
        number_texts = [match[1] for match in matches if match] or ["0001"]
        digit_count = min(map(len, number_texts))
        numbers = list(map(int, number_texts))
        return [
            f"test_{number:0{digit_count}d}.wav"
            for number in range(min(1, *numbers), max(numbers) + 1)
        ]


class Atypical(CompareClasses):
    """ComParE 2018 Atypical Affect: four emotions."""

    name = "atypical"
    default_model = "compare-svm"
    targets = ("angry", "happy", "neutral", "sad")
    directory_name = packages.ATYPICAL
    layouts = ()
    track_names = ()
    layout_description = f"ComParE 2018 Atypical Affect: wav/, lab/{packages.ATYPICAL}.tsv (sure)"
    submission_description = "ARFF with scores, and file_name,prediction (likely)"

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match no table: this task is detected by its classes and its naming scheme."""
        return False

    def is_matched_by_position(self, table_path: Path) -> bool:
        return True

    def get_required_spelling(self, name: str) -> str:
        return f"{normalize_name(name)}.wav"


class _CompareValueTask(_CompareTask):
    """ComParE's regression tasks, which are scored by Spearman's correlation."""

    kind = ClipValues
    metrics = ("spearman", "pcc", "rmse")
    track_names = ("compare-classes",)

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the package, with the submission format `csv` whatever its year."""
        manifest = manifest.copy_with(submission=manifest.submission and "csv")
        return super().read_corpus(manifest, prediction_type)

    def matches_table(self, header: TableHeader, counterpart: Predictions | None) -> bool:
        """Match a table whose name, or whose package's name, contains this task's name."""
        return packages.contains_task_name(
            packages.infer_package_name(header.path), self.directory_name
        )


class Sleepiness(_CompareValueTask):
    """ComParE 2019 Continuous Sleepiness: one integer from 1 to 9 for each clip."""

    name = "compare-sleepiness"
    targets = ("sleepiness",)
    directory_name = packages.SLEEPINESS
    layout_description = (
        "ComParE 2019 Continuous Sleepiness: wav/, lab/labels.csv with 1 to 9 (sure)"
    )
    submission_description = "file_name,prediction, rounded and clipped to 1..9 (likely)"

    def select_target_columns(self, manifest: Manifest, table: Table) -> Manifest:
        """Select the label column. Other `values` are outside the challenge and its scale."""
        label_index = packages.find_label_column(table)
        if label_index is None:
            return manifest
        if has_column_name(table.header, manifest.values):
            is_label = [table.find_column(name) for name in manifest.values] == [label_index]
            return manifest if is_label else _switch_to_general_task(manifest)
        columns = {"label": table.header[label_index]} | manifest.columns
        return manifest.copy_with(values=manifest.values or self.targets, columns=columns)

    def postprocess[P: Predictions](self, predictions: P) -> P:
        """Round to the integers from 1 to 9."""
        return predictions.with_values(predictions.values.round().clip(1, 9))

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write one CSV file of names and integer ratings."""
        ratings = self.postprocess(predictions).values[:, 0].astype(int).tolist()
        rows = [("file_name", "prediction"), *zip(predictions.names, ratings, strict=True)]
        write_text(directory / f"{self.get_submission_stem(submission_info)}.csv", format_csv(rows))

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Check the header, the names and that each prediction is an integer from 1 to 9."""
        table = class_tables.read_single_csv(path, class_tables.CSV_HEADER_2018)
        for row_index, cell in enumerate(table.get_cells(1)):
            if cell not in packages.SLEEPINESS_SCALE:
                raise table.make_error(
                    row_index, f"the prediction must be an integer from 1 to 9, not {cell!r}."
                )
        names = table.get_cells(0)
        class_tables.check_names(
            table.path, names, list(dict.fromkeys(expected.durations or names))
        )
        return f"{len(names):,} clips with sleepiness in {table.path.name}"


class EmotionShare(_CompareValueTask):
    """ComParE 2023 Emotion Share: for each of nine emotions, the share of raters who chose it."""

    name = "compare-emotion-share"
    directory_name = packages.EMOTION_SHARE
    layout_description = (
        "ComParE 2023 Emotion Share: wav/, lab/train.csv and so on with nine shares (sure)"
    )
    submission_description = (
        "filename and the shares, clipped to 0..1 (assumed: the organisers' is not known)"
    )

    def select_target_columns(self, manifest: Manifest, table: Table) -> Manifest:
        """Select the numeric columns. Values outside 0..1 are not shares, and are not clipped."""
        manifest = manifest.copy_with(values=manifest.values or packages.list_value_columns(table))
        if packages.has_only_shares(table, manifest.values):
            return manifest
        return _switch_to_general_task(manifest)

    def postprocess[P: Predictions](self, predictions: P) -> P:
        """Clip each share to 0..1."""
        return predictions.with_values(predictions.values.clip(0, 1))

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write one CSV file of names and clipped shares, all of which must be predicted."""
        shares = submission_info.manifest.values
        if missing_shares := [name for name in shares if name not in predictions.targets]:
            raise InputError(
                f"No run predicts {format_list(missing_shares, _MAX_LISTED_SHARES)}, and the "
                "submission needs every share."
            )
        header, rows = self.postprocess(predictions).to_table()
        text = format_csv([["filename", *header[1:]], *rows])
        write_text(directory / f"{self.get_submission_stem(submission_info)}.csv", text)

    def read_submission(self, path: Path, expected: SubmissionRequirements) -> Predictions:
        """Read the shares, and reject a missing column or a value outside 0..1."""
        predictions = super().read_submission(path, expected)
        if missing_shares := [name for name in expected.targets if name not in predictions.targets]:
            raise InputError(
                f"{path}: has no column for {format_list(missing_shares, _MAX_LISTED_SHARES)}."
            )
        is_out_of_range = (predictions.values != predictions.values.clip(0, 1)).any(axis=1)
        if is_out_of_range.any():
            name = predictions.names[int(is_out_of_range.argmax())]
            raise InputError(f"{path}: the shares of {name} must be from 0 to 1.")
        return predictions


def _switch_to_general_task(manifest: Manifest) -> Manifest:
    """Return `manifest` for the general task `values`, which neither rounds nor clips."""
    return manifest.copy_with(task=ClipValues.type_name, submission=None)


def _apply_arff_class_order(corpus: Corpus) -> Corpus:
    """Return `corpus` with its classes ordered as in the package's ARFF file, if that has them."""
    arff_path = _find_feature_file(corpus.manifest, "train")
    if arff_path is None:
        return corpus
    class_by_key = {name.casefold(): name for name in corpus.labels.targets}
    arff_keys = [
        name.casefold() for name in read_attributes(arff_path)[-1].nominal_values if name != "?"
    ]
    if sorted(arff_keys) != sorted(class_by_key):
        return corpus
    classes = [class_by_key[key] for key in arff_keys]
    return replace(corpus, labels=corpus.labels.with_targets(classes))


def _find_feature_file(manifest: Manifest, partition: str) -> Path | None:
    """Return the package's smallest ARFF feature file for `partition`, or None if it has none."""
    paths = manifest.root.glob(f"arff/[!.]*.{partition}.arff")
    return min(paths, key=lambda path: path.stat().st_size, default=None)
