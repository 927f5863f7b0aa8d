"""Training a model on a corpus, and saving the result as a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from avec_compare import __version__
from avec_compare.corpus import splits
from avec_compare.corpus.corpus import Corpus, Partition
from avec_compare.corpus.identity import CorpusIdentity
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.metadata import get_storable_columns
from avec_compare.corpus.protocol import CAVEATS, EvaluationProtocol, prepare_corpus
from avec_compare.corpus.speaker_tables import add_speakers
from avec_compare.features.cache import CACHE_VERSION, FeatureCache
from avec_compare.io.files import hash_values
from avec_compare.kinds import Predictions
from avec_compare.models import Model, Predictor, create_model, get_default_model_name
from avec_compare.runs.directories import DEFAULT_RUNS_DIRECTORY, RunDestination, make_file_name
from avec_compare.runs.matching import find_superseding_run
from avec_compare.runs.record import DataRecord, RunRecord, SystemRecord
from avec_compare.runs.run import InnerDevel, Run, compute_weights_prefix
from avec_compare.support.messages import log
from avec_compare.support.parallel import run_parallel
from avec_compare.tasks import get_corpus_task, get_run_name_prefix, get_task_default_model
from avec_compare.tasks.loading import Paths, load_corpus
from avec_compare.workflows.fusing import combine_runs


class NamedModel(NamedTuple):
    """An untrained model, and its name in `MODELS`."""

    name: str
    model: Model


class RunName(NamedTuple):
    """The names of a run, which list its non-default settings."""

    directory_name: str
    """Such as `ces-valence-cnn-seed=1`."""
    label: str
    """Such as `cnn (seed 1)`."""


class _TrainingOutcome(NamedTuple):
    """The predictor for test, and the predictions of devel and any test partition."""

    predictor: Predictor
    predictions: dict[Partition, Predictions]


class _FoldOutcome(NamedTuple):
    """The predictions of one cross-validation fold."""

    held_out_predictions: Predictions
    inner_devel: InnerDevel


@dataclass(frozen=True)
class Bench:
    """A corpus that is ready to train on, and the protocol by which models are evaluated on it."""

    corpus: Corpus
    """Every item has its partition, and no test item has a label."""
    protocol: EvaluationProtocol = field(repr=False)
    corpus_identity: CorpusIdentity = field(repr=False)
    cache: FeatureCache = field(default_factory=FeatureCache)
    test_labels: Predictions | None = None
    """Those of the corpora given as `--test`. They go into the run, and never to a model."""

    @classmethod
    def set_up(
        cls,
        corpus: Corpus | Paths,
        *,
        cv: str | int | None = None,
        groups: str | Path | None = None,
        allow_overlap: bool = False,
        jobs: int | None = None,
    ) -> Bench:
        """Validate a corpus, assign its partitions, and remove its test labels.

        Args:
            corpus: From `load_corpus`, or its `data` argument.
            cv: `loso`, a number of folds of speakers, `corpus`, or a column with the folds.
            groups: A table with each instance's speaker.
            allow_overlap: Continue although partitions share speakers or audio.
            jobs: The processes that extract features; by default, one for each core.
        """
        corpus = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
        unpartitioned = add_speakers(corpus, Path(groups)) if groups else corpus
        cv = None if cv is None else str(cv)
        corpus = prepare_corpus(unpartitioned, cv=cv, allow_overlap=allow_overlap, jobs=jobs)
        protocol = EvaluationProtocol.from_corpus(corpus, unpartitioned, cv)
        if (separation := protocol.separation["devel"]) in CAVEATS:
            log.warning('Scores are marked "%s": %s.', separation, CAVEATS[separation])
        training = corpus.part("train", "devel")
        training_sources = {item.source for item in training.items}
        test_corpora = corpus.take(
            item for item in corpus.items if item.source not in training_sources
        )
        test_labels = test_corpora.drop_unscored().labels
        return cls(
            corpus=corpus.keep_labels(training.labels.names),
            protocol=protocol,
            corpus_identity=CorpusIdentity.from_corpus(corpus, protocol),
            cache=FeatureCache(jobs),
            test_labels=test_labels if test_labels.names else None,
        )

    @property
    def cv(self) -> str | None:
        return self.protocol.cv

    @property
    def devel(self) -> Corpus:
        """What a run's devel predictions cover: with cross-validation, all of the folds."""
        partitions = self.protocol.partitions
        return self.corpus.take(
            item for item in self.corpus.items if partitions[item.name] == "devel"
        ).drop_unscored()

    @cached_property
    def _canonical_corpus(self) -> Corpus:
        """The corpus in an order that no file name, order of rows or order of classes changes."""
        corpus = splits.sort_by_content(self.corpus)
        if corpus.kind.has_dimensions:
            return corpus
        classes = sorted(corpus.labels.targets, key=str.casefold)
        soft_labels = corpus.soft_labels and corpus.soft_labels.with_targets(classes)
        return replace(corpus, labels=corpus.labels.with_targets(classes), soft_labels=soft_labels)

    def create_model(self, name: str | None, settings: Mapping[str, object]) -> NamedModel:
        """Return the model `name`, by default the task's, with `settings` validated."""
        name = (
            name
            or get_task_default_model(self.corpus)
            or get_default_model_name(self.corpus.kind.type_name)
        )
        return NamedModel(name, create_model(name, settings, self._canonical_corpus, self.cache))

    def extract_features(self, model: Model) -> None:
        """Extract all features that `model` needs, including those of augmented copies."""
        corpus = self._canonical_corpus
        train = corpus.part("train", "devel") if self.cv else corpus.part("train")
        model.extract_features(corpus, train)

    def train(
        self,
        name: str | None,
        settings: Mapping[str, object],
        out: str | Path | None = None,
        *,
        parent_directory: Path = DEFAULT_RUNS_DIRECTORY,
        force: bool = False,
    ) -> Run:
        """Train the model `name` and save its run, or return an identical run that exists.

        Args:
            name: The model's name; by default, the task's.
            settings: The model's settings, named as on the command line with `_` for `-`.
            out: The run's directory; by default in `parent_directory`, named after the settings.
            parent_directory: The directory of the runs that have no `out`.
            force: Train again, and overwrite the run in `out`.
        """
        name, model = self.create_model(name, settings)
        data = self.create_data_record(
            model.hash_inputs(self.corpus), reads_audio=model.needs_audio
        )
        requested = model.settings.model_dump(mode="json")
        audio_keys = None
        if model.needs_audio:
            audio_keys = self.cache.audio_index.get_audio_keys(self.corpus.items)
        identity = self.compute_run_identity(data, CACHE_VERSION, name, requested, audio_keys)
        run_name, label = self.get_run_name(name, model)
        destination = RunDestination.from_options(
            out, parent_directory / run_name, identity, data, force=force
        )
        if existing := destination.load_existing_run():
            if find_superseding_run(existing):  # the data has reverted to that of this run
                return destination.save(existing.with_record_fields(time=datetime.now(UTC)))
            return existing
        self.extract_features(model)
        first_seed = model.settings.seed
        members = [
            self._train_member(name, model.with_settings(seed=seed, ensemble=1), data, run_name)
            for seed in range(first_seed, first_seed + model.settings.ensemble)
        ]
        self.cache.warnings.log_warnings()
        run = members[0] if len(members) == 1 else combine_runs(members, "mean")
        return destination.save(
            run.with_system_fields(name=run_name, label=label, model=name, settings=requested)
        )

    def compute_run_identity(self, data: DataRecord, *model_description: object) -> str:
        """Return a hash of everything that a run is made from: version, data, labels and model."""
        labels = [
            labels and labels.to_arrays() for labels in (self.corpus.soft_labels, self.test_labels)
        ]
        return hash_values(__version__, data.model_dump(mode="json"), labels, *model_description)

    def create_data_record(
        self, input_hashes: Mapping[str, str], *, reads_audio: bool
    ) -> DataRecord:
        """Return what a run stores about the corpus.

        Args:
            input_hashes: Hashes of what the model reads besides audio, such as feature tables.
            reads_audio: Whether the model reads audio, whose hash is then part of the identity.
        """
        corpus = self.corpus
        identity = self.corpus_identity
        max_duration = None
        if reads_audio:
            audio_index = self.cache.audio_index
            audio_index.get_durations(corpus.items)  # probes all files in parallel
            max_duration = max(audio_index.get_durations(corpus.part("train").items))
            audio_digest = hash_values([audio_index.hash_item(item) for item in corpus.items])
            identity = identity.model_copy(
                update={"digests": identity.digests | {"audio": audio_digest}}
            )
        predicted = corpus if self.cv else corpus.part("devel", "test")
        return DataRecord(
            manifest=_remove_root(corpus.manifest),
            sources={source.name: _remove_root(source) for source in corpus.sources},
            kind=corpus.kind.type_name,
            identity=identity,
            protocol=self.protocol,
            schemas=[dict(schema) for schema in corpus.schemas],
            inputs=dict(input_hashes),
            columns=get_storable_columns(predicted),
            longest=max_duration,
        )

    def get_run_name(self, name: str, model: Model) -> RunName:
        """Return the directory name and the label of a run of `model`, whose name is `name`."""
        corpus = self.corpus
        non_defaults = model.settings.get_non_default_values()
        dimensions = [str(non_defaults.pop("dim", "all"))] if corpus.kind.has_dimensions else []
        options = {
            key.replace("_", "-"): _format_setting(value) for key, value in non_defaults.items()
        }
        if corpus.metric != get_corpus_task(corpus.manifest, corpus.kind).list_metrics("")[0]:
            options["metric"] = corpus.metric.name
        option_list = ", ".join(f"{key} {value}" for key, value in options.items())
        assignments = [
            f"{key}={value}" for key, value in (options | {"cv": self.cv}).items() if value
        ]
        corpus_name = get_run_name_prefix(corpus.manifest, corpus.kind)
        return RunName(
            make_file_name(corpus_name, *dimensions, name, *assignments),
            f"{name} ({option_list})" if option_list else name,
        )

    def assemble_run(
        self, system: SystemRecord, data: DataRecord, predictions: Mapping[Partition, Predictions]
    ) -> Run:
        """Return a scored run without a predictor, in the corpus's order of items and targets."""
        devel = self.devel
        predicted_targets = predictions["devel"].targets
        targets = [name for name in self.corpus.labels.targets if name in predicted_targets]
        ordered: dict[Partition, Predictions] = {
            "devel": predictions["devel"].reindex_like(devel.labels)
        }
        if "test" in predictions:
            test = predictions["test"].select(self.corpus.part("test").names)
            ordered["test"] = test.pad_rows(self.corpus.manifest.min_rows)
        ordered = {partition: part.with_targets(targets) for partition, part in ordered.items()}
        test_labels = self.test_labels if "test" in ordered else None
        record = RunRecord(identity="", system=system, data=data)
        return Run(record, ordered, devel.labels, test_labels).with_scores()

    def _train_member(self, name: str, model: Model, data: DataRecord, run_name: str) -> Run:
        """Return the unsaved run of one seed of `model`, cross-validated if there are folds."""
        folds = dict(splits.iterate_folds(self._canonical_corpus))
        calls = [(model, fold) for fold in folds.values()]
        outcomes = run_parallel(_evaluate_fold, calls, f"Cross-validating in {len(calls)} folds")
        predictor, predictions = _fit_and_predict(model, self._canonical_corpus)
        if held_out := [outcome.held_out_predictions for outcome in outcomes]:
            predictions["devel"] = held_out[0].concat_instances(*held_out[1:])
        inner_devels = {
            fold: outcome.inner_devel for fold, outcome in zip(folds, outcomes, strict=True)
        }
        requested = model.settings.model_dump(mode="json")
        selected = predictor.settings.model_dump(mode="json")
        arrays = predictor.to_arrays()
        record = SystemRecord(
            name=f"{run_name}, seed {model.settings.seed}",
            model=name,
            settings=requested,
            chosen={key: value for key, value in selected.items() if value != requested[key]},
            notes=predictor.get_run_notes(),
            devel=0,
            weights=compute_weights_prefix(arrays),
        )
        return replace(
            self.assemble_run(record, data, predictions),
            read_weights=lambda _: dict(arrays),
            read_inner_devels=lambda: inner_devels,
        )


def train(
    corpus: Corpus | Paths,
    model: str | None = None,
    *,
    out: str | Path | None = None,
    cv: str | int | None = None,
    groups: str | Path | None = None,
    allow_overlap: bool = False,
    metric: str | None = None,
    jobs: int | None = None,
    force: bool = False,
    **settings: object,
) -> Run:
    """Train a model, predict devel and test, and save the run.

    Args:
        corpus: From `load_corpus`, or its `data` argument.
        model: The model's name; by default, the task's.
        out: The run's directory; by default under `./runs/`, named after the settings.
        cv: `loso`, a number of folds of speakers, `corpus`, or a column with the folds.
        groups: A table with each instance's speaker.
        allow_overlap: Train although partitions share speakers or audio.
        metric: The metric by which hyperparameters are selected; by default, the corpus's.
        jobs: The processes that extract features; by default, one for each core.
        force: Train again, and overwrite the run in `out`.
        settings: The model's settings, named as on the command line with `_` for `-`.
    """
    corpus = corpus if isinstance(corpus, Corpus) else load_corpus(corpus)
    if metric:
        manifest = corpus.manifest.copy_with(metric=corpus.kind.get_metric(metric).name)
        corpus = replace(corpus, manifest=manifest)
    bench = Bench.set_up(corpus, cv=cv, groups=groups, allow_overlap=allow_overlap, jobs=jobs)
    return bench.train(model, settings, out, force=force)


def _remove_root(manifest: Manifest) -> Manifest:
    """Return `manifest` without its root directory, which a run must not depend on."""
    return manifest.model_copy(update={"root": Path()})


def _format_setting(value: object) -> str:
    """Return a setting's value for a run's name: a tuple joined by `+`, or else in lower case."""
    return "+".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()


def _fit_and_predict(model: Model, corpus: Corpus) -> _TrainingOutcome:
    """Fit `model` and predict devel; then refit it, and predict test without its labels."""
    corpus = replace(corpus, ratings=())
    train = corpus.part("train")
    devel = corpus.part("devel").drop_unscored()
    predictor = model.fit(train, devel)
    unlabeled_devel = devel.drop_labels()
    predictions: dict[Partition, Predictions] = {
        "devel": predictor.adapt(unlabeled_devel, model.cache).predict(unlabeled_devel, model.cache)
    }
    predictor = model.refit(predictor, train, devel)
    if (test := corpus.part("test").drop_labels()).items:
        predictor = predictor.adapt(test, model.cache)
        predictions["test"] = predictor.predict(test, model.cache)
    return _TrainingOutcome(predictor, predictions)


def _evaluate_fold(model: Model, fold: Corpus) -> _FoldOutcome:
    """Return the predictions for a fold's held-out items, and those for its inner devel set."""
    fold = fold.reweight_raters()
    fold = fold.keep_labels(fold.part("train", "devel").labels.names)
    predictions = _fit_and_predict(model, fold).predictions
    labels = fold.part("devel").drop_unscored().labels
    return _FoldOutcome(
        predictions["test"], InnerDevel(predictions["devel"].reindex_like(labels), labels)
    )
