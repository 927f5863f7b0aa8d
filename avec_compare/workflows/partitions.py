"""Finding the partition and subsets that predictions and gold labels have in common."""

from collections.abc import Collection, Iterable, Mapping

from avec_compare.corpus import splits
from avec_compare.corpus.corpus import Corpus
from avec_compare.kinds import Predictions
from avec_compare.support.messages import InputError, format_list, log


def choose_partition(
    predictions: Predictions,
    gold: Predictions,
    partitions: Mapping[str, str],
    requested: str | None,
    source_name: str,
) -> str:
    """Return the partition to score, and warn of the gold partitions that it excludes.

    Args:
        predictions: The predictions of all partitions.
        gold: The gold labels of all partitions.
        partitions: Partition by instance name.
        requested: The user's choice, which is validated. Without it, the result is the first of
            test, devel and train that has both predictions and gold labels, or else `all`.
        source_name: The name of the predictions in error messages.
    """
    predicted = _collect_groups(predictions.names, partitions)
    labeled = _collect_groups(gold.names, partitions)
    if requested not in (None, "all", *predicted):
        raise InputError(f"{source_name}: there are no {requested} predictions.")
    if requested not in (None, "all", *labeled) and labeled:
        raise InputError(f"{source_name}: there are no gold labels for {requested}.")
    shared = (name for name in ("test", "devel", "train") if name in predicted & labeled)
    partition = requested or next(shared, "all")
    if partition != "all" and (excluded := sorted(labeled - {partition})):
        log.warning("Scoring %s, and leaving out %s.", partition, format_list(excluded))
    return partition


def select_shared(
    predictions: Predictions,
    gold: Predictions,
    partition: str,
    partitions: Mapping[str, str],
    subsets: Mapping[str, str],
) -> tuple[Predictions, Predictions]:
    """Restrict `predictions` and `gold` to `partition`, and to the subsets that both have.

    `partitions` and `subsets` are keyed by instance name. Each dropped subset gives a warning.
    """
    if partition != "all":
        predictions = _select_groups(predictions, partitions, {partition})
        gold = _select_groups(gold, partitions, {partition})
    predicted = _collect_groups(predictions.names, subsets)
    labeled = _collect_groups(gold.names, subsets)
    if not (shared := predicted & labeled):
        return predictions, gold
    if unlabeled := sorted(predicted - shared):
        log.warning("There are no gold labels for %s, which is not scored.", format_list(unlabeled))
    if unpredicted := sorted(labeled - shared):
        log.warning(
            "There are no predictions for %s, which is not scored.", format_list(unpredicted)
        )
    return _select_groups(predictions, subsets, shared), _select_groups(gold, subsets, shared)


def infer_partitions(corpus: Corpus, predicted_names: Collection[str]) -> dict[str, str]:
    """Return the partitions of a gold corpus, for predictions that come without a protocol.

    Where the corpus leaves the split to `train`, the predicted instances count as held out if they
    are at most half of the unsplit ones, and include all or none of each speaker's.
    """
    explicit = {item.name: str(item.partition) for item in corpus.items if item.partition}
    unsplit_items = splits.find_unsplit_items(corpus.drop_unscored())
    predicted = set(predicted_names)
    held_out = [item for item in unsplit_items if item.name in predicted]
    if not held_out or 2 * len(held_out) > len(unsplit_items):
        return explicit
    speakers = {item.speaker for item in held_out} - {None}
    partition = "devel" if "test" in explicit.values() else "test"
    log.warning(
        "The corpus states no %s partition, so that is taken to be the %d predicted of its "
        "%d instances.",
        partition,
        len(held_out),
        len(unsplit_items),
    )
    return explicit | {
        item.name: partition if item.name in predicted or item.speaker in speakers else "train"
        for item in splits.find_unsplit_items(corpus)
    }


def _collect_groups(names: Iterable[str], groups: Mapping[str, str]) -> set[str]:
    """Return the distinct values of `groups` for the instances in `names` that have one."""
    return {groups[name] for name in names if name in groups} if groups else set()


def _select_groups(
    values: Predictions, groups: Mapping[str, str], selected_groups: Collection[str]
) -> Predictions:
    """Return the instances whose entry in `groups` is in `selected_groups` or is missing."""
    return values.select(
        name for name in values.names if name not in groups or groups[name] in selected_groups
    )
