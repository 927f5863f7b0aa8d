"""The registry of feature sets. A new one is a file and a line in `FEATURE_SETS`."""

from avec_compare.features.bags import ClipBags, WindowBags
from avec_compare.features.base import FeatureSet
from avec_compare.features.encoders.sets import ClipEmbedding, FrameEmbedding
from avec_compare.features.smile.sets import (
    DescriptorStatistics,
    ExplicitFunctionals,
    Functionals,
    SlidingFunctionals,
)
from avec_compare.features.tables.packages import ClipPackage, RecordingPackage
from avec_compare.features.tables.sets import ClipTable, RecordingTable

FEATURE_SETS: list[type[FeatureSet]] = [
    ClipPackage,
    RecordingPackage,
    ClipEmbedding,
    FrameEmbedding,
    ClipTable,
    RecordingTable,
    Functionals,
    DescriptorStatistics,
    ExplicitFunctionals,
    SlidingFunctionals,
    ClipBags,
    WindowBags,
]
"""A value of `--features` selects the first class whose `parse_source` accepts it."""


def get_setting_readers() -> dict[str, set[str]]:
    """Return, for each setting that a feature set declares, the names of the sets that read it."""
    readers_by_setting: dict[str, set[str]] = {}
    for feature_set_class in FEATURE_SETS:
        for setting in feature_set_class.settings:
            readers_by_setting.setdefault(setting, set()).add(feature_set_class.name)
    return readers_by_setting
