"""The task registry, and the lookups that choose a task for a corpus or for label files."""

from typing import NamedTuple

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.manifest import Manifest
from avec_compare.kinds import Predictions, PredictionType
from avec_compare.support.messages import InputError, format_list
from avec_compare.tasks.avec import Ces
from avec_compare.tasks.base import Task
from avec_compare.tasks.compare import Atypical, CompareClasses, EmotionShare, Sleepiness
from avec_compare.tasks.general import ClassTask, ContourTask, ValueTask
from avec_compare.tasks.iemocap import Iemocap
from avec_compare.tasks.msp import MspAttributes, MspClasses
from avec_compare.tasks.muse import Muse

TASKS: dict[str, Task] = {
    task.name: task
    for task in (
        ClassTask(),
        ValueTask(),
        ContourTask(),
        Ces(),
        Atypical(),
        CompareClasses(),
        Sleepiness(),
        EmotionShare(),
        MspClasses(),
        MspAttributes(),
        Muse(),
        Iemocap(),
    )
}
"""Every task by name. Each general task is named after its prediction type, such as `classes`."""


class TaskDescription(NamedTuple):
    """A task's description. Each fact is followed by its confidence: sure, likely or assumed."""

    name: str
    """Its name on the command line."""
    kind: str
    """The prediction type: `classes`, `values` or `contours`."""
    layout: str
    """The files that a package contains."""
    metric: str
    """The name of the official metric."""
    submission: str
    """The files that a submission contains."""
    formats: tuple[str, ...]
    """The values that `format` accepts in `submit`."""


def known_tasks() -> list[TaskDescription]:
    """Return each task's layout, metric and submission format, with the confidence in each."""
    descriptions = []
    for task in TASKS.values():
        metric = task.list_metrics("")[0].name
        if task.metric_confidence:
            metric += f" ({task.metric_confidence})"
        descriptions.append(
            TaskDescription(
                name=task.name,
                kind=task.kind.type_name,
                layout=task.layout_description,
                metric=metric,
                submission=task.submission_description,
                formats=task.formats,
            )
        )
    return descriptions


def find_task(name: str) -> Task:
    """Return the task called `name`, or raise an `InputError` that lists the valid names."""
    if name not in TASKS:
        raise InputError(f"There is no task {name!r}. Choose from {format_list(TASKS, 20)}.")
    return TASKS[name]


def get_corpus_task(manifest: Manifest, prediction_type: PredictionType) -> Task:
    """Return the task whose metric, subsets and submission format apply to a corpus.

    This is the manifest's task if it predicts `prediction_type`, and otherwise the general task
    for that type. A task that is also general needs a manifest that sets `submission`.
    """
    task = find_task(manifest.task or prediction_type.type_name)
    if task.kind is prediction_type and (manifest.submission or not task.is_general):
        return task
    return TASKS[prediction_type.type_name]


def infer_task_from_labels(labels: Predictions, *corpora: Corpus | None) -> Task:
    """Return the task for gold labels or predictions that were read without a package.

    In order of priority: a task of the same prediction type that one of `corpora` was read with,
    a task that matches the instance names and targets of `labels`, and the general task.
    """
    for corpus in corpora:
        if corpus and corpus.manifest.task:
            task = TASKS[corpus.manifest.task]
            if task.kind.type_name == labels.type_name:
                return task
    matching_tasks = (task for task in TASKS.values() if task.matches_labels(labels))
    return next(matching_tasks, TASKS[labels.type_name])


def get_task_default_model(corpus: Corpus) -> str | None:
    """Return the name of the default model of the corpus's task, or None if it sets none."""
    task = find_task(corpus.manifest.task or corpus.kind.type_name)
    return task.default_model if task.kind is corpus.kind else None


def get_run_name_prefix(manifest: Manifest, prediction_type: PredictionType) -> str:
    """Return the prefix of a corpus's run names: its challenge's task name, or else its name."""
    return manifest.name if manifest.task in ("", prediction_type.type_name) else manifest.task
