"""Tables of spans for a timeline."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

import avec_compare as ac
from avec_compare.io.span_tables import read_spans, read_turns

EXPECTED = ((0, 1), (1, 2), (2, 3))


def write_spans(text):
    Path("spans.txt").write_text(text.replace("|", "\n"))
    return Path("spans.txt")


@pytest.mark.parametrize(
    "text",
    [
        "0.000000\t1.000000\t5|1.000000\t2.000000\t3|2.000000\t3.000000\t4",
        "0\t1\t5|1\t2\t3|2\t3\t4",
        "0\t1\tcalm|\\\t120.0\t3400.0|1\t2\tstart|\\\t90.0\t3000.0|2\t3\tend",
        "0\t1\tcalm|1\t2\t|2\t3\t7",
        "1,0.0,1.0|2,1.0,2.0|3,2.0,3.0",
        "1,0,1|2,1,2|3,2,3",
        "Interview|Begin Time (s),End Time (s),rating|0,1,5|1,2,3|2,3,4",
        "end_ms,start_ms|1000,0|2000,1000|3000,2000",
        "onset,duration|0,1|1,1|2,1",
        "von;bis|0;1|1;2|2;3",
        "id,start,end|1,0,1|2,1,2|3,2,3",
        "name,start,end|intro,0,1|question,1,2|answer,2,3",
        "file,start,end|talk.wav,0,1|talk,1,2|audio/Talk.wav,2,3",
    ],
)
def test_span_table_gives_all_spans(text, caplog):
    path = write_spans(text)
    assert read_spans(path, ["audio/talk.wav"]) == {"audio/talk.wav": EXPECTED}
    assert read_turns(path) == EXPECTED
    assert caplog.text == ""


@pytest.mark.parametrize("header", ["", "file,start,end|", "video,start,end|"])
def test_spans_of_other_recordings_get_a_notice(header, caplog):
    path = write_spans(f"{header}a.wav,0,1|b.wav,1,2|a.wav,2,3")
    assert read_spans(path, ["a.wav"]) == {"a.wav": ((0, 1), (2, 3))}
    assert "1 of 3 spans are not predicted" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2|2,3,4", "Add the header"),
        ("start_frame,end_frame|0,2|2,4", "Add the header"),
        ("speaker,t0,t1,score|a,0.5,1.5,2.5", "Add the header"),
        ("start,rating|0,5|1,3", "no column is called end"),
        ("start,end|0,1|2,", "line 3"),
        ("start,end|0,1|2,2", "line 3: the span at 2 s is empty"),
        ("0.5,x|1.5,2.5", "line 1"),
        ("file,start,end|a.wav,0,1|,1,2", "line 3: the span has no file name"),
    ],
)
def test_ambiguous_or_incomplete_span_table_is_refused(text, message):
    with pytest.raises(ac.InputError, match=message):
        read_spans(write_spans(text), ["a.wav"])


@pytest.mark.slow
def test_timeline_has_a_row_for_each_span_and_refuses_late_ends(svm):
    soundfile.write("a.wav", np.random.default_rng(0).normal(0, 0.1, 63_000), 16_000)
    path = write_spans("start,end|0,1|0,1|3,4")
    frame = ac.predict_timeline(svm, "a.wav", spans=path, jobs=1).to_frame()
    assert frame["end"].tolist() == [1, 1, 4]
    assert frame.iloc[0].equals(frame.iloc[1])
    with pytest.raises(ac.InputError, match="there are no spans"):
        ac.predict_timeline(svm, "a.wav", spans=write_spans("start,end"), jobs=1)
    with pytest.raises(ac.InputError, match=r"from 2 to 3000 s ends after a\.wav"):
        ac.predict_timeline(svm, "a.wav", spans=write_spans("0,1|2,3000"), jobs=1)
