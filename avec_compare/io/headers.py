"""Checking the data size in an audio header against the size of the file.

A recorder that crashes, or writes to a pipe, leaves too small a size, which decoders trust.
"""

import mmap
import re
import struct
from pathlib import Path
from typing import NamedTuple

from avec_compare.support.messages import InputError

TRUNCATED_WARNING = "shorter than its header says, so read as far as it goes"
UNFINISHED_WARNING = "longer than its header says, so read to the end of its data"

MAX_PADDING_BYTES = 4096
"""Up to this many bytes after the samples count as padding to a disk block."""
_MIN_PLACEHOLDER_SIZE = 0x7F000000
"""Sizes from this value up mean that the writer did not know the size."""


class _ChunkLayout(NamedTuple):
    """The chunk structure of a container format. Offsets and lengths are in bytes."""

    first_offset: int
    id_length: int
    size_field: struct.Struct
    alignment: int
    counted_header_length: int = 0
    """The bytes of a chunk's header that its size field includes."""


_LAYOUTS = {
    b"RIFF": _ChunkLayout(12, 4, struct.Struct("<I"), 2),
    b"RIFX": _ChunkLayout(12, 4, struct.Struct(">I"), 2),
    b"FORM": _ChunkLayout(12, 4, struct.Struct(">I"), 2),
    b"riff": _ChunkLayout(40, 16, struct.Struct("<Q"), 8, 24),
    b"caff": _ChunkLayout(8, 4, struct.Struct(">Q"), 1),
}


def repair_header(path: Path) -> tuple[mmap.mmap | None, str]:
    """Correct a data size in the header that is too small, without changing the file.

    Returns:
        A corrected in-memory view of the file, or None to read the file itself; and a warning
        or `""`.
    """
    with path.open("rb") as file:
        if not (magic := file.read(4)):
            return None, ""
        view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    if (layout := _LAYOUTS.get(magic)) is None:
        return None, TRUNCATED_WARNING if _is_truncated(view) else ""
    if (data_chunk := _find_data_chunk(view, layout)) is None:
        return None, ""
    data_start, declared_size = data_chunk
    available_size = len(view) - data_start
    data_end = data_start + declared_size
    if available_size < declared_size < _MIN_PLACEHOLDER_SIZE:
        return None, TRUNCATED_WARNING
    if view[data_end : data_end + 4] == magic:
        raise InputError(
            f"{path}: a second file's header follows the samples, and decoders ignore what comes "
            "after it. Save the parts as separate files, or join their samples."
        )
    max_padding = MAX_PADDING_BYTES if declared_size > 8 else 0
    if declared_size <= available_size and (
        available_size - declared_size <= max_padding or _has_chunk_at(view, data_end, layout)
    ):
        return None, ""
    size_field = layout.size_field
    if len(view) >= 2 ** (8 * size_field.size):
        return None, ""
    corrected_size = available_size + layout.counted_header_length
    size_field.pack_into(view, data_start - size_field.size, corrected_size)
    if magic == b"FORM":  # the only format whose outer size FFmpeg uses
        size_field.pack_into(view, 4, len(view) - 8)
    return view, UNFINISHED_WARNING if declared_size < available_size else ""


def _find_data_chunk(view: mmap.mmap, layout: _ChunkLayout) -> tuple[int, int] | None:
    """Return the offset and the declared size of the body of the chunk of samples, if any."""
    header_length = layout.id_length + layout.size_field.size
    body_start = layout.first_offset + header_length
    while body_start <= len(view):
        (raw_size,) = layout.size_field.unpack_from(view, body_start - layout.size_field.size)
        size = max(raw_size - layout.counted_header_length, 0)
        chunk_start = body_start - header_length
        if view[chunk_start : chunk_start + 4] in (b"data", b"SSND"):
            return body_start, size
        body_start += size + -size % layout.alignment + header_length
    return None


def _is_truncated(view: mmap.mmap) -> bool:
    """Return whether an Ogg file lacks its last page, or an MP3 file its declared byte count."""
    if view[:4] == b"OggS":
        flags_offset = view.rfind(b"OggS\0") + 5
        return not re.match(rb"[\4-\7]", view[flags_offset : flags_offset + 1])
    audio_start = 0
    if view[:3] == b"ID3":  # its length has seven bits in each byte
        audio_start = 10 + sum(byte << 7 * index for index, byte in enumerate(view[9:5:-1]))
    xing_header = re.match(
        rb"(?s)\xff.{12,37}(?:Xing|Info)\0\0\0[\3\7\13\17].{4}(.{4})",
        view[audio_start : audio_start + 60],
    )
    return bool(xing_header and int.from_bytes(xing_header[1]) > len(view) - audio_start + 2000)


def _has_chunk_at(view: mmap.mmap, end: int, layout: _ChunkLayout) -> bool:
    """Return whether an ID3 tag or a chunk starts at offset `end`, or after alignment padding."""
    return view[end : end + 3] == b"ID3" or any(
        re.fullmatch(rb"[\w ]{4}", view[offset : offset + 4])
        and offset + layout.id_length + layout.size_field.size <= len(view)
        and layout.size_field.unpack_from(view, offset + layout.id_length)[0] <= len(view) - offset
        for offset in (end, end + -end % layout.alignment)
    )
