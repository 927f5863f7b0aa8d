"""The schema of `run.json`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field, JsonValue

from avec_compare import __version__
from avec_compare.corpus.identity import CorpusIdentity, find_changed_digests
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.protocol import EvaluationProtocol
from avec_compare.evaluation.fusion import Fusion
from avec_compare.io.validation import StrictModel

CURRENT_FORMAT = 3
ARCHIVE_NAME_PATTERN = r"arrays-[0-9a-f]{16}\.npz"
_RECORDED_LIBRARIES = ("keras", "numpy", "onnxruntime", "opensmile", "scikit-learn", "tensorflow")


class SystemRecord(StrictModel):
    """A model with its settings, a fusion of other systems, or another tool's predictions."""

    name: str
    """The default name of the run's directory."""
    model: str
    """The model's name, `fusion` or `imported`."""
    label: str = ""
    """The display name, such as `cnn (seed 1)`."""
    settings: dict[str, Any] = {}
    """The requested settings, with every default filled in."""
    chosen: dict[str, Any] = {}
    """The settings that training changed, such as the selected C."""
    notes: dict[str, Any] = {}
    """Diagnostics from training, such as learning curves and the best epoch."""
    devel: float
    """The run's metric, averaged over subsets and dimensions."""
    test: float | None = None
    """The same on the corpora that were given as `--test`."""
    weights: str | None = None
    """The key prefix of its predictor's arrays in the archive; None without a predictor."""
    members: list[SystemRecord] = []
    """The systems that a fusion or an ensemble combines."""
    fusion: Fusion | None = None
    """The weights with which `members` are combined."""
    fitted: bool = False
    """Whether a fusion's devel predictions come from weights that were fitted to them."""

    def iter_models(self) -> Iterator[SystemRecord]:
        """Yield this system or, for a fusion, recursively all members that are no fusions."""
        if not self.members:
            yield self
        for member in self.members:
            yield from member.iter_models()


class DataRecord(StrictModel):
    """The stored decisions about a run's corpus, so that none is inferred again from names."""

    manifest: Manifest
    """The corpus's layout and reading options, without its location."""
    sources: dict[str, Manifest] = {}
    """The manifests of pooled and test corpora, by the prefix of their instances' names."""
    kind: str
    """The name of the prediction type."""
    identity: CorpusIdentity
    """The corpus's content hashes."""
    protocol: EvaluationProtocol
    """The partitions, folds and groups that the run was evaluated with."""
    schemas: list[dict[str, JsonValue]] = []
    """The `TableSchema` that each table of labels was read with."""
    inputs: dict[str, str] = {}
    """A hash of each additional input of the model, such as a table of features or an encoder."""
    columns: dict[str, dict[str, str]] = {}
    """For each metadata column but free text, the cells of the instances that are predicted."""
    longest: float | None = None
    """The duration in seconds of the longest training clip or recording."""

    def find_differences(self, other: DataRecord) -> list[str]:
        """Return the aspects of the corpus, and the additional inputs, whose content differs."""
        inputs = find_changed_digests(self.inputs, other.inputs)
        return self.identity.find_differences(other.identity) + inputs

    def is_same_corpus(self, other: DataRecord) -> bool:
        """Return whether `other` is this corpus or a revision of it.

        Records from before format 3 have no content samples, so their names must also match.
        """
        has_samples = self.identity.samples and other.identity.samples
        has_same_names = (self.manifest.name, [*self.sources]) == (
            other.manifest.name,
            [*other.sources],
        )
        return (
            self.kind == other.kind
            and bool(has_samples or has_same_names)
            and self.identity.is_same_corpus(other.identity)
        )


def _get_library_versions() -> dict[str, str]:
    """Return the installed versions of avec-compare and of the libraries that affect results."""
    return {"avec-compare": __version__} | {name: version(name) for name in _RECORDED_LIBRARIES}


class RunRecord(StrictModel):
    """The content of `run.json`."""

    format: Literal[3] = 3
    """The version of the stored format."""
    identity: str
    """A hash of all the run's inputs. Equal identities mean equal results."""
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    """When the run was made or last reused."""
    system: SystemRecord
    """The model, fusion or import."""
    data: DataRecord
    """The corpus and its protocol."""
    versions: dict[str, str] = Field(default_factory=_get_library_versions)
    """The versions of avec-compare and of the libraries that affect results."""
    arrays: str = Field("", pattern=f"^({ARCHIVE_NAME_PATTERN})?$")
    """The file name of the archive of arrays, in the same directory."""
