"""Reading MSP-Podcast's package: its label table, class codes, splits and test3 files."""

from collections.abc import Iterable
from dataclasses import replace

from avec_compare.corpus import inventory
from avec_compare.corpus.corpus import Corpus, Partition
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import build_corpus_from_table, read_clip_table, read_corpus
from avec_compare.io.columns import Columns
from avec_compare.io.names import normalize_name
from avec_compare.io.tables import Table
from avec_compare.kinds import PredictionType
from avec_compare.support.messages import format_list, log
from avec_compare.tasks.class_codes import expand_class_codes

CLASS_BY_CODE = {
    "A": "angry",
    "S": "sad",
    "H": "happy",
    "U": "surprise",
    "F": "fear",
    "D": "disgust",
    "C": "contempt",
    "N": "neutral",
}
"""The class of each code, in the order of the baseline's logits."""
ATTRIBUTES = ("EmoAct", "EmoVal", "EmoDom")
SUBMISSION_SUBSET = "Test3"
_SPLIT_COLUMN = "Split_Set"
_PARTITION_BY_SPLIT: dict[str, Partition] = {
    "Train": "train",
    "Development": "devel",
    "Validation": "devel",
    "Test1": "test",
    "Test2": "test",
    SUBMISSION_SUBSET: "test",
}


def read_package(manifest: Manifest, prediction_type: PredictionType) -> Corpus:
    """Read the clips in the label table, and the test3 audio files, which it does not list.

    A corpus without a `Split_Set` column is read like any other table.
    """
    path = inventory.find_table(manifest)
    table = read_clip_table(manifest, path) if path else None
    if table is None or (split_index := table.find_column(_SPLIT_COLUMN)) is None:
        return read_corpus(manifest, prediction_type)
    audio_paths = inventory.find_audio_files(manifest)
    manifest = expand_class_codes(manifest, CLASS_BY_CODE)
    table = _add_partition_column(table, split_index, audio_paths)
    label_index = Columns(table).require_index(manifest.columns.get("label", "EmoClass"))
    dropped_names = frozenset[str]()
    if prediction_type.has_dimensions:
        manifest = manifest.copy_with(task="msp-attributes", values=manifest.values or ATTRIBUTES)
    elif "label" not in manifest.columns:
        table, dropped_names = _drop_unknown_codes(table, label_index)
        dropped_keys = set(map(normalize_name, dropped_names))
        audio_paths = {
            name: audio_path
            for name, audio_path in audio_paths.items()
            if normalize_name(name) not in dropped_keys
        }
    columns = manifest.columns
    if manifest.keep or not prediction_type.has_dimensions:
        columns = {"label": table.header[label_index]} | columns
    reader_manifest = manifest.copy_with(codes=CLASS_BY_CODE, columns=columns)
    corpus = build_corpus_from_table(reader_manifest, prediction_type, table, audio=audio_paths)
    corpus = replace(
        assign_subsets(corpus),
        manifest=manifest,
        roles={**corpus.roles, "partition": _SPLIT_COLUMN},
        excluded_names=corpus.excluded_names | dropped_names,
    )
    return _rename_shared_test_speakers(corpus)


def assign_subsets(corpus: Corpus) -> Corpus:
    """Return `corpus` with each item's partition and test subset taken from `Split_Set`.

    The speaker `Unknown` becomes None.
    """
    items = []
    for item in corpus.items:
        split = item.columns.get(_SPLIT_COLUMN, "").title()
        partition = _PARTITION_BY_SPLIT.get(split, item.partition)
        speaker = None if (item.speaker or "").casefold() == "unknown" else item.speaker
        subset = split if partition == "test" else ""
        items.append(replace(item, partition=partition, subset=subset, speaker=speaker))
    return replace(corpus, items=tuple(items))


def _add_partition_column(table: Table, split_index: int, audio_names: Iterable[str]) -> Table:
    """Return `table` with a column `partition`, and a test row for each unlisted test3 file."""
    file_index = Columns(table).require_role("file")
    column_count = len(table.header)
    empty_row = [""] * column_count
    rows = []
    for row_index, split in enumerate(table.get_cells(split_index)):
        if split.title() not in _PARTITION_BY_SPLIT:
            raise table.make_error(
                row_index,
                f"{_SPLIT_COLUMN} must be one of {format_list(_PARTITION_BY_SPLIT)}, not "
                f"{split!r}.",
            )
        cells = (table.rows[row_index] + empty_row)[:column_count]
        rows.append([*cells, _PARTITION_BY_SPLIT[split.title()]])
    listed_keys = set(map(normalize_name, table.get_cells(file_index)))
    for name in audio_names:
        if "test3" in name.lower() and normalize_name(name.rpartition("/")[2]) not in listed_keys:
            row = [*empty_row, "test"]
            row[file_index] = name
            row[split_index] = SUBMISSION_SUBSET
            rows.append(row)
    line_numbers = (
        table.line_numbers + [0] * (len(rows) - len(table.rows)) if table.line_numbers else []
    )
    return Table(table.path, rows, line_numbers, [*table.header, "partition"])


def _drop_unknown_codes(table: Table, label_index: int) -> tuple[Table, frozenset[str]]:
    """Return `table` without the rows whose code is no class, and the names of those clips.

    Such codes are X (no agreement) and O (other). A row of `SUBMISSION_SUBSET` is retained, and its
    label is cleared in place.
    """
    splits = table.get_cells(Columns(table).require_index(_SPLIT_COLUMN))
    names = table.get_cells(Columns(table).require_role("file"))
    valid_codes = {"", "?", *CLASS_BY_CODE, *map(str.upper, CLASS_BY_CODE.values())}
    row_indices = []
    dropped_names = []
    dropped_codes = set()
    for row_index, code in enumerate(table.get_cells(label_index)):
        if code.upper() in valid_codes:
            row_indices.append(row_index)
        elif splits[row_index].title() == SUBMISSION_SUBSET:
            table.rows[row_index][label_index] = ""
            row_indices.append(row_index)
        else:
            dropped_names.append(names[row_index])
            dropped_codes.add(code)
    if dropped_names:
        log.info(
            "Leaving out %s clips coded %s.",
            f"{len(dropped_names):,}",
            format_list(sorted(dropped_codes)),
        )
    return table.take(row_indices), frozenset(dropped_names)


def _rename_shared_test_speakers(corpus: Corpus) -> Corpus:
    """Append ` (test)` to the speaker of test items whose speaker is in train or devel, and warn.

    The overlap is part of the official splits, so the check for shared speakers must not reject it.
    """
    training_speakers = {item.speaker for item in corpus.items if item.partition != "test"} - {None}
    shared_items = {
        item.name: item
        for item in corpus.items
        if item.partition == "test" and item.speaker in training_speakers
    }
    if not shared_items:
        return corpus
    log.warning(
        "The organisers' %s shares the speakers %s with train or devel, so its score overestimates "
        "the performance on new speakers.",
        format_list(sorted({item.subset for item in shared_items.values()})),
        format_list(sorted({str(item.speaker) for item in shared_items.values()})),
    )
    items = (
        replace(item, speaker=f"{item.speaker} (test)") if item.name in shared_items else item
        for item in corpus.items
    )
    return replace(corpus, items=tuple(items))
