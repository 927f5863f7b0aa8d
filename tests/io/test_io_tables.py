"""Tables in any common dialect give the same result, or an error that names the reason."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import avec_compare as ac
from avec_compare.corpus.label_files import read_labels
from avec_compare.corpus.manifest import Manifest
from avec_compare.io import arff, tables
from avec_compare.io.span_tables import read_spans, read_turns

LABELS = [["test_0001.wav", "sad"], ["test_0002.wav", "angry"], ["test_0003.wav", "neutral"]]
CONTOUR = [["Test_DE_01", f"{t / 10}", f"{t / 8 - 0.25}", "0.5", "1.e-05"] for t in range(6)]
TURNS = [["0.5", "3.25"], ["4.5", "7.75"], ["9.5", "12.5"]]


@st.composite
def draw_table_bytes(draw, header, rows):
    """Draw the bytes of a table in a random dialect, encoding and row order."""
    separator = draw(st.sampled_from([",", ";", "\t"]))
    rows = draw(st.permutations(rows))
    if separator != "," and draw(st.booleans()):
        rows = [
            [c if tables.parse_number(c) is None else c.replace(".", ",") for c in r] for r in rows
        ]
    if draw(st.booleans()):
        rows = [[row[0].removesuffix(".wav"), *row[1:]] for row in rows]
    if draw(st.booleans()):
        rows = [header, *rows]
        if draw(st.booleans()):
            rows = [[str(index - 1) if index else "", *row] for index, row in enumerate(rows)]
        if draw(st.booleans()):
            rows = [[*row, "fine" if index else "remark"] for index, row in enumerate(rows)]
    case = draw(st.sampled_from([str, str.upper, str.lower]))
    cell_template = draw(st.sampled_from(["{}", " {} ", '"{}"', "'{}'"]))
    lines = [separator.join(cell_template.format(case(cell)) for cell in row) for row in rows]
    if draw(st.booleans()):
        lines.insert(2, draw(st.sampled_from(["", separator * (len(rows[0]) - 1)])))
    if draw(st.booleans()):
        lines.insert(0, "Results of the second attempt")
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines)
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])))


def read_predictions(path):
    return read_labels(path, "predictions", Manifest()).corpus.labels


def read_from_bytes(reader, name, content):
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, name).write_bytes(content)
        return reader(Path(directory, name))


@pytest.mark.slow
@given(draw_table_bytes(["file_name", "prediction"], LABELS))
def test_class_predictions_are_read_in_any_dialect(content):
    labels = read_from_bytes(read_predictions, "p.csv", content).labels
    assert (
        sorted([name.lower()[:9] + ".wav", label.lower()] for name, label in labels.items())
        == LABELS
    )


@pytest.mark.slow
@given(draw_table_bytes(["name", "timestamp", "arousal", "valence", "liking"], CONTOUR))
def test_contours_are_read_in_any_dialect(content):
    contours = read_from_bytes(read_predictions, "Test_DE_01.csv", content)
    expected = np.array([row[1:] for row in CONTOUR], dtype=float)
    assert contours.targets == ("arousal", "valence", "liking")
    np.testing.assert_array_equal(contours.recordings["Test_DE_01"].times, expected[:, 0])
    np.testing.assert_array_equal(contours.values, expected[:, 1:])


@given(draw_table_bytes(["start", "end"], TURNS))
def test_turns_are_read_in_any_dialect(content):
    assert read_from_bytes(read_turns, "t.csv", content) == ((0.5, 3.25), (4.5, 7.75), (9.5, 12.5))


def test_read_turns_ignores_leading_name_and_trailing_text():
    Path("t.csv").write_text("'Train_DE_01';0.5;2;ja, gut; oder\n'Train_DE_01';3;4.5;nein\n")
    assert read_turns(Path("t.csv")) == ((0.5, 2), (3, 4.5))


def test_read_spans_groups_rows_by_file():
    Path("s.csv").write_text("file,start,end,class\na,0:03,0:04,x\nb,1,2,y\na,0,1.5,z\n")
    assert read_spans(Path("s.csv"), ["a", "b"]) == {"a": ((0, 1.5), (3, 4)), "b": ((1, 2),)}


def test_contour_columns_are_selected_by_header():
    Path("a.csv").write_text("time;valence;arousal\n0;1;2\n0.1;3;4\n")
    contours = read_predictions(Path("a.csv"))
    assert contours.with_targets(["arousal"]).values.ravel().tolist() == [2, 4]


names = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=12)


@given(names)
def test_arff_round_trips_any_name(name):
    header = arff.format_header(
        name, [arff.Attribute("name", "string"), arff.Attribute("x", "numeric")]
    )
    content = f"{header}{arff.quote_text(f'a{name}z')},1\n".encode()
    assert read_from_bytes(arff.read_arff, "a.arff", content).rows == [[f"a{name}z", "1"]]


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@SUM(A1)"])
def test_format_csv_escapes_formula_like_names(name):
    text = tables.format_csv([["file", "class"], [name, "x"]])
    assert text.splitlines()[1].startswith("'")
    assert read_from_bytes(read_predictions, "p.csv", text.encode()).names == (name,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("test_0001,sad\ntest_0002,angry\n", r"1 missing \(test_0003.wav\)"),
        (
            "test_0001,sad\ntest_0002,sad\ntest_0003,sad\nTEST_0009,sad\n",
            r"unexpected \(TEST_0009\)",
        ),
        (
            "test_0001,sad\ntest_0002,sad\nTest_0001.wav,sad\n",
            "line 4: Test_0001.wav is repeated from line 2",
        ),
        (
            "test_0001,sad\ntest_0002,sadd\ntest_0003,sad\n",
            "test_0002 has the unknown label 'sadd'",
        ),
        ("test_0001,sad\ntest_0002,\ntest_0003,sad\n", "line 3: test_0002 has no label"),
        ("test_0001,sad\ntest_0002,sad,happy\ntest_0003,sad\n", "line 3: 3 cells"),
        ("", "no rows"),
    ],
)
def test_invalid_class_predictions_error_names_the_row(rows, message):
    Path("gold.tsv").write_text("".join(f"{name}\t{label}\n" for name, label in LABELS))
    Path("p.csv").write_text("file_name,prediction\n" + rows)
    with pytest.raises(ac.InputError, match=rf"p\.csv.*{message}"):
        ac.score("p.csv", "gold.tsv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0;1 0.1;2 0.2;3", "Test_DE_01 is too short"),
        ("0;1 0.2;2 0.4;3 0.6;4", "a row every 0.2 s"),
        ("0;1 0.1;2 0.2;2 0.4;3 0.5;4 0.6;1", "no row at 0.3 s"),
        ("0;1 0.1;nan 0.2;3", "line 2: column 3 needs a finite number"),
        ("0;x 0.1;2 0.2;3", "line 1: column 3 needs a number, not 'x'"),
        ("0;1 0.1;2 0.1;3", "line 3: the time 0.1 is repeated"),
        ("0;1.5 0.1;1,234 0.2;3", "line 2: '1,234' has a comma"),
    ],
)
def test_invalid_contour_error_names_the_row(rows, message):
    for directory in ("gold", "valence"):
        Path(directory).mkdir()
    Path("gold/Test_DE_01.csv").write_text("".join(";".join(row) + "\n" for row in CONTOUR))
    Path("valence/Test_DE_01.csv").write_text("".join(f"Test_DE_01;{r}\n" for r in rows.split()))
    with pytest.raises(ac.InputError, match=message):
        ac.score("valence", "gold")


def test_read_table_rejects_binary_file():
    Path("a.csv").write_bytes(b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x81\x90")
    with pytest.raises(ac.InputError, match="not a text file"):
        tables.read_table(Path("a.csv"))


def test_read_table_rejects_files_beyond_the_size_limits():
    with Path("huge.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    Path("long.csv").write_text("1\n" * 5_000_001)
    for name, message in {"huge.csv": "1 GiB", "long.csv": "5,000,000 rows"}.items():
        with pytest.raises(ac.InputError, match=message):
            tables.read_table(Path(name))
