"""Sample positions follow a player's time, and surround sound keeps its level."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from avec_compare.corpus.corpus import Item
from avec_compare.features.cache import FeatureCache
from avec_compare.features.spectrograms import SpectrogramExtractor
from avec_compare.io.arrays import write_arrays
from avec_compare.io.audio import read_audio, to_pcm
from avec_compare.io.files import hash_values
from avec_compare.support.messages import InputError

SAMPLE_RATE, FRAME_LENGTH = 48_000, 960
TIMES = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
WAVEFORM = (np.where(TIMES < 3, 0.1, 0.8) * np.sin(2 * np.pi * 440 * TIMES)).astype(np.float32)
"""A tone that gets louder after 3 s."""
TONE = to_pcm(WAVEFORM[::3] / 2) / np.float32(32768)


def write_container(name, *codecs, shift_time=lambda time: time, has_video=False):
    """Write WAVEFORM once for each codec. `shift_time` maps each packet's timestamp."""
    with av.open(name, "w") as container:
        streams = [container.add_stream(codec, SAMPLE_RATE, layout="mono") for codec in codecs]
        if has_video:
            video = container.add_stream("mpeg4", rate=25, width=16, height=16)
            container.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode(None)])
        for stream in streams:
            packets = []
            for start in range(0, len(WAVEFORM), FRAME_LENGTH):
                samples = WAVEFORM[None, start : start + FRAME_LENGTH]
                frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
                frame.rate, frame.pts = SAMPLE_RATE, start
                frame.time_base = Fraction(1, SAMPLE_RATE)
                packets += stream.encode(frame)
            for packet in [*packets, *stream.encode(None)]:
                time = shift_time(float(packet.pts * packet.time_base))
                packet.pts = packet.dts = round(time / packet.time_base)
                container.mux(packet)
    return Path(name)


def write_surround(name, layout, channels):
    with av.open(name, "w") as container:
        codec = "flac" if name.endswith("flac") else "pcm_s16le"
        stream = container.add_stream(codec, 16_000, layout=layout)
        frame = av.AudioFrame.from_ndarray(to_pcm(channels).reshape(1, -1), "s16", layout)
        frame.rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return Path(name)


def get_onset(path):
    return np.argmax(np.abs(read_audio(path)[0]) > 0.5) / 16_000


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ts", "mp2"), ("a.flv", "aac"), ("a.mkv", "pcm_u8"), ("a.mpg", "mp2"), ("a.mp4", "aac")],
)
def test_timestamp_gap_becomes_silence(name, codec):
    path = write_container(name, codec, shift_time=lambda time: time + 2 * (time >= 1))
    assert get_onset(path) == pytest.approx(5, abs=0.05)
    samples, warning = read_audio(path, 1.6, 2.8)
    assert not samples.any()
    assert "read as silence" in warning


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_small_timestamp_errors_do_not_accumulate(factor):
    path = write_container("a.mkv", "pcm_s16le", shift_time=lambda time: factor * time)
    assert get_onset(path) == pytest.approx(3 * factor, abs=0.11)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mkv", "flac"), ("a.ts", "mp2")])
def test_delayed_track_counts_from_the_start_of_the_video(name, codec):
    path = write_container(name, codec, shift_time=lambda time: time + 2, has_video=True)
    assert get_onset(path) == pytest.approx(5, abs=0.05)
    assert read_audio(path)[1] == ""


@pytest.mark.parametrize("second_start", [0, 5000])
def test_joined_streams_play_on_without_a_pause(second_start):
    first = write_container("a.ts", "mp2", shift_time=lambda time: time + 100)
    second = write_container("b.ts", "mp2", shift_time=lambda time: time + second_start)
    Path("joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert len(read_audio(Path("joined.ts"))[0]) / 16_000 == pytest.approx(8, abs=0.1)


def test_track_without_a_decoder_is_skipped():
    for path in (write_container("a.mov", "alac", "aac"), write_container("b.mov", "alac")):
        path.write_bytes(path.read_bytes().replace(b"alac", b"apac"))
    assert get_onset(Path("a.mov")) == pytest.approx(3, abs=0.05)
    with pytest.raises(InputError, match="no decoder"):
        read_audio(Path("b.mov"))


def test_track_whose_packets_do_not_decode_is_skipped():
    path = write_container("a.mkv", "mp2", "flac")
    path.write_bytes(path.read_bytes().replace(b"A_MPEG/L2", b"A_TRUEHD\0"))
    assert get_onset(path) == pytest.approx(3, abs=0.01)


def test_64_bit_integer_samples_are_read():
    with av.open("a.wav", "w") as container:
        stream = container.add_stream("pcm_s64le", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(TONE[None], "flt", "mono")
        frame.rate, frame.pts = 16_000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    np.testing.assert_array_equal(read_audio(Path("a.wav"))[0], TONE)


@pytest.mark.parametrize(
    ("name", "layout", "channel_index", "weight"),
    [("a.flac", "5.1", 2, 1), ("a.wav", "7.1", 2, 1), ("a.wav", "5.1", 0, 0.5**0.5)],
)
def test_surround_channels_have_ffmpeg_weights(name, layout, channel_index, weight):
    channels = np.zeros((len(TONE), av.AudioLayout(layout).nb_channels))
    channels[:, channel_index] = TONE
    channels[:, 3] = TONE[::-1]  # the low-frequency effects channel is left out
    samples, _ = read_audio(write_surround(name, layout, channels))
    np.testing.assert_allclose(samples, weight * TONE, atol=1e-6)


def test_copies_of_one_channel_keep_their_level():
    soundfile.write("a.flac", np.tile(TONE, (8, 1)).T, 16_000)
    samples, warning = read_audio(Path("a.flac"))
    np.testing.assert_array_equal(samples, TONE)
    assert warning == ""


def test_features_cached_from_the_mean_of_surround_channels_are_not_reused():
    path = write_surround("a.flac", "5.1", np.outer(TONE, [0, 0, 1, 0, 0, 0]))
    cache, item, extractor = (
        FeatureCache(1, Path("cache")),
        Item("a", path),
        SpectrogramExtractor("raw", 0.01, 0),
    )
    key = hash_values(1, extractor.key, cache.audio_index.hash_item(item))
    write_arrays(Path("cache/features", key[:2], f"{key}.npz"), {"rows": TONE / 6})
    np.testing.assert_allclose(cache.load_array(extractor, item, "rows").ravel(), TONE, atol=1e-3)
