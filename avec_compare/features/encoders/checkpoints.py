"""An encoder's config and weights, and the digest that identifies them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from pydantic import JsonValue

from avec_compare.features.encoders.locations import CONFIG_FILE, Location, resolve_location
from avec_compare.io.files import hash_values
from avec_compare.io.index import FileIndex
from avec_compare.support.messages import InputError

WAV2VEC2_FAMILY = (
    *("wav2vec2", "wav2vec2-bert", "wav2vec2-conformer", "wavlm", "hubert", "data2vec-audio"),
    *("unispeech", "unispeech-sat"),
)
MAX_STATE_COUNT = 1500
"""The maximum number of hidden states, of 20 ms each, in one pass of an encoder."""

_SAFETENSORS_FILES = ("model.safetensors", "model.safetensors.index.json")
_TORCH_FILES = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_PROCESSOR_FILE = "processor_config.json"
_PUBLISHED_WHISPER_SHAPES = (
    (384, 6, 4),
    (512, 8, 6),
    (768, 12, 12),
    (1024, 16, 24),
    (1280, 20, 32),
)
"""The width, head count and depth of each size."""
_PROVENANCE_KEYS = ("_name_or_path", "transformers_version")


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """An encoder's config and weight files. Checkpoints with the same digest are equal."""

    name: str
    """As given in `--features`."""
    location: Location
    config: dict[str, JsonValue]
    preprocessing: dict[str, JsonValue]
    """How the transformers library prepares the audio. Empty for Whisper."""
    weights: Sequence[Path]
    weights_digest: str
    """A hash of the files of weights and preprocessing, which earlier runs store."""
    depth: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def is_whisper(self) -> bool:
        return self.config["model_type"] == "whisper"

    @property
    def activation(self) -> str:
        """The activation function in Whisper's feed-forward networks."""
        return str(self.config.get("activation_function", "gelu"))

    @property
    def max_state_count(self) -> int:
        """The maximum number of states in one pass: less for a Whisper with a short context."""
        position_count = self.config.get("max_source_positions") if self.is_whisper else None
        if not isinstance(position_count, int):
            return MAX_STATE_COUNT
        return min(position_count, MAX_STATE_COUNT)

    @cached_property
    def digest(self) -> str:
        """A hash of the weights and of all config values that can change the states.

        The config of a published Whisper follows from its weights, so it adds nothing to theirs.
        """
        if not self.is_whisper:
            config = {key: self.config[key] for key in self.config if key not in _PROVENANCE_KEYS}
            return hash_values(self.weights_digest, config, self.preprocessing)
        shape = self.config.get("d_model"), self.config.get("encoder_attention_heads"), self.depth
        options = self.activation, self.max_state_count
        if shape in _PUBLISHED_WHISPER_SHAPES and options == ("gelu", MAX_STATE_COUNT):
            return self.weights_digest
        return hash_values(self.weights_digest, shape, options)


def find_checkpoint(name: str, location: Location | None = None) -> Checkpoint:
    """Read the checkpoint at `location`, or else wherever `name` resolves to now."""
    location = location or resolve_location(name)
    config = _read_json(*_require_files(name, location, [CONFIG_FILE]))
    is_whisper = config.get("model_type") == "whisper"
    if not is_whisper:
        if config.get("model_type") not in WAV2VEC2_FAMILY:
            raise InputError(
                f"{name} is a model of type {config.get('model_type')!r}, which is neither "
                f"whisper nor one of {', '.join(WAV2VEC2_FAMILY)}."
            )
        if not all(map(find_spec, ("torch", "transformers"))):
            raise InputError(f"{name} needs PyTorch: install avec-compare with [transformers].")
    depth = config.get("encoder_layers" if is_whisper else "num_hidden_layers")
    if not isinstance(depth, int) or depth < 1:
        raise InputError(f"{name}: its config.json does not say how many layers it has.")
    preprocessing_paths: list[Path] = []
    preprocessing: dict[str, JsonValue] = {}
    if not is_whisper:
        choices = ["preprocessor_config.json"], [_PROCESSOR_FILE]
        preprocessing_paths = _require_files(name, location, *choices)
        preprocessing = _read_preprocessing(*preprocessing_paths)
    file_names = _SAFETENSORS_FILES if is_whisper else _SAFETENSORS_FILES + _TORCH_FILES
    weights = _require_files(name, location, *([file_name] for file_name in file_names))
    if weights[0].suffix == ".json":
        shards = _read_json(weights[0]).get("weight_map")
        if not (shards and isinstance(shards, dict)):
            raise InputError(f"{weights[0]}: it has no weight_map.")
        shard_names = sorted({Path(str(shard)).name for shard in shards.values()})
        weights = _require_files(name, location, shard_names)
    hashes = [_hash_file(path) for path in (*weights, *preprocessing_paths)]
    return Checkpoint(
        name=name,
        location=location,
        config=config,
        preprocessing=preprocessing,
        weights=weights,
        weights_digest=hash_values(hashes) if len(hashes) > 1 else hashes[0],
        depth=depth,
    )


def _read_preprocessing(path: Path) -> dict[str, JsonValue]:
    """Return the preprocessing config: the section in the processor's config, or else `path`."""
    processor_path = path.with_name(_PROCESSOR_FILE)
    processor = _read_json(processor_path) if processor_path.is_file() else {}
    section = processor.get("feature_extractor", processor.get("audio_processor"))
    return section if isinstance(section, dict) else _read_json(path)


def _hash_file(path: Path) -> str:
    """Return the file's SHA-256, from its blob name if it is in the hub's cache."""
    blob = path.resolve()
    if blob.parent.name == "blobs" and len(blob.name) == 64:
        return blob.name
    return FileIndex().hash_files([path])[0]


def _read_json(path: Path) -> dict[str, JsonValue]:
    """Return the JSON object in a file, or raise `InputError`."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: not a valid JSON object: {error}.") from None


def _require_files(name: str, location: Location, *choices: Sequence[str]) -> list[Path]:
    """Return the first of these sets of files that `location` has, or raise `InputError`."""
    if paths := location.find_files(*choices):
        return paths
    expected = " or ".join(" and ".join(file_names) for file_names in choices)
    raise InputError(f"{name} cannot be used as an encoder without {expected}.")
