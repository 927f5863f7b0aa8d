from avec_compare.corpus.manifest import Manifest
from avec_compare.kinds import ClipValues
from avec_compare.tasks.base import Task


class Liveliness(Task):
    """A made-up challenge: one rating for each clip, and two trials."""

    name = "liveliness"
    kind = ClipValues
    metrics = ("mae", "spearman")
    max_trials = 2
    layouts = (
        Manifest(
            task=name,
            name="Liveliness",
            recognise=("liveliness.csv",),
            table=("liveliness.csv",),
            values=("arousal",),
        ),
    )
