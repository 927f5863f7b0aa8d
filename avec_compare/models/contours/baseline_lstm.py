"""The AVEC 2018 organisers' baseline: two small LSTMs over bags, all dimensions at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self, cast

from avec_compare.corpus.corpus import Corpus
from avec_compare.io.tables import find_tables_by_stem
from avec_compare.models.contours import lstm
from avec_compare.models.contours.model import ContourModel
from avec_compare.models.contours.network import ContourNetworkSettings, NetworkEstimator
from avec_compare.models.networks import Architecture
from avec_compare.models.settings import Features, Settings
from avec_compare.support.messages import format_list, log

AUDIO_BAG_DIRECTORIES = (
    "audio_features_xbow",
    "audio_features_egemaps_xbow",
    "audio_features_xbow_6s",
)
"""Those of the packages of 2018, 2019 and 2017."""
VISUAL_BAG_DIRECTORIES = ("visual_features_xbow",)


class BaselineSettings(ContourNetworkSettings):
    """The settings of `baseline-lstm`."""

    PAPER_DEFAULTS = {
        **ContourNetworkSettings.PAPER_DEFAULTS,
        "epochs": 50,
        "optimiser": "rmsprop",
        "loss": "sequence",
        "turn_mark": False,
        "normalise": "none",
        "delay": 2.0,
    }

    features: Features = ()

    @property
    def feature_set_names(self) -> tuple[str, ...]:
        return self.features or ("boaw:mfcc" if self.recipe == "paper" else "boaw",)


class BaselineLstm(ContourModel):
    """The model `baseline-lstm`."""

    settings_type = BaselineSettings
    checkpoint_key = "BaselineLstm"

    @staticmethod
    def create_estimator(settings: Settings) -> NetworkEstimator:
        recurrent_dropout = 0.1 if settings.recipe == "paper" else 0
        arguments = (64, 32), False, 0.1, recurrent_dropout
        return NetworkEstimator(
            settings=cast(BaselineSettings, settings),
            architecture=Architecture(lstm.CACHE_KEY, lstm.build_network, arguments),
            is_multi_target=True,
            looks_ahead=False,
        )

    def resolve_defaults(self, corpus: Corpus) -> Self:
        """Without `--features`, select the package's audio and visual bags, or compute bags."""
        model = super().resolve_defaults(corpus)
        settings = self.settings
        if settings.features:
            return model
        audio_bags = _find_package_bags(corpus.manifest.root, AUDIO_BAG_DIRECTORIES)
        visual_bags = _find_package_bags(corpus.manifest.root, VISUAL_BAG_DIRECTORIES)
        if settings.words or settings.window or not audio_bags:
            audio_bags = settings.feature_set_names
        features = audio_bags + visual_bags
        remark = "" if visual_bags else " The package has no visual bags."
        log.warning("The baseline's inputs are %s.%s", format_list(features), remark)
        return model.with_settings(features=features)


def _find_package_bags(root: Path, directory_names: Sequence[str]) -> tuple[str, ...]:
    """Return the feature set of the first of `directory_names` in `root` with tables, or none."""
    for name in directory_names:
        if find_tables_by_stem(root / name):
            return (f"package:{name}",)
    return ()
