"""The three prediction types: classes for clips, values for clips, and contours."""

from avec_compare.kinds.base import Predictions
from avec_compare.kinds.classes import ClassScores
from avec_compare.kinds.contours import Contour, Contours
from avec_compare.kinds.values import ClipValues

__all__ = [
    "PREDICTION_TYPES",
    "ClassScores",
    "ClipValues",
    "Contour",
    "Contours",
    "PredictionType",
    "Predictions",
]

type PredictionType = type[Predictions]

PREDICTION_TYPES: dict[str, PredictionType] = {
    "classes": ClassScores,
    "values": ClipValues,
    "contours": Contours,
}
