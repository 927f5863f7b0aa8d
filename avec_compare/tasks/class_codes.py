"""Translation of a package's class codes, such as `ang`, into the class names that runs use."""

from collections.abc import Mapping

from avec_compare.corpus.label_normalization import rename_labels
from avec_compare.corpus.manifest import Manifest


def expand_class_codes(manifest: Manifest, class_by_code: Mapping[str, str]) -> Manifest:
    """Return `manifest` with each code in its `keep` and `map` replaced by the class name."""
    class_by_label = rename_labels(
        [*manifest.keep, *manifest.map, *manifest.map.values()], class_by_code
    )
    return manifest.copy_with(
        keep=list(dict.fromkeys(class_by_label[label] for label in manifest.keep)),
        map={class_by_label[old]: class_by_label[new] for old, new in manifest.map.items()},
    )
