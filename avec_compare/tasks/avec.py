"""AVEC's cross-cultural emotion sub-challenge (CES) of 2018, and its 2017 and 2019 editions."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from avec_compare.corpus.corpus import Partition
from avec_compare.corpus.label_files import find_contour_files
from avec_compare.kinds import Predictions
from avec_compare.support.messages import log
from avec_compare.tasks.base import InstanceLocation, SubmissionInfo, SubmissionRequirements
from avec_compare.tasks.formats.contour_tables import SubmissionGrid
from avec_compare.tasks.general import ContourTask

_NAME_PATTERN = re.compile(r"(?i:(train|devel|test)_([a-z]{2})_\d+)|(Train|Devel|Test)_\d\d+")
_MAX_RECORDING_NUMBER = 9999


class Ces(ContourTask):
    """Arousal, valence and liking every 100 ms, scored separately for each culture."""

    name = "ces"
    metrics = ("ccc-avec", "pcc-avec", "rmse")
    max_trials = 5
    directory_name = "AVEC2018_CES"
    layout_description = "AVEC 2017 to 2019: audio/, labels/Train_DE_01.csv (sure; 2017 likely)"
    submission_description = (
        "DIMENSION/NAME.csv in 2018 (sure); NAME.csv with a header in 2019 (sure), "
        "and without in 2017 (likely)"
    )
    metric_confidence = "sure"
    targets = ("arousal", "valence", "liking")
    submission_grid = SubmissionGrid(step=0.1, default_row_count=1768, dimensions=targets)

    def parse_instance_name(self, name: str) -> InstanceLocation | None:
        """Parse the partition and culture of `Test_HU_01`, or the partition of 2017's `Test_01`."""
        match = _NAME_PATTERN.fullmatch(name)
        if not match:
            return None
        partition = (match[1] or match[3]).lower()
        culture = (match[2] or "").upper()
        subset = f"{partition.title()}_{culture}" if culture else partition.title()
        return InstanceLocation(cast(Partition, partition), subset, domain=culture)

    def reports_pooled_score(self, partition: str) -> bool:
        return partition == "devel"

    def get_submission_stem(self, submission_info: SubmissionInfo) -> str:
        return f"CES_{submission_info.team_slug}_{submission_info.trial}"

    def write_submission(
        self, predictions: Predictions, directory: Path, submission_info: SubmissionInfo
    ) -> None:
        """Write the contours, and warn if a 2019 package is submitted in another year's format."""
        if submission_info.manifest.submission == "2019" and submission_info.format != "2019":
            log.warning("The 2019 scorer cannot read --format %s.", submission_info.format)
        super().write_submission(predictions, directory, submission_info)

    def validate_submission(self, path: Path, expected: SubmissionRequirements) -> str:
        """Validate the contours. Without an expected format, Chinese recordings imply 2019."""
        locations = (
            self.parse_instance_name(name)
            for paths in find_contour_files(path).values()
            for name in paths
        )
        has_chinese = any(location and location.domain == "CN" for location in locations)
        if has_chinese and not expected.format:
            expected = expected._replace(format="2019")
        return super().validate_submission(path, expected)

    def infer_test_names(self, names: Sequence[str]) -> list[str]:
        """Return each culture's test names, numbered from 1 to its highest number in `names`."""
        max_number_by_subset: dict[str, int] = {}
        for name in names:
            location = self.parse_instance_name(name)
            if location and location.partition == "test":
                number = min(int(name.rpartition("_")[2]), _MAX_RECORDING_NUMBER)
                previous_max = max_number_by_subset.get(location.subset, 0)
                max_number_by_subset[location.subset] = max(previous_max, number)
        return [
            f"{subset}_{number:02d}"
            for subset, max_number in max_number_by_subset.items()
            for number in range(1, max_number + 1)
        ]
