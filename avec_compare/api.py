"""The Python API. Each name is also an attribute of `avec_compare`."""

from avec_compare.corpus.checking import check
from avec_compare.corpus.corpus import Corpus
from avec_compare.kinds import ClassScores, ClipValues, Contours
from avec_compare.reports.page import report
from avec_compare.runs.run import Run, load_run
from avec_compare.support.messages import InputError
from avec_compare.tasks import known_tasks
from avec_compare.tasks.loading import load_corpus
from avec_compare.workflows.caching import cache
from avec_compare.workflows.comparing import Comparison, compare
from avec_compare.workflows.exporting import feature_table
from avec_compare.workflows.fusing import fuse
from avec_compare.workflows.importing import import_run
from avec_compare.workflows.predicting import predict, predict_live
from avec_compare.workflows.ranking import Ranking, rank
from avec_compare.workflows.scoring import Score, score
from avec_compare.workflows.submitting import Submission, submit
from avec_compare.workflows.sweeps import Sweep, sweep
from avec_compare.workflows.timelines import Timeline, predict_timeline
from avec_compare.workflows.training import Bench, train
from avec_compare.workflows.validating import validate

__all__ = [
    "Bench",
    "ClassScores",
    "ClipValues",
    "Comparison",
    "Contours",
    "Corpus",
    "InputError",
    "Ranking",
    "Run",
    "Score",
    "Submission",
    "Sweep",
    "Timeline",
    "cache",
    "check",
    "compare",
    "feature_table",
    "fuse",
    "import_run",
    "known_tasks",
    "load_corpus",
    "load_run",
    "predict",
    "predict_live",
    "predict_timeline",
    "rank",
    "report",
    "score",
    "submit",
    "sweep",
    "train",
    "validate",
]
