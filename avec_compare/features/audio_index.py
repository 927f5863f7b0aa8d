"""Cached metadata of the items' audio, and cached digests of input files."""

from collections.abc import Sequence
from pathlib import Path

from avec_compare.corpus.corpus import Item
from avec_compare.io.audio_info import AudioInfo, FileSpan, probe_spans, require_readable
from avec_compare.io.files import hash_values
from avec_compare.io.index import FileIndex
from avec_compare.support.messages import InputError, format_list


class AudioIndex:
    """Durations and hashes from the index in a cache directory, each looked up once."""

    def __init__(self, cache_directory: Path, jobs: int | None) -> None:
        self._cache_directory = cache_directory
        self._jobs = jobs
        self._digest_by_path: dict[Path, str] = {}
        self._info_by_span: dict[FileSpan, AudioInfo] = {}

    def hash_files(self, paths: Sequence[Path]) -> list[str]:
        """Return the SHA-256 of each file's bytes."""
        if new_paths := [path for path in paths if path not in self._digest_by_path]:
            digests = FileIndex(self._cache_directory).hash_files(new_paths)
            self._digest_by_path |= zip(new_paths, digests, strict=True)
        return [self._digest_by_path[path] for path in paths]

    def hash_item(self, item: Item) -> str:
        """Return a hash of an item's file bytes, span and perturbation, but not of its name."""
        (file_digest,) = self.hash_files([item.span[0]])
        return hash_values(file_digest, float(item.start), item.end, item.perturbation)

    def probe_items(self, items: Sequence[Item]) -> list[AudioInfo]:
        """Return each item's audio info before perturbation, or raise for all bad files."""
        if missing_names := [item.name for item in items if item.audio is None]:
            raise InputError(
                f"There is no audio for {format_list(missing_names)}. To train on tables of "
                "features, pass --features FILE or --features package:NAME."
            )
        spans = [item.span for item in items]
        if new_spans := [span for span in spans if span not in self._info_by_span]:
            new_infos = probe_spans(new_spans, self._jobs, self._cache_directory)
            require_readable(new_infos)
            for span, info in zip(new_spans, new_infos, strict=True):
                self._info_by_span[span] = info
                self._digest_by_path[span[0]] = info.file_hash
        infos = [self._info_by_span[span] for span in spans]
        out_of_range_names = [
            item.name
            for item, info in zip(items, infos, strict=True)
            if item.start > 0 and item.start >= info.file_duration
        ]
        if out_of_range_names:
            raise InputError(
                "These clips start after the end of their audio: "
                f"{format_list(out_of_range_names)}."
            )
        return infos

    def get_durations(self, items: Sequence[Item]) -> list[float]:
        """Return each item's duration in seconds, before perturbation."""
        return [info.duration for info in self.probe_items(items)]

    def get_audio_keys(self, items: Sequence[Item]) -> list[tuple[str, ...]]:
        """Return a key for each item that changes whenever its decoded samples do.

        Where decoders can differ, as for lossy files, it has a hash of the samples too.
        """
        return [
            (self.hash_item(item),) if info.is_exact else (self.hash_item(item), info.audio_hash)
            for item, info in zip(items, self.probe_items(items), strict=True)
        ]
