"""What a run stores of its encoder, so that it predicts with the same one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from avec_compare.features.encoders.checkpoints import Checkpoint, find_checkpoint
from avec_compare.features.encoders.locations import (
    HubCommit,
    LocalDirectory,
    Location,
    list_cached_commits,
)
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.validation import StrictModel
from avec_compare.support.messages import InputError

ENCODER_PREFIX = "whisper:"
"""Marks a name in `features` as an encoder's, whatever the working directory holds."""

_REFERENCE_KEY = re.compile(r"features/\d+/encoder")


class EncoderReference(StrictModel):
    """A repository and commit or an absolute path, a digest, and the layers in use."""

    name: str
    """As given in `--features`."""
    repository: str | None = None
    commit: str | None = None
    path: str | None = None
    digest: str
    """`Checkpoint.digest`. Earlier runs have no location, and `Checkpoint.weights_digest` here."""
    layers: tuple[int, ...] = ()
    """Numbered from 1."""

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, layers: Sequence[int]) -> Self:
        """Return a reference to the location and digest of `checkpoint`, and to `layers`."""
        reference = cls(name=checkpoint.name, digest=checkpoint.digest, layers=tuple(layers))
        location = checkpoint.location
        if isinstance(location, LocalDirectory):
            return reference.model_copy(update={"path": str(location.path)})
        update = {"repository": location.repository, "commit": location.commit}
        return reference.model_copy(update=update)

    def to_arrays(self) -> Arrays:
        """Return the reference as JSON in the array `encoder`, for `read_encoder_references`."""
        return {"encoder": np.array(self.model_dump_json())}

    @property
    def location(self) -> Location | None:
        """The hub commit or local directory; None if the run's format stored neither."""
        if self.repository and self.commit:
            return HubCommit(self.repository, self.commit)
        return LocalDirectory(Path(self.path)) if self.path else None

    def load_checkpoint(self) -> Checkpoint:
        """Return the checkpoint with this digest, which may have moved since training."""
        errors = []
        for location in self._list_candidates():
            try:
                checkpoint = find_checkpoint(self.name, location)
            except InputError as error:
                errors.append(str(error))
                continue
            if self.location is None and checkpoint.weights_digest == self.digest:
                if checkpoint.is_whisper:  # earlier runs applied GELU whatever the config said
                    config = checkpoint.config | {"activation_function": "gelu"}
                    return replace(checkpoint, config=config)
                return checkpoint
            if checkpoint.digest == self.digest:
                return checkpoint
            errors.append(f"{checkpoint.location} now has other weights or another config.")
        raise InputError(
            f"Cannot load the encoder that this run was trained on, {self.location or self.name}: "
            f"{errors[0]}"
        )

    def _list_candidates(self) -> Iterator[Location | None]:
        """Yield the locations to try, in order. None stands for resolving the name again."""
        if self.location is not None:
            yield self.location
        yield None
        yield from list_cached_commits(self.name)


def read_encoder_references(arrays: Mapping[str, Array]) -> list[EncoderReference]:
    """Return the encoder references that a predictor's arrays store."""
    keys = filter(_REFERENCE_KEY.fullmatch, arrays)
    return [EncoderReference.model_validate_json(arrays[key].item()) for key in keys]
