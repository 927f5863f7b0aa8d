"""Balancing classes: by weighting or oversampling clips, or by sampling each batch."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from avec_compare.io.arrays import Array
from avec_compare.models.settings import Settings
from avec_compare.support.messages import InputError, format_list

PAPER_CLASS_ORDER = ("neutral", "angry", "sad", "happy")
PAPER_RATIO = "5:4:4:5"
_RATIO_TERM = r"[1-9]\d{0,2}"
_BALANCE_PATTERN = (
    rf"none|equal|{_RATIO_TERM}(:{_RATIO_TERM}){{3}}|[^=,]+={_RATIO_TERM}(,[^=,]+={_RATIO_TERM})+"
)


def _check_balance_syntax(balance: str) -> str:
    """Return `balance`, or raise a `ValueError` if it is no valid value of `--balance`."""
    if not re.fullmatch(_BALANCE_PATTERN, balance):
        raise ValueError(
            f"should be none, equal, a ratio of {':'.join(PAPER_CLASS_ORDER)} or like "
            "calm=2,tense=1"
        )
    return balance


Balance = Annotated[
    str,
    AfterValidator(_check_balance_syntax),
    Field(
        description="Class ratio in training: none, equal, 5:4:4:5 (neutral:angry:sad:happy) or "
        "calm=2,tense=1."
    ),
]


class BalanceSettings(Settings):
    """The field of every classifier."""

    balance: Balance = "equal"


def parse_class_ratio(balance: str, classes: Sequence[str]) -> Array | None:
    """Return the integer ratio term of each of `classes` from `--balance`, or None for `none`."""
    if balance == "none":
        return None
    if balance == "equal":
        return np.ones(len(classes), dtype=int)
    if "=" in balance:
        pairs = (assignment.split("=") for assignment in balance.split(","))
        terms_by_class = {name.strip().casefold(): term for name, term in pairs}
    else:
        terms_by_class = dict(zip(PAPER_CLASS_ORDER, balance.split(":"), strict=True))
    if set(terms_by_class) != {name.casefold() for name in classes}:
        raise InputError(
            f"--balance {balance} is for {format_list(terms_by_class)}, but the classes are "
            f"{format_list(classes)}."
        )
    return np.array([int(terms_by_class[name.casefold()]) for name in classes])


@dataclass(frozen=True, eq=False)
class ClassBalancer:
    """Weights the rows of soft labels so that the classes' total weights have `class_ratio`."""

    class_ratio: Array | None
    """Shape (class_count,). None leaves the class frequencies."""
    oversampling_seed: int | None = None
    """If set, hard labels are oversampled at random, as published, and not weighted exactly."""

    def __call__(self, soft_labels: Array) -> Array:
        """Return each row's weight as each class, shape (row_count, class_count)."""
        if (ratio := self.class_ratio) is None:
            return soft_labels
        if self.oversampling_seed is not None and np.isin(soft_labels, (0, 1)).all():
            counts = count_oversampled(soft_labels.argmax(axis=1), ratio, self.oversampling_seed)
            return np.asarray(soft_labels * counts[:, None])
        class_sizes = soft_labels.sum(axis=0)
        divisors = np.where(class_sizes > 0, class_sizes, 1)
        return np.asarray(soft_labels * ratio * (class_sizes / ratio).max() / divisors)


def count_oversampled(class_indices: Array, class_ratio: Array, seed: int) -> Array:
    """Return how often each clip occurs once the classes are oversampled to `class_ratio`.

    A class is repeated a whole number of times, and the remainder is drawn at random.
    """
    from imblearn.over_sampling import RandomOverSampler

    sizes = np.bincount(class_indices, minlength=len(class_ratio))
    target_sizes = np.maximum(np.rint(class_ratio * (sizes / class_ratio).max()).astype(int), sizes)
    repeat_counts = target_sizes // np.maximum(sizes, 1)
    repeated_rows = np.repeat(np.arange(len(class_indices)), repeat_counts[class_indices])
    strategy = {label: target_sizes[label] for label in np.flatnonzero(sizes)}
    sampler = RandomOverSampler(sampling_strategy=strategy, random_state=seed)
    sampled_rows, _ = sampler.fit_resample(repeated_rows[:, None], class_indices[repeated_rows])
    return np.bincount(sampled_rows[:, 0]).astype(float)


class BalancedBatchSampler:
    """Draws batches that have the classes in a fixed ratio.

    The class that needs the most batches is drawn without replacement, and an epoch ends when all
    of it has been drawn. The others are drawn with replacement.
    """

    def __init__(self, class_indices: Array, class_ratio: Array | None, batch_size: int) -> None:
        if class_ratio is None:
            self._pools = [np.arange(len(class_indices))]
            ratio = np.ones(1, dtype=int)
        else:
            present_classes = np.unique(class_indices)
            self._pools = [np.flatnonzero(class_indices == label) for label in present_classes]
            ratio = class_ratio[present_classes]
        self._quotas = ratio * max(round(batch_size / ratio.sum()), 1)
        batch_counts = [
            math.ceil(len(pool) / quota)
            for pool, quota in zip(self._pools, self._quotas, strict=True)
        ]
        self._exhausted_pool_index = int(np.argmax(batch_counts))
        self.steps_per_epoch = max(batch_counts)

    def sample_epoch(self, rng: np.random.Generator) -> Iterator[Array]:
        """Yield each batch's example indices. The last is filled from the start of the shuffle."""
        draws = [
            np.resize(rng.permutation(pool), (self.steps_per_epoch, quota))
            if index == self._exhausted_pool_index
            else rng.choice(pool, (self.steps_per_epoch, quota))
            for index, (pool, quota) in enumerate(zip(self._pools, self._quotas, strict=True))
        ]
        return iter(np.hstack(draws))
