"""Seeded combinations of corpus and options, on small feature tables, for the invariant tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import avec_compare as ac
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.corpus.splits import iterate_folds

CLASSES = ("angry", "happy", "sad")
SPEAKER_COUNT = 10
CLIPS_PER_SPEAKER = 12
STEP_COUNT = 60
FEATURES = [f"f{index}" for index in range(6)]
RATERS = [f"rater_{index}" for index in range(3)]


@dataclass(frozen=True)
class Scenario:
    kind: str
    cv: str | None
    is_pooled: bool
    has_test_corpus: bool
    has_speakers: bool
    combine: str | None
    has_map: bool
    adapt: bool | str
    pipeline: str
    seed: int

    @classmethod
    def draw(cls, seed):
        generator = np.random.default_rng(seed)

        def choose(*values):
            return values[generator.integers(len(values))]

        kind = choose("classes", "classes", "values", "values", "contours")
        is_pooled, has_speakers = choose(False, True), choose(True, True, True, False)
        combine_methods = {"classes": ("mean", "majority"), "values": ("mean", "ewe", "ewe")}
        return cls(
            kind=kind,
            cv=choose(None, None, "3", "corpus" if is_pooled else "loso" if has_speakers else "4"),
            is_pooled=is_pooled,
            has_test_corpus=choose(False, False, True),
            has_speakers=has_speakers,
            combine=choose(None, *combine_methods.get(kind, ())),
            has_map=kind == "classes" and choose(False, True),
            adapt=kind != "contours" and choose(False, False, True, "auto"),
            pipeline=choose("train", "fuse", "fuse", "import"),
            seed=seed,
        )

    def __str__(self):
        flags = [name for name, value in vars(self).items() if value is True]
        adapt = "adapt-auto" if self.adapt == "auto" else None
        parts = [self.seed, self.kind, self.pipeline, self.cv, self.combine, adapt, *flags]
        return "-".join(str(part) for part in parts if part is not None)

    @property
    def corpus_keys(self):
        """`a` and perhaps `b` are trained on, and `t` is tested on."""
        return ["a", *(["b"] if self.is_pooled else []), *(["t"] if self.has_test_corpus else [])]

    def make_tables(self, signal=1.0):
        """Return, by corpus key, a table with a row of labels and features for each clip or step.

        Corpora differ in their class priors or mean ratings, and in an offset of the features. With
        `signal=0`, the features tell the corpus and the speaker, and nothing of the labels.
        """
        return {key: self._make_table(key, signal) for key in self.corpus_keys}

    def _make_table(self, key, signal):
        corpus_index = "abt".index(key)
        generator = np.random.default_rng([self.seed, corpus_index])
        rows_per_speaker = STEP_COUNT if self.kind == "contours" else CLIPS_PER_SPEAKER
        speakers, positions = np.divmod(
            np.arange(SPEAKER_COUNT * rows_per_speaker), rows_per_speaker
        )
        ids = speakers if self.kind == "contours" else np.arange(len(speakers))
        table = pd.DataFrame({"file": [f"{key}_{index:03d}" for index in ids]})
        table["speaker"], table["time"] = [f"s{index}" for index in speakers], positions / 10
        features = generator.normal(size=(len(table), len(FEATURES))) + corpus_index
        features += generator.normal(0, 0.3, (SPEAKER_COUNT, len(FEATURES)))[speakers]
        if self.kind == "classes":
            class_indices = np.resize([0, 1, 2, 0, 1, 2, *[corpus_index] * 6], len(table))
            features[np.arange(len(table)), class_indices] += 2 * signal
            for column in ["label", *RATERS]:
                is_wrong = generator.random(len(table)) < (0 if column == "label" else 0.25)
                votes = np.where(is_wrong, generator.integers(3, size=len(table)), class_indices)
                names = np.array(CLASSES, dtype=object)[votes]
                is_synonym = (names == "happy") & (positions % 2 == 0) & self.has_map
                table[column] = np.where(is_synonym, "joyful", names)
        else:
            latent = generator.normal(size=len(table))
            features[:, :2] += 1.5 * signal * latent[:, None]
            table["arousal"] = latent + corpus_index
            for index, column in enumerate(RATERS):
                table[column] = table.arousal + generator.normal(0, 0.3 + index / 2, len(table))
        table[FEATURES] = features
        return table.round(4)

    @property
    def label_columns(self):
        return RATERS if self.combine else ["label" if self.kind == "classes" else "arousal"]

    @property
    def reading_options(self):
        options = {"map": {"joyful": "happy"}} if self.has_map else {}
        if self.kind == "values":
            options["values"] = ["arousal"]
        return options | ({"raters": "rater_*", "combine": self.combine} if self.combine else {})

    def write_corpus(self, table, directory):
        """Write one corpus without audio, and return its path for `load_corpus`."""
        directory.mkdir(parents=True)
        key_columns = ["file", "speaker"] if self.has_speakers else ["file"]
        if self.kind != "contours":
            table[key_columns + self.label_columns].to_csv(directory / "labels.csv", index=False)
            return directory
        (directory / "labels").mkdir()
        for name, rows in table.groupby("file"):
            rows[["time", "arousal"]].to_csv(directory / "labels" / f"{name}.csv", index=False)
        lines = ['task = "contours"', 'labels = "labels/{name}"', 'dimensions = ["arousal"]']
        if self.has_speakers:
            table[key_columns].drop_duplicates().to_csv(directory / "speakers.csv", index=False)
            lines.append('table = "speakers.csv"')
        manifest = directory / f"{directory.name}.toml"
        manifest.write_text("\n".join(lines))
        return manifest

    def execute(self, tables, directory, *, corpus_names=None, feature_name="features"):
        """Write `tables` under `directory`, and return the pipeline's run and the corpus paths."""
        directory = Path(directory)
        corpus_names = corpus_names or {key: f"corpus_{key}" for key in tables}
        paths = {k: self.write_corpus(tables[k], directory / corpus_names[k]) for k in tables}
        corpus = ac.load_corpus(
            [path for key, path in paths.items() if key != "t"],
            test=paths.get("t", ()),
            **self.reading_options,
        )
        all_rows = pd.concat(tables.values())
        key_columns = ["file", "time"] if self.kind == "contours" else ["file"]
        settings = {"delay": 0, "fading": 0.1} if self.kind == "contours" else {"adapt": self.adapt}
        model = "whisper" if self.kind == "classes" else "ridge"
        runs = []
        for index, columns in enumerate(
            [FEATURES, FEATURES[1:]][: 2 if self.pipeline == "fuse" else 1]
        ):
            features = directory / f"{feature_name}{index}.csv"
            all_rows[key_columns + columns].to_csv(features, index=False)
            out = directory / f"run{index}"
            runs.append(
                ac.train(
                    corpus, model, features=str(features), cv=self.cv, out=out, jobs=1, **settings
                )
            )
        if self.pipeline == "fuse":
            return ac.fuse([run.directory for run in runs], out=directory / "fused"), paths
        if self.pipeline == "import":
            frames = [predictions.to_frame() for predictions in runs[0].predictions.values()]
            pd.concat(frames).to_csv(directory / "external.csv", index=False)
            bench = ac.Bench.set_up(corpus, cv=self.cv)
            return ac.import_run(
                directory / "external.csv", bench, out=directory / "imported"
            ), paths
        return runs[0], paths


def draw_scenarios(first_seed, count):
    return [Scenario.draw(seed) for seed in range(first_seed, first_seed + count)]


def list_folds(corpus, cv):
    """Return a corpus for each fold of `cv`, with that fold as its test partition."""
    return [fold for _, fold in iterate_folds(prepare_corpus(corpus, cv=cv))]
