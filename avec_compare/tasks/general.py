"""The general tasks, for a corpus that is not a challenge: one for each prediction type."""

from pathlib import Path
from typing import Any

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.directory_roles import assign_directory_roles
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.metadata_tables import has_nested_metadata, join_metadata_tables
from avec_compare.corpus.reading import build_corpus_from_table
from avec_compare.kinds import ClassScores, ClipValues, Contours, Predictions, PredictionType
from avec_compare.support.messages import format_list
from avec_compare.tasks.base import SubmissionInfo, SubmissionRequirements, Task, narrow_predictions
from avec_compare.tasks.formats import class_tables, contour_tables


class _ClipTask(Task):
    """A corpus of clips in a layout that the user chose."""

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the corpus, with the partitions and speakers that only its directories state."""
        if has_nested_metadata(manifest):
            corpus = build_corpus_from_table(
                manifest, prediction_type, join_metadata_tables(manifest)
            )
        else:
            corpus = super().read_corpus(manifest, prediction_type)
        return assign_directory_roles(corpus)


class ClassTask(_ClipTask):
    """A class for each clip, submitted in any of the formats that ComParE has used."""

    name = "classes"
    kind = ClassScores
    formats: tuple[str, ...] = ("csv", "2018", "arff", "2019", "2021")
    is_general = True
    layout_description = "a table of files and labels, or a directory for each class"
    submission_description = "file_name,prediction"

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write an ARFF file for the format `arff`, a CSV file for the others, or both for 2018."""
        scores = narrow_predictions(predictions, ClassScores)
        stem = self.get_submission_stem(submission_info)
        if submission_info.format in ("2018", "arff"):
            relation = f"{submission_info.manifest.name}_Predictions_{submission_info.team}"
            class_tables.write_arff(scores, directory / f"{stem}.arff", relation)
        if submission_info.format == "2021":
            class_tables.write_csv(scores, directory / f"{stem}.csv", class_tables.CSV_HEADER_2021)
        elif submission_info.format != "arff":
            class_tables.write_csv(scores, directory / f"{stem}.csv", class_tables.CSV_HEADER_2018)

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Check each file's format, its clips' names and, where it matters, their order."""
        scores_by_path = class_tables.read_validated_tables(path, expected.targets)
        for table_path, scores in scores_by_path.items():
            expected_names = list(expected.durations or self.infer_test_names(scores.names))
            class_tables.check_names(
                table_path, scores.names, expected_names, self.get_required_spelling
            )
            if self.is_matched_by_position(table_path):
                class_tables.check_row_order(table_path, scores.names, expected_names)
        # All files contain the same predictions, so the last one describes the submission.
        class_counts = format_list(
            f"{count} {name}"
            for count, name in zip(scores.class_counts, scores.targets, strict=True)
        )
        file_names = format_list(table_path.name for table_path in scores_by_path)
        return f"{len(scores.names):,} clips ({class_counts}) in {file_names}"

    def is_matched_by_position(self, table_path: Path) -> bool:
        """Return whether a scoring script may match this file's rows by position, not by name."""
        return True

    def get_required_spelling(self, name: str) -> str | None:
        """Return how a submission must spell the clip `name`, or None if any spelling is valid."""
        return None


class ValueTask(_ClipTask):
    """Values for each clip, submitted as the table that `predict` writes."""

    name = "values"
    kind = ClipValues
    is_general = True
    layout_description = "a table of files and numbers, with --values"

    def infer_gold_options(self, predictions: Predictions) -> dict[str, Any]:
        """Select the gold columns that have the names of the predicted dimensions."""
        return {"values": predictions.targets}


class ContourTask(Task):
    """Contours over recordings, submitted in any of the formats that AVEC has used."""

    name = "contours"
    kind = Contours
    formats: tuple[str, ...] = ("2019", "2018", "2017")
    is_general = True
    layout_description = "a table of times and values for each recording, with a manifest"
    submission_description = "NAME.csv with name;timestamp;DIMENSION..."
    submission_grid: contour_tables.SubmissionGrid | None = None
    """The timestamps and dimensions that the organisers require, if any."""

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write a directory for each dimension (2018), or a column for each (2017 and 2019)."""
        contours = narrow_predictions(predictions, Contours)
        dimensions = submission_info.manifest.dimensions
        if submission_info.format == "2018":
            contour_tables.write_dimension_directories(contours, directory, dimensions)
        else:
            contour_tables.write_dimension_columns(
                contours, directory, dimensions, with_header=submission_info.format == "2019"
            )

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        return contour_tables.validate_tables(
            path, expected, self.infer_test_names, self.submission_grid
        )
