"""Predicting files, samples and long recordings."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from assertions import raises_input_error

import avec_compare as ac
from avec_compare.features import speech


@pytest.mark.slow
def test_path_list_and_waveform_inputs_give_the_same_table(svm, atypical):
    path = atypical.root / "wav/test_0001.wav"
    floats, integers = (soundfile.read(path, dtype=dtype)[0] for dtype in ("float32", "int16"))
    audio_arguments = [(path, None), ([str(path)], None), (floats, 16_000), ([integers], 16_000)]
    frames = [
        ac.predict(svm, audio, rate=rate).to_frame().drop(columns="file")
        for audio, rate in audio_arguments
    ]
    for frame in frames[1:]:
        pd.testing.assert_frame_equal(frame, frames[0])
    with raises_input_error("with their rate"):
        ac.predict(svm, floats)


@pytest.fixture
def talk_spans(atypical):
    """Write talk.wav, of six test clips with pauses between them, and return each clip's span."""
    parts = []
    spans = []
    start = 1.0
    for number in range(1, 7):
        waveform = soundfile.read(atypical.root / f"wav/test_{number:04d}.wav")[0]
        parts += [np.zeros(16_000), waveform]
        spans.append((round(start, 3), round(start + len(waveform) / 16_000, 3)))
        start = spans[-1][1] + 1
    soundfile.write("talk.wav", np.concatenate(parts), 16_000)
    return spans


@pytest.mark.slow
def test_timeline_of_explicit_spans_matches_the_clip_predictions(cli, svm, talk_spans):
    pd.DataFrame(talk_spans, columns=["start", "end"]).to_csv("spans.csv", index=False)
    arguments = "predict", svm.directory, "talk.wav", "--timeline", "--spans"
    cli(*arguments, "spans.csv", "--out", "t.csv", "--plot", "t.png")
    table = pd.read_csv("t.csv")
    assert list(table.columns[:4]) == ["file", "start", "end", "class"]
    np.testing.assert_allclose(table.iloc[:, 4:], svm.predictions["test"].scores[:6], atol=1e-5)
    assert Path("t.png").read_bytes().startswith(b"\x89PNG")
    assert cli(*arguments, "t.csv").stdout == Path("t.csv").read_text()


@pytest.mark.slow
def test_timeline_uses_the_detected_segments(cli, svm, talk_spans, monkeypatch):
    monkeypatch.setattr(speech, "find_speech_spans", lambda path, max_seconds: talk_spans[:2])
    table = pd.read_csv(io.StringIO(cli("predict", svm.directory, "talk.wav", "--timeline").stdout))
    assert list(zip(table.start, table.end, strict=True)) == talk_spans[:2]


@pytest.mark.slow
def test_faint_noise_gets_no_segment_and_a_long_file_a_warning(cli, svm):
    soundfile.write("noise.wav", np.random.default_rng(0).normal(0, 0.002, 160_000), 16_000)
    result = cli("predict", svm.directory, "noise.wav", "--timeline", "--plot", "t.svg")
    assert result.stdout == "file,start,end,class,angry,happy,neutral,sad\n"
    assert "no speech in noise.wav" in result.stderr
    assert "--timeline" in cli("predict", svm.directory, "noise.wav").stderr


@pytest.mark.slow
def test_cache_reports_its_size_and_clears_only_its_own_files(cli, svm, atypical, monkeypatch):
    monkeypatch.setenv("AVEC_COMPARE_CACHE", "cache")
    ac.predict(svm, atypical.root / "wav/test_0001.wav")
    Path("cache/thesis.tex").write_text("mine")
    assert ac.cache().byte_count > 6373 * 4
    assert str(Path("cache").resolve()) in cli("cache", "--clear").stdout
    assert [path.name for path in Path("cache").iterdir()] == ["thesis.tex"]
