"""Finding and decoding audio."""

import os
import struct
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
import soxr

from avec_compare.io import decoder
from avec_compare.io.audio import AudioReader, find_audio, read_audio, to_pcm, write_samples
from avec_compare.io.audio_info import probe_spans
from avec_compare.support.messages import InputError

TIMES = np.arange(48_000) / 16_000
CHIRP = 0.4 * np.sin(2 * np.pi * (200 * TIMES + 90 * TIMES**2)) * (1.2 + np.sin(9 * TIMES)) / 2
WAVEFORM = (to_pcm(CHIRP) / 32768).astype(np.float32)


def read_span(name, *span):
    return read_audio(Path(name), *span)


def encode_container(name, codec, rate=16_000, layout="mono", video=False, tracks=1):
    samples = np.tile(soxr.resample(WAVEFORM, 16_000, rate), (2 if layout == "stereo" else 1, 1))
    with av.open(name, "w") as file:
        video_stream = video and file.add_stream("mpeg4", rate=1, width=16, height=16)
        streams = [file.add_stream(codec, rate=rate, layout=layout) for _ in range(tracks)]
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.rate, frame.pts = rate, 0
            file.mux([*stream.encode(frame), *stream.encode(None)])
        if video_stream:
            file.mux(
                [*video_stream.encode(av.VideoFrame(16, 16, "yuv420p")), *video_stream.encode(None)]
            )
    return Path(name).read_bytes()


@pytest.mark.parametrize("rate", [8_000, 16_000, 44_100])
@pytest.mark.parametrize(
    ("name", "subtype", "channels"),
    [
        *(
            ("a.wav", subtype, 2)
            for subtype in ("PCM_U8", "PCM_24", "PCM_32", "DOUBLE", "ULAW", "ALAW")
        ),
        *((f"a.{suffix}", "PCM_16", 1) for suffix in ("wav", "flac", "aiff", "au", "caf", "rf64")),
        ("a.w64", "FLOAT", 2),
        ("a.aiff", "PCM_S8", 1),
        ("a.flac", "PCM_24", 2),
        ("a.wav", "PCM_24", 6),
        ("a.wav", "FLOAT", 9),
    ],
)
def test_reader_matches_libsndfile_for_spans_of_lossless_files(name, subtype, channels, rate):
    noise = np.random.default_rng(0).uniform(-0.4, 0.4, (200_000, channels))
    soundfile.write(name, noise, rate, subtype)
    mono = soundfile.read(name, dtype="float32", always_2d=True)[0].mean(axis=1)
    for start, end in ((0, None), (0.0123, 1.5), (170_001 / rate, 99)):
        expected = mono[round(start * rate) :][: end and round((end - start) * rate)]
        ((_, samples),) = AudioReader(Path(name), is_exact=True).iterate_spans([(start, end)])
        np.testing.assert_array_equal(samples, soxr.resample(expected, rate, 16_000))
    (info,) = probe_spans([(Path(name), 0, None)])
    assert (info.is_exact, info.warning) == (True, "")


def test_concatenated_flac_is_not_marked_as_seekable():
    soundfile.write("a.flac", WAVEFORM, 16_000)
    Path("a.flac").write_bytes(Path("a.flac").read_bytes() * 3)
    (info,) = probe_spans([(Path("a.flac"), 0, None)])
    assert (info.duration, info.is_exact) == (9, False)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.m4a", "aac", {"rate": 44_100}),
        ("a.mp4", "aac", {"video": True, "layout": "stereo"}),
        ("a.webm", "libopus", {"rate": 48_000}),
        ("a.mkv", "flac", {"rate": 22_050}),
        ("a.m4a", "alac", {}),
    ],
)
def test_read_audio_decodes_phone_and_video_formats(name, codec, options):
    encode_container(name, codec, **options)
    samples, warning = read_span(name)
    assert (len(samples), warning) == (pytest.approx(len(WAVEFORM), abs=800), "")
    assert np.corrcoef(samples[:40_000], WAVEFORM[:40_000])[0, 1] > 0.97
    assert find_audio(Path()) == [Path(name)]


def encode_mp3(rate=16_000, channels=1):
    soundfile.write("a.mp3", np.tile(soxr.resample(WAVEFORM, 16_000, rate), (channels, 1)).T, rate)
    return Path("a.mp3").read_bytes()


def test_read_audio_removes_mp3_encoder_delay():
    encode_mp3(44_100)
    assert np.corrcoef(read_span("a.mp3")[0], WAVEFORM)[0, 1] > 0.99


def test_span_of_lossy_file_equals_slice_of_whole_file():
    Path("long.mp3").write_bytes(encode_mp3() * 4)
    np.testing.assert_array_equal(
        read_span("long.mp3", 9, 10)[0], read_span("long.mp3")[0][144_000:160_000]
    )


def test_concatenated_mp3_with_different_rates_is_read_completely():
    mp3_files = encode_mp3(), encode_mp3(44_100, 2)
    Path("joined.mp3").write_bytes(mp3_files[0] + mp3_files[1] + mp3_files[0])
    samples, warning = read_span("joined.mp3")
    assert (len(samples) / 16_000, warning) == (pytest.approx(9, abs=0.4), "")


def test_duration_limit_uses_actual_mp3_duration_and_not_the_estimate(monkeypatch):
    soundfile.write("a.mp3", np.r_[0 * WAVEFORM, np.tile(WAVEFORM, 12)], 16_000)
    Path("a.mp3").write_bytes(Path("a.mp3").read_bytes().replace(b"Xing", bytes(4)) * 2)
    monkeypatch.setattr(decoder, "MAX_HOURS", 79 / 3600)
    assert len(read_span("a.mp3")[0]) >= 78 * 16_000
    monkeypatch.setattr(decoder, "MAX_HOURS", 30 / 3600)
    monkeypatch.delattr(decoder.Decoder, "iterate_blocks")
    with pytest.raises(InputError, match="longer than the limit"):
        read_span("a.mp3")


def test_flac_without_sample_count_is_read_completely():
    soundfile.write("a.flac", WAVEFORM, 16_000)
    data = bytearray(Path("a.flac").read_bytes())
    data[22:26] = bytes(4)
    Path("a.flac").write_bytes(data)
    np.testing.assert_array_equal(read_span("a.flac")[0], WAVEFORM)


@pytest.mark.parametrize("declared_size", [0, 8, 20_000])
@pytest.mark.parametrize(
    ("name", "chunk", "offset", "size_format"),
    [
        ("a.wav", b"data", 4, "<I"),
        ("a.aiff", b"SSND", 4, ">I"),
        ("a.w64", b"data", 16, "<Q"),
        ("a.caf", b"data", 4, ">Q"),
    ],
)
def test_undersized_data_chunk_is_read_completely_with_warning(
    name, chunk, offset, size_format, declared_size
):
    soundfile.write(name, WAVEFORM, 16_000)
    data = bytearray(Path(name).read_bytes())
    struct.pack_into(size_format, data, data.find(chunk) + offset, declared_size)
    Path(name).write_bytes(data)
    samples, warning = read_span(name)
    np.testing.assert_array_equal(samples, WAVEFORM)
    assert "longer than its header says" in warning
    assert Path(name).read_bytes() == data


@pytest.mark.parametrize("tail", [b"id3 \x00\x20\0\0" + b"x" * 8192, b"TAG" + b"x" * 125])
def test_trailing_tags_are_not_read_as_samples(tail):
    soundfile.write("a.wav", WAVEFORM, 16_000)
    Path("a.wav").write_bytes(Path("a.wav").read_bytes() + tail)
    samples, warning = read_span("a.wav")
    assert (len(samples), warning) == (len(WAVEFORM), "")


@pytest.mark.parametrize(
    "suffix", ["wav", "aiff", "w64", "au", "caf", "flac", "mp3", "rf64", "ogg"]
)
def test_truncated_file_is_read_with_warning(suffix):
    soundfile.write(path := Path(f"a.{suffix}"), np.tile(WAVEFORM, 5), 16_000)
    assert not read_span(path)[1]
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    samples, warning = read_span(path)
    assert len(samples) > len(WAVEFORM)
    assert "read as far as it goes" in warning


def test_samples_after_corrupt_frames_keep_their_positions():
    soundfile.write("a.flac", WAVEFORM, 16_000)
    data = Path("a.flac").read_bytes()
    Path("a.flac").write_bytes(data[: len(data) // 2] + data[len(data) // 2 + 3000 :])
    samples, warning = read_span("a.flac")
    np.testing.assert_array_equal(samples[40_000:], WAVEFORM[40_000:])
    assert "read as silence" in warning


def test_channels_in_opposite_phase_do_not_cancel():
    soundfile.write("a.wav", np.c_[WAVEFORM, -WAVEFORM], 16_000)
    samples, warning = read_span("a.wav")
    np.testing.assert_array_equal(samples, WAVEFORM)
    assert "opposite phase" in warning


@pytest.mark.parametrize("bits", [16, 24, 32])
def test_floats_on_integer_scale_are_rescaled(bits):
    soundfile.write("a.wav", WAVEFORM * 2 ** (bits - 1), 16_000, "FLOAT")
    samples, warning = read_span("a.wav")
    np.testing.assert_array_equal(samples, WAVEFORM)
    assert f"{bits}-bit" in warning


def test_second_audio_track_gives_warning():
    encode_container("a.mkv", "flac", tracks=2)
    assert "several sound tracks" in read_span("a.mkv")[1]


def test_to_pcm_saturates_beyond_full_scale():
    assert to_pcm(np.array([1, 1.7, -1, -3, 0.5])).tolist() == [32767, 32767, -32768, -32768, 16384]


def test_unreadable_file_error_names_the_file_and_reason():
    soundfile.write("nan.wav", np.full(4000, np.nan), 16_000, "FLOAT")
    soundfile.write("long.wav", np.zeros(7 * 3600), 1)
    soundfile.write("real.wav", WAVEFORM, 16_000)
    encode_container("mute.mp4", "aac", video=True, tracks=0)
    Path("empty.wav").touch()
    Path("text.mp3").write_text("not audio\n" * 99)
    Path("list.wav").write_text("ffconcat version 1.0\nfile real.wav\n")
    reasons = {"nan.wav": "not numbers", "long.wav": "limit of 6 hours", "gone.wav": "no such file"}
    reasons |= {"mute.mp4": "no audio track"}
    for name in ("empty.wav", "text.mp3", "list.wav", *reasons):
        (info,) = probe_spans([(Path(name), 0, None)])
        assert info.error.startswith(name)
        assert reasons.get(name, "not readable as audio") in info.error


@pytest.mark.parametrize("name", [b"caf\xe9.wav", b"concat:a.wav", b"50%d.wav", b"not an.mp3"])
def test_special_file_names_are_opened_as_local_files(name):
    soundfile.write("b.wav", WAVEFORM, 16_000)
    Path("b.wav").rename(os.fsdecode(name))
    (path,) = find_audio(Path())
    np.testing.assert_array_equal(read_span(path)[0], WAVEFORM)


def test_find_audio_follows_links_and_warns_of_skipped_entries(caplog):
    for name in ("in/b/1.WAV", "in/README", "in/labels.csv", "in/.2.wav", "out/3.m4a"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("in/linked").symlink_to("../out")
    expected = [Path("in/b/1.WAV"), Path("in/linked/3.m4a")]
    assert (find_audio(Path("in")), caplog.text) == (expected, "")
    Path("in/take.rec").touch()
    for link, target in {"in/a": "b", "out/loop": "../in", "in/up": "..", "in/me": "me"}.items():
        Path(link).symlink_to(target)
    assert find_audio(Path("in")) == expected
    assert all(name in caplog.text for name in ("take.rec", "in/a ", "linked/loop", "in/up", "me,"))


@pytest.mark.parametrize(
    "samples",
    [
        WAVEFORM.astype(float),
        to_pcm(WAVEFORM),
        to_pcm(WAVEFORM).astype(np.int32) << 16,
        to_pcm(WAVEFORM).tolist(),
        np.c_[WAVEFORM, WAVEFORM],
        np.array([WAVEFORM, WAVEFORM]),
    ],
)
def test_write_samples_round_trips_without_loss(samples):
    write_samples(Path("a.wav"), samples, 16_000)
    np.testing.assert_array_equal(read_span("a.wav")[0], WAVEFORM)


@pytest.mark.parametrize(
    ("samples", "rate"),
    [([], 8000), (["a"], 8000), (WAVEFORM, 0), (WAVEFORM, 44.1), (np.eye(99), 8000)],
)
def test_write_samples_rejects_invalid_samples_or_rate(samples, rate):
    with pytest.raises(InputError):
        write_samples(Path("a.wav"), samples, rate)


def test_concatenated_wav_files_are_refused():
    soundfile.write("a.wav", WAVEFORM, 16_000)
    Path("joined.wav").write_bytes(2 * Path("a.wav").read_bytes())
    with pytest.raises(InputError, match="second file's header"):
        read_span("joined.wav")
