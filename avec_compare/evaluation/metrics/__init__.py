"""The metrics by name. A new one is a file and a line in `METRICS`."""

import math

from avec_compare.evaluation.metrics.base import ClassMetric, Metric, ValueMetric
from avec_compare.evaluation.metrics.classes import Accuracy, MacroF1, Uar
from avec_compare.evaluation.metrics.values import Ccc, Pcc, Rmse, Spearman

__all__ = ["METRICS", "ClassMetric", "Metric", "ValueMetric"]

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        Uar("uar", "UAR"),
        Accuracy("accuracy", "Accuracy", prior_exponent=1),
        MacroF1("macro-f1", "Macro-F1", prior_exponent=0.5),
        Ccc("ccc", "CCC"),
        Ccc("ccc-avec", "CCC", ddof=(0, 1)),
        Ccc("ccc-muse", "CCC", ddof=(1, 1)),
        Pcc("pcc", "PCC"),
        Pcc("pcc-avec", "PCC", ddof=(0, 1)),
        Rmse("rmse", "RMSE", (0, math.inf), lower_is_better=True, match_variance=False),
        Spearman("spearman", "Spearman"),
    )
}
