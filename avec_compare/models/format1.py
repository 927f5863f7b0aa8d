"""Upgrading the settings and arrays of a run of format 1. Later formats pass unchanged."""

import numpy as np

from avec_compare.io.arrays import Arrays
from avec_compare.models.settings import Settings


def upgrade_settings(settings: Settings) -> Settings:
    """Return `settings` with the behavior of format 1 for each field that the run did not store."""
    legacy_values: dict[str, object] = {"mute_partner": False}
    if "encoder" in settings.feature_types:
        legacy_values["precision"] = "float32"
    unset_fields = type(settings).model_fields.keys() - settings.model_fields_set
    return settings.copy_with(
        **{name: value for name, value in legacy_values.items() if name in unset_fields}
    )


def upgrade_arrays(arrays: Arrays) -> Arrays:
    """Return `arrays` under the current keys. A contour keeps `onset`, its initial values."""
    upgraded = dict(arrays)
    if "sharpness" in upgraded:
        upgraded["inverse_temperature"] = upgraded.pop("sharpness")
        upgraded["log_priors"] = np.zeros(len(arrays["classes"]))
    for key, array in arrays.items():
        if key.endswith("/onset"):
            upgraded[key.removesuffix("onset") + "lag"] = np.array(len(array))
            upgraded["label_start"] = np.array(0.0)
    return upgraded
