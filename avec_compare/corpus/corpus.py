"""A corpus: its instances, their metadata and their labels."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, cast

from pydantic import JsonValue

from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.ratings import Ratings
from avec_compare.evaluation.metrics import Metric
from avec_compare.kinds import ClassScores, Predictions, PredictionType
from avec_compare.support.messages import format_list

type Partition = Literal["train", "devel", "test"]
PARTITIONS: tuple[Partition, ...] = ("train", "devel", "test")


@dataclass(frozen=True, slots=True)
class Item:
    """One instance of a corpus: a clip or a recording."""

    name: str
    """Its key in labels and predictions: its path in the corpus, and any span."""
    audio: Path | None = None
    """Its audio file; None in a corpus without audio."""
    partition: Partition | None = None
    """None until the corpus is split, unless the corpus states it."""
    speaker: str | None = None
    """None if it is not known."""
    start: float = 0
    """Its start within the file, in seconds."""
    end: float | None = None
    """Its end within the file, in seconds; None for the end of the file."""
    turns: tuple[tuple[float, float], ...] | None = None
    """The start and end in seconds of each of the subject's turns; None if unknown."""
    perturbation: str = ""
    """How this augmented copy differs from the audio, such as `speed=0.9`."""
    subset: str = ""
    """The part of its partition that is scored by itself, such as `Test_HU` or a test corpus."""
    domain: str = ""
    """Its culture or corpus, such as `HU`, where there are several."""
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The metadata columns of its row in the corpus's table, such as sex or language."""
    source: str = ""
    """The name of its corpus where several are pooled. Its name starts with this and a slash."""
    audio_hash: str = ""
    """A hash of its samples. Empty for silence. `prepare_corpus` sets this and the fields below."""
    copy_group: str = ""
    """The hash that it shares with exact and near copies of its audio."""
    estimated_speaker: str = ""
    """Its cluster of similar voices, if it had to be split and has no speaker."""
    group: str = ""
    """The ID of its group. No partition or fold splits a group."""
    fold: str = ""
    """The fold of the cross-validation that holds it out."""

    @property
    def local_name(self) -> str:
        """The name without the prefix that pooling adds."""
        return self.name.removeprefix(f"{self.source}/") if self.source else self.name

    @property
    def span(self) -> tuple[Path, float, float | None]:
        """The audio file, and the start and end in seconds."""
        assert self.audio is not None, f"{self.name} has no audio"
        return self.audio, self.start, self.end


@dataclass(frozen=True, eq=False)
class Corpus:
    """A manifest, its instances and their labels. An item may have no label."""

    manifest: Manifest
    """The layout and the reading options."""
    items: tuple[Item, ...]
    """The clips or recordings."""
    labels: Predictions
    """The gold labels of the items that have one."""
    soft_labels: ClassScores | None = None
    """Soft labels: each class's fraction of a clip's votes, if several raters voted."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The source of each role, such as `label`: a column name or a part of the path."""
    ratings: tuple[Ratings, ...] = ()
    """The individual ratings of each source corpus that has them. Models never see them."""
    sources: tuple[Manifest, ...] = ()
    """The manifests of the pooled corpora; empty for a single corpus."""
    excluded_names: frozenset[str] = frozenset()
    """The names in the table that are not items: without a label, or of an excluded class."""
    unused_map_keys: frozenset[str] = frozenset()
    """The keys of the manifest's `map` that match no label."""
    unscored_names: frozenset[str] = frozenset()
    """The clips that are trained on but never scored, such as those whose votes are tied."""
    schemas: tuple[Mapping[str, JsonValue], ...] = ()
    """The `TableSchema` of each label table that was read, as JSON, for the run's record."""

    def __repr__(self) -> str:
        root = self.manifest.root
        targets = format_list(self.labels.targets)
        return f"<Corpus in {root}, {len(self.items):,} {self.kind.instance_type}s: {targets}>"

    @property
    def kind(self) -> PredictionType:
        """The class of its labels: `ClassScores`, `ClipValues` or `Contours`."""
        return type(self.labels)

    @property
    def metric(self) -> Metric:
        """The metric that selects hyperparameters: the manifest's, or else the default."""
        return self.kind.get_metric(self.manifest.metric or self.kind.default_metric_names[0])

    @property
    def names(self) -> tuple[str, ...]:
        """The items' names, in order."""
        return tuple(item.name for item in self.items)

    @property
    def speakers(self) -> dict[str, str]:
        """The speaker by instance name; empty unless every item has one."""
        speaker_by_name = {item.name: item.speaker for item in self.items if item.speaker}
        return speaker_by_name if all(item.speaker for item in self.items) else {}

    @property
    def has_speaker_groups(self) -> bool:
        """Whether every item has a known or an estimated speaker."""
        return all(item.speaker or item.estimated_speaker for item in self.items)

    @property
    def subsets(self) -> dict[str, str]:
        """The subset by instance name, for the items that have one."""
        return {item.name: item.subset for item in self.items if item.subset}

    def get_ordered_labels[P: Predictions](self, prediction_type: type[P]) -> P:
        """Return the labels in the order of `items`, typed as `prediction_type`."""
        return cast(P, self.labels.select(self.names))

    def score_predictions(self, predictions: Predictions) -> float:
        """Score `predictions` against the labels by `metric`, averaged over subsets and targets."""
        return predictions.score(self.labels, self.metric, self.subsets)

    def take(self, items: Iterable[Item]) -> Corpus:
        """Return a corpus of only `items` and their labels."""
        items = tuple(items)
        labeled_names = set(self.labels.names)
        names = dict.fromkeys(item.name for item in items if item.name in labeled_names)
        return replace(self.keep_labels(names), items=items)

    def part(self, *partitions: Partition) -> Corpus:
        """Return a corpus of only the items in `partitions` and their labels."""
        return self.take(item for item in self.items if item.partition in partitions)

    def concat_instances(self, other: Corpus) -> Corpus:
        """Concatenate the items and labels of two parts of one corpus, such as train and devel."""
        shares = (
            self.soft_labels
            and other.soft_labels
            and self.soft_labels.concat_instances(other.soft_labels)
        )
        labels = self.labels.concat_instances(other.labels)
        return replace(self, items=self.items + other.items, labels=labels, soft_labels=shares)

    def keep_labels(self, names: Iterable[str]) -> Corpus:
        """Return the corpus with all its items, but with labels only for `names`."""
        labels = self.labels.select(names)
        return replace(
            self,
            labels=labels,
            soft_labels=self.soft_labels and self.soft_labels.select(labels.names),
        )

    def drop_unscored(self) -> Corpus:
        """Return the corpus without the items in `tied_names`: what can be scored."""
        if not self.unscored_names:
            return self
        return self.take(item for item in self.items if item.name not in self.unscored_names)

    def reweight_raters(self, training_names: Collection[str] | None = None) -> Corpus:
        """Return the corpus with EWE labels whose rater weights come from `training_names` alone.

        By default, those are the items outside the test partition. Other labels stay as they are.
        """
        if training_names is None:
            training_names = [item.name for item in self.items if item.partition != "test"]
        labels = self.labels
        for ratings in self.ratings:
            if ratings.is_weighted:
                reweighted = ratings.combine_raters(training_names)
                rated_names = set(reweighted.names)
                unrated = labels.select(name for name in labels.names if name not in rated_names)
                labels = unrated.concat_instances(reweighted).select(labels.names)
        return replace(self, labels=labels)

    def drop_labels(self) -> Corpus:
        """Return the corpus with all its items, but without labels."""
        return self.keep_labels(())
