"""Decoding a local audio or video file with FFmpeg, a block of samples at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate, chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.headers import TRUNCATED_WARNING, repair_header
from avec_compare.io.limits import MAX_AUDIO_BYTES, MAX_HOURS, check_size
from avec_compare.io.track_clock import TrackClock
from avec_compare.support.messages import InputError
from avec_compare.support.parallel import split_into_batches

if TYPE_CHECKING:
    from av import AudioFrame, AudioLayout, AudioStream
    from av.container import InputContainer

BLOCK_LENGTH = 2**16

_EXACT_FORMATS = ("wav", "w64", "aiff", "au", "caf", "flac", "nistsphere")
"""Containers whose timestamps are sample indices."""
_OTHER_FORMATS = "aac,ac3,amr,ape,asf,avi,eac3,flv,matroska,mov,mp3,mpeg,mpegts,ogg,wv"
_TIMESTAMPED_FORMATS = ("asf", "avi", "flac", "flv", "matroska", "mov", "mpeg", "mpegts", "ogg")
"""Containers that store timestamps. For the others, FFmpeg estimates them."""
_CONTAINER_OPTIONS = {
    # A playlist, whatever it is called, could name other files and addresses.
    "format_whitelist": ",".join([*_EXACT_FORMATS, _OTHER_FORMATS]),
    "protocol_whitelist": "file",
}
_FAST_PROBE_OPTIONS = {"max_probe_packets": "1", "analyzeduration": "1"}
"""For formats whose header names the codec, where probing would take most of the time."""


def _make_unreadable_error(path: Path, reason: object) -> InputError:
    """Return the error for a file that cannot be decoded."""
    return InputError(f"{path}: not readable as audio: {reason}.")


def to_floats(samples: Array) -> Array:
    """Convert `samples` to float32 with full scale at 1. Integers span the range of their type."""
    floats = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        floats /= 2 ** (8 * samples.itemsize - 1)
        floats -= samples.dtype.kind == "u"
    return floats


@contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    """Open the first decodable audio track of `path`. FFmpeg's errors become `InputError`."""
    import av

    check_size(path, MAX_AUDIO_BYTES)
    try:
        view, warning = repair_header(path)
        probe_options = _FAST_PROBE_OPTIONS if path.suffix.lower() in (".wav", ".flac") else {}
        open_container = partial(
            av.open, mode="r", container_options=_CONTAINER_OPTIONS | probe_options
        )
        with open_container(view or f"file:{path}") as container:
            reopen = partial(open_container, f"file:{path}")
            decoder = Decoder(path, container, _select_track(path, container, reopen), warning)
            if (
                not decoder.header_duration
                and (container.duration or 0) > MAX_HOURS * 3600 * av.time_base
            ):
                with reopen() as probe:  # far faster than decoding
                    packets = probe.demux(probe.streams[decoder.track.index])
                    elapsed_ticks = accumulate(packet.duration or 0 for packet in packets)
                    for tick in islice(elapsed_ticks, 0, None, 1000):
                        decoder.check_duration(float(tick * (decoder.track.time_base or 0)))
            yield decoder
    except (av.FFmpegError, OSError) as error:
        raise _make_unreadable_error(path, error.strerror) from None


def _select_track(
    path: Path, container: InputContainer, reopen: Callable[[], InputContainer]
) -> AudioStream:
    """Return the first audio track that FFmpeg can decode. `reopen` opens the file again."""
    if not container.streams.audio:
        raise _make_unreadable_error(path, "it has no audio track")
    tracks = [track for track in container.streams.audio if track.codec_context is not None]
    if not tracks:
        raise _make_unreadable_error(path, "FFmpeg has no decoder for the codec of its audio track")
    for track in tracks[:-1]:
        with reopen() as probe:
            if _has_decodable_packet(probe, track.index):
                return track
    return tracks[-1]


def _has_decodable_packet(container: InputContainer, stream_index: int) -> bool:
    """Return whether any packet of the stream decodes to a frame."""
    import av

    for packet in container.demux(container.streams[stream_index]):
        with suppress(av.FFmpegError):
            if packet.decode():
                return True
    return False


class Decoder:
    """An audio track at its own rate, whose sample positions follow the time of a player."""

    def __init__(
        self, path: Path, container: InputContainer, track: AudioStream, warning: str
    ) -> None:
        import av

        self.path = path
        self.container = container
        self.track = track
        self.warning = warning
        if len(container.streams.audio) > 1:
            self.warning = "several sound tracks, of which the first decodable one is read"
        codec = track.codec_context
        format_name = container.format.name
        self.rate = codec.sample_rate
        self.position = 0
        self._last_frame_end = 0
        if self.rate <= 0:
            raise _make_unreadable_error(path, "it has no sample rate")
        self.is_exact = format_name in _EXACT_FORMATS and codec.name.startswith(("pcm_", "flac"))
        """Whether the track is lossless, and seekable to any sample."""
        self._layout: AudioLayout | None = None
        self._track_clock: TrackClock | None = None
        if format_name.partition(",")[0] in _TIMESTAMPED_FORMATS:
            start = None
            if len(container.streams) > 1 and format_name not in _EXACT_FORMATS:
                start = (
                    None if container.start_time is None else container.start_time / av.time_base
                )
            self._track_clock = TrackClock(
                self.rate, start, format_name in ("mpeg", "mpegts", "ogg")
            )
        # Other lengths, as of an MP3 file, can be estimates from the bit rate.
        has_duration = format_name in _EXACT_FORMATS or "mov" in format_name
        duration_ticks = (track.duration or 0) if has_duration else 0
        self.header_duration = float(duration_ticks * (track.time_base or 0))
        self.check_duration(self.header_duration)

    def iterate_blocks(self, start_sample: int = 0) -> Iterator[tuple[int, Array]]:
        """Yield each block's start position and its floats, shape (samples, channels).

        Decoding starts at or before `start_sample`, which must be 0 unless `is_exact`.
        """
        should_seek = start_sample > BLOCK_LENGTH
        if should_seek:
            self.container.seek(start_sample - BLOCK_LENGTH, stream=self.track)
        frames = self._decode_frames()
        if (frame := next(frames, None)) is not None:
            self.position = (frame.pts or 0) if should_seek else 0
            self._layout = frame.layout
            converted = self._convert_frames(chain([frame], frames), frame.layout)
            for frame_arrays in split_into_batches(
                self._align_frames(converted), len, BLOCK_LENGTH
            ):
                block = np.concatenate(frame_arrays)
                if not np.isfinite(block).all():
                    raise _make_unreadable_error(self.path, "it holds samples that are not numbers")
                self.check_duration((self.position + len(block)) / self.rate)
                self.position += len(block)
                yield self.position - len(block), block
        elif not should_seek and (self.warning or not self.is_exact):
            raise _make_unreadable_error(self.path, "none of it can be decoded")
        if self.position / self.rate < self.header_duration - (0.01 if self.is_exact else 0.2):
            self.warning = TRUNCATED_WARNING
        self.is_exact &= self._last_frame_end == self.position  # false if files were joined

    def _decode_frames(self) -> Iterator[AudioFrame]:
        """Yield the track's frames. Corrupt packets are skipped, and set `warning`."""
        import av

        for packet in self.container.demux(self.track):
            try:
                for frame in packet.decode():
                    self._last_frame_end = (frame.pts or 0) + frame.samples
                    yield frame
            except av.FFmpegError:
                if not any(tag in bytes(packet) for tag in (b"ID3", b"TAG")):  # where files join
                    self.warning = self.warning or "damaged, so read without the parts that are"

    def _convert_frames(
        self, frames: Iterator[AudioFrame], layout: AudioLayout
    ) -> Iterator[tuple[float | None, Array]]:
        """Yield each frame's timestamp and samples, at the track's first rate and `layout`.

        Files that were joined may change both. PyAV has no arrays of 64-bit integer samples.
        """
        import av

        channel_count = layout.nb_channels

        def get_format(frame: AudioFrame) -> tuple[int, int, bool]:
            return frame.sample_rate, frame.layout.nb_channels, frame.format.name.startswith("s64")

        for frame_format, run in groupby(frames, get_format):
            if frame_format != (self.rate, channel_count, False):
                convert = av.AudioResampler("flt", layout, self.rate).resample
                run = chain.from_iterable(map(convert, chain(run, [None])))
            for frame in run:
                samples = frame.to_ndarray()
                is_planar = frame.format.is_planar
                yield frame.time, samples.T if is_planar else samples.reshape(-1, channel_count)

    def _align_frames(self, frames: Iterator[tuple[float | None, Array]]) -> Iterator[Array]:
        """Yield the frames as floats, with silence where a delay or a gap leaves no samples."""
        for timestamp, samples in frames:
            if self._track_clock is not None:
                is_first = self._track_clock.sample_count == 0
                correction = self._track_clock.align_frame(timestamp, len(samples))
                if correction > 0:
                    self.check_duration(correction / self.rate)
                    if not is_first:
                        self.warning = "parts are damaged or missing, and are read as silence"
                    for start in range(0, correction, BLOCK_LENGTH):
                        shape = min(correction - start, BLOCK_LENGTH), samples.shape[1]
                        yield np.zeros(shape, np.float32)
                elif correction < 0:
                    self.warning = (
                        self.warning or "timestamps overlap, so the excess samples are dropped"
                    )
                    samples = samples[-correction:]
            if len(samples):
                yield to_floats(samples)

    def get_downmix_weights(self) -> Array | None:
        """Return each channel's weight in FFmpeg's down-mix to mono, once decoding has started.

        Returns None unless the file names the loudspeakers of more than two channels.
        """
        import av

        layout = self._layout
        if layout is None or layout.nb_channels <= 2:
            return None
        if not {"FL", "FR", "FC"} & {channel.name for channel in layout.channels}:
            return None
        impulses = np.eye(layout.nb_channels, dtype=np.float32).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(impulses, "flt", layout)
        frame.sample_rate = self.rate
        try:
            (mixed,) = av.AudioResampler("flt", "mono", self.rate).resample(frame)
        except av.FFmpegError:  # FFmpeg has no down-mix for asymmetric layouts
            return None
        return np.asarray(mixed.to_ndarray()[0])

    def check_duration(self, seconds: float) -> None:
        """Raise `InputError` if `seconds` exceeds `MAX_HOURS`."""
        if seconds > MAX_HOURS * 3600:
            raise InputError(f"{self.path}: longer than the limit of {MAX_HOURS} hours.")
