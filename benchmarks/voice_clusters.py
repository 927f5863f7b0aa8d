"""Compare 5-fold cross-validated UAR by true speakers, by voice clusters and by clips.

Usage: python benchmarks/voice_clusters.py [--features NAME] [--speakers COUNT] CORPUS...

Each corpus needs speakers and classes. The classifier is a class-balanced ridge with a fixed
penalty. `shipped` uses the packaged voice model. With several corpora, `held out` uses a model that
is trained on the others. Each UAR is the mean ± standard deviation over assignments of groups to
folds. `--speakers` draws that many speakers from each corpus anew for each assignment.
"""

import argparse
from collections import defaultdict

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale
from train_voice_model import LabeledVoices, load_voices, train_model

import avec_compare as ac
from avec_compare.corpus.voice_clusters import cluster_voices
from avec_compare.corpus.voice_model import VoiceModel
from avec_compare.evaluation.folds import assign_folds
from avec_compare.io.arrays import Array

FOLD_COUNT = 5


def draw_folds(groups: Array, rng: np.random.Generator) -> Array:
    """Return folds from `assign_folds`, which is given each group's size times a random factor."""
    _, group_indices, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    sizes = np.ceil(sizes * rng.uniform(0.7, 1.3, len(sizes))).astype(int)
    folds = assign_folds(np.repeat(np.arange(len(sizes)), sizes).astype(str).tolist(), FOLD_COUNT)
    return np.asarray(folds[np.cumsum(sizes) - 1][group_indices])


def compute_uar(features: Array, classes: Array, folds: Array) -> float:
    """Return the UAR of the pooled out-of-fold predictions, in per cent."""
    classifier = RidgeClassifier(alpha=features.shape[1], class_weight="balanced")
    predictions = cross_val_predict(classifier, features, classes, cv=PredefinedSplit(folds))
    return 100 * float(balanced_accuracy_score(classes, predictions))


def print_comparison(
    voices: LabeledVoices,
    features: Array,
    models: dict[str, VoiceModel],
    speaker_count: int | None,
    repeat_count: int,
) -> None:
    """Print the UAR, its distance from that by speakers, and the agreement with the speakers."""
    rng = np.random.default_rng(0)
    results = defaultdict(list)
    groupings: dict[str, Array] = {}
    for _ in range(repeat_count):
        if speaker_count or not groupings:
            speakers = rng.permutation(np.unique(voices.speakers))[:speaker_count]
            row_mask = np.isin(voices.speakers, speakers)
            groupings = {"speakers": voices.speakers[row_mask], "clips": np.flatnonzero(row_mask)}
            for name, model in models.items():
                groupings[name] = cluster_voices(voices.statistics[row_mask], model, FOLD_COUNT)
        for name, groups in groupings.items():
            folds = draw_folds(groups, rng)
            uar = compute_uar(scale(features[row_mask]), voices.classes[row_mask], folds)
            rand_index = adjusted_rand_score(groupings["speakers"], groups)
            results[name].append((uar, len(set(groups)), rand_index))
    for name, rows in results.items():
        uars, group_counts, rand_indices = np.transpose(rows)
        distances = np.abs(uars - np.array(results["speakers"])[:, 0])
        print(
            f"  {name:9} UAR {uars.mean():.1f} ± {uars.std():.1f}, distance {distances.mean():.1f},"
            f" {group_counts.mean():.0f} groups, adjusted Rand index {rand_indices.mean():.2f}"
        )


def main() -> None:
    """Run the measurements on the corpora that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--features", default="whisper-base")
    parser.add_argument("--speakers", type=int)
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    corpora = {path: ac.load_corpus(path) for path in args.corpora}
    voices_by_path = {path: load_voices(corpus) for path, corpus in corpora.items()}
    for path, voices in voices_by_path.items():
        models = {"shipped": VoiceModel.load()}
        if other_voices := [other for other in voices_by_path.values() if other is not voices]:
            models["held out"] = train_model(other_voices)
        features = ac.feature_table(corpora[path], args.features).loc[voices.names].to_numpy(float)
        print(path)
        print_comparison(voices, features, models, args.speakers, args.repeats)


if __name__ == "__main__":
    main()
