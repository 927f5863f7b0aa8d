"""Column selection and label normalization when prediction and gold tables are scored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from assertions import raises_input_error

import avec_compare as ac
from avec_compare.corpus.label_files import read_labels
from avec_compare.corpus.label_normalization import find_typos
from avec_compare.corpus.manifest import Manifest
from avec_compare.io.names import resolve_ids


def write_table(path, header, rows, encoding="utf-8"):
    lines = [header, *(row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)]
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(filter(None, lines)) + "\n", encoding)
    return path


def write_labels(path, labels, column_name="label", **options):
    return write_table(
        path, f"file,{column_name}", [(f"c{i}.wav", x) for i, x in enumerate(labels)], **options
    )


def score_files(*arguments, **options):
    return ac.score(*arguments, resamples=10, **options).as_dict()


def compute_cccs(*arguments, **options):
    (scores,) = score_files(*arguments, **options)["ccc"].values()
    return {name: round(value, 2) for name, value in scores.items()}


CLASS_PAIR_ROWS = ["a,calm,tense", "b,tense,calm", "c,calm,calm", "d,tense,calm"]
NEGATED_VALUE_ROWS = [(i, i - 4.5, 4.5 - i) for i in range(10)]


@pytest.mark.parametrize(
    "column_names",
    [
        "label,predicted_label",
        "label,prediction",
        "y_true,y_pred",
        "y,y_pred",
        "True Label,Predicted Label",
        "emotion,emotion_pred",
        "gold,predictedClass",
        "reference,hypothesis",
        "target,pred",
    ],
)
def test_class_columns_of_one_table_are_scored_against_each_other(column_names):
    combined_path = write_table("both.csv", f"file,{column_names}", CLASS_PAIR_ROWS)
    gold = write_table(
        "gold.csv", "file,label", [row.rpartition(",")[0] for row in CLASS_PAIR_ROWS]
    )
    assert (
        score_files(combined_path, combined_path)["uar"]
        == score_files(combined_path, gold)["uar"]
        == 0.25
    )


@pytest.mark.parametrize(
    "column_names", ["label,svm", "emotion,class", "human,prediction", "label,svm_pred"]
)
def test_ambiguous_label_and_prediction_names_need_an_override(column_names):
    combined_path = write_table("both.csv", f"file,{column_names}", CLASS_PAIR_ROWS)
    with raises_input_error(r"--column (label|prediction)=HEADER"):
        score_files(combined_path, combined_path)
    columns = dict(zip(("label", "prediction"), column_names.split(","), strict=True))
    assert score_files(combined_path, combined_path, columns=columns)["uar"] == 0.25


@pytest.mark.parametrize(
    "column_names",
    [
        "arousal,arousal_pred",
        "arousal_true,arousal",
        "gold_arousal,pred_arousal",
        "arousal,prediction",
    ],
)
def test_value_columns_of_one_table_are_scored_against_each_other(column_names):
    clips = write_table(
        "clips.csv", f"file,{column_names}", [(f"c{i}", *rest) for i, *rest in NEGATED_VALUE_ROWS]
    )
    write_table("both/r.csv", f"time,{column_names}", NEGATED_VALUE_ROWS)
    write_table("gold/r.csv", "time,arousal", [row[:2] for row in NEGATED_VALUE_ROWS])
    assert compute_cccs(clips, clips, values=["arousal"]) == {"arousal": -1}
    assert compute_cccs("both", "both") == compute_cccs("both", "gold") == {"arousal": -1}


@pytest.mark.parametrize("name", ["arousal", "effort"])
def test_integer_columns_of_one_dimension_are_scored_as_values(name):
    combined_path = write_table("t.csv", f"file,{name},pred_{name}", ["a,1,3", "b,2,2", "c,3,1"])
    assert compute_cccs(combined_path, combined_path) == {name: -1}


def test_value_columns_without_a_dimension_name_are_scored():
    write_table("both/r.csv", "time,y_true,y_pred", NEGATED_VALUE_ROWS)
    clips = write_table(
        "clips.csv", "file,y_true,y_pred", [(f"c{i}", *rest) for i, *rest in NEGATED_VALUE_ROWS]
    )
    assert [
        *compute_cccs("both", "both").values(),
        *compute_cccs(clips, clips, values="y_true").values(),
    ] == [
        -1,
        -1,
    ]


@pytest.mark.parametrize("key", ["time", "file"])
def test_copy_of_gold_beside_other_numbers_needs_an_override(key):
    predictions = write_table("p/r.csv", f"{key},arousal,lstm", NEGATED_VALUE_ROWS)
    gold = write_table("g/r.csv", f"{key},arousal", [row[:2] for row in NEGATED_VALUE_ROWS])
    with raises_input_error(r"equals the gold.*lstm.*--column prediction"):
        score_files(predictions, gold)
    assert compute_cccs(predictions, gold, columns={"prediction": "lstm"}) == {"arousal": -1}


@pytest.mark.parametrize("key", ["time", "file"])
def test_only_shared_dimensions_are_scored(key, caplog):
    rows = [(i, i % 3, i % 4, 20 + i % 2) for i in range(12)]
    gold = write_table("g/r.csv", f"{key},arousal,effort,age", rows)
    rows = [(i, a + 1, b + 1, age, i, 0.5) for i, a, b, age in rows]
    predictions = write_table("p/r.csv", f"{key},Arousal,effort,age,frame,confidence", rows)
    assert list(compute_cccs(predictions, gold)) == ["arousal", "effort"]
    assert "not scored: age, confidence" in caplog.text


def test_suffixed_dimension_name_needs_an_override():
    write_table("both/r.csv", "time,arousal,arousal_svr", NEGATED_VALUE_ROWS)
    with raises_input_error(r"arousal_svr.*--column prediction"):
        score_files("both", "both")


@pytest.mark.parametrize("key", ["time", "file"])
def test_dimension_with_only_nan_predictions_is_rejected(key):
    gold = write_table("g/r.csv", f"{key},arousal,valence", NEGATED_VALUE_ROWS)
    predictions = write_table(
        "p/r.csv", f"{key},arousal,valence", [(i, x, "nan") for i, _, x in NEGATED_VALUE_ROWS]
    )
    with raises_input_error("line 2: column 3 needs a finite number"):
        score_files(predictions, gold)


def test_one_table_holds_contours_of_several_recordings():
    for name in "ab":
        write_table(f"gold/{name}.csv", "time,valence", [row[:2] for row in NEGATED_VALUE_ROWS])
    rows = [(f"{name}.wav", time, value) for time, value, _ in NEGATED_VALUE_ROWS for name in "ab"]
    assert compute_cccs(write_table("out.csv", "file,time,valence", rows), "gold") == {"valence": 1}
    assert compute_cccs(write_table("out.csv", "file,time,valence", rows[::2]), "gold/a.csv") == {
        "valence": 1
    }


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("file,calm,tense", ["a,0.8,0.2", "b,0.6,0.4"]),
        ("file,class,calm,tense", ["a,calm,0.5,0.5", "b,calm,0.6,0.4"]),
        ("file,p_tense,p_calm,seconds_used", ["a,0.2,0.8,3", "b,0.4,0.6,4"]),
        ("file,y,calm,tense", ["a,0,0.8,0.2", "b,0.1,0.5,0.4"]),
        ("file,logit_calm,logit_tense", ["a,2,-1", "b,0,-3"]),
        ("file,true_label,calm,tense", ["a,calm,0.8,0.2", "b,tense,0.6,0.4"]),
    ],
)
def test_probability_columns_are_read_as_predictions(header, rows):
    gold = write_table("g.csv", "file,label", ["a,calm", "b,tense"])
    assert score_files(write_table("p.csv", header, rows), gold)["recalls"] == {
        "calm": 1,
        "tense": 0,
    }
    label_file = read_labels(Path("p.csv"), "predictions", Manifest())
    assert label_file.parsed.has_declared_classes
    np.testing.assert_allclose(label_file.corpus.labels.values.sum(axis=1), 1)


def test_label_that_contradicts_the_probabilities_needs_an_override():
    combined_path = write_table(
        "both.csv", "file,label,calm,tense", ["a,calm,0.8,0.2", "b,tense,0.6,0.4"]
    )
    with raises_input_error("--column prediction=label or --column label=label"):
        score_files(combined_path, combined_path)
    assert score_files(combined_path, combined_path, columns={"label": "label"})["uar"] == 0.5


@pytest.mark.parametrize(
    ("gold", "predictions", "encoding"),
    [
        ("düh", "düh", "utf-8-sig"),
        ("düh", "düh", "cp1252"),
        ("düh", "DÜH", "utf-16"),
        ("d\u00fch", "du\u0308h", "utf-8"),
        ("2", "2.00", "utf-8"),
        ("02", "2", "utf-8"),
        ("2", "2.000e+00", "utf-8"),
        ("so sad", "so\u00a0 sad", "utf-8"),
    ],
)
def test_equivalent_label_spellings_are_one_class(gold, predictions, encoding):
    write_labels("p.csv", [predictions, "7", predictions], "prediction", encoding=encoding)
    assert score_files("p.csv", write_labels("g.csv", [gold, "7", gold]))["uar"] == 1


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "NaN", "null", "-", "#N/A", "None"])
def test_missing_value_marker_is_not_a_class(marker):
    write_labels("p.csv", ["calm", "tense", "calm"], "prediction")
    result = score_files("p.csv", write_labels("g.csv", ["calm", "tense", marker]))
    assert (result["uar"], result["instances"]) == (1, 2)


def test_declared_class_may_be_named_none():
    gold = write_labels("g.csv", ["none", "mild", "none"])
    predictions = write_labels("p.csv", ["none", "mild", "mild"], "prediction")
    with raises_input_error("If none is a class"):
        score_files(predictions, gold)
    assert score_files(predictions, gold, classes=["none", "mild"])["uar"] == 0.75


@pytest.mark.parametrize(
    ("frequent_label", "typo", "count"),
    [
        *(("happy", spelling, 1) for spelling in ("hapy", "happpy", "hpapy", "jappy", "*happy")),
        ("sad", "sas", 1),
        ("neutral", "nuetral", 5),
        ("angry", "anger", 20),
        ("surprise", "suprise", 20),
        ("sad", "sadness", 20),
        ("very sad", "very_sad", 20),
    ],
)
def test_find_typos_reports_misspelled_labels(frequent_label, typo, count):
    assert [set(pair) for pair in find_typos({frequent_label: 20, typo: count, "other": 9})] == [
        {frequent_label, typo}
    ]


@pytest.mark.parametrize(
    "pair",
    [
        *("happy/unhappy", "class1/class2", "typical/atypical", "sad/mad", "male/female", "l/m"),
        *("typeA/typeB", "high/higher", "pos+/pos-", "content/contempt", "speech/non-speech"),
        *("stage II/stage III", "low/lower"),
    ],
)
def test_find_typos_accepts_similar_distinct_classes(pair):
    assert not list(find_typos(dict(zip(pair.split("/"), (40, 4), strict=True))))


def test_typo_in_gold_or_predictions_is_rejected_until_mapped():
    correct_labels, misspelled_labels = (
        ["angry"] * 4 + ["sad"] * 2,
        ["angyr"] + ["angry"] * 3 + ["sad"] * 2,
    )
    for predictions, gold in (
        (correct_labels, misspelled_labels),
        (misspelled_labels, correct_labels),
    ):
        files = write_labels("p.csv", predictions, "prediction"), write_labels("g.csv", gold)
        with raises_input_error(r"c0\.wav.*angyr.*--map"):
            score_files(*files)
        assert score_files(*files, map={"angyr": "angry"})["uar"] == 1


@pytest.mark.parametrize("labels", [[0.25, 0.5, 0.25, 1], range(0, 90, 3)])
def test_ratings_are_scored_only_with_values_option(labels):
    files = write_labels("p.csv", labels, "prediction"), write_labels("g.csv", labels)
    with raises_input_error("--values"):
        score_files(*files)
    assert compute_cccs(*files, values=["label"]) == {"label": 1}


@pytest.mark.parametrize("name", ["anger", "wut"])
def test_renamed_class_is_rejected_until_mapped(name):
    gold = write_labels("g.csv", ["angry", "angry", "sad", "sad"])
    predictions = write_labels("p.csv", [name, name, "sad", "sad"], "prediction")
    with raises_input_error(r"--map.*--classes"):
        score_files(predictions, gold)
    assert score_files(predictions, gold, map={name: "angry"})["uar"] == 1


def test_predicted_class_absent_from_gold_counts_as_misclassification():
    gold = write_labels("g.csv", ["angry", "angry", "sad", "sad"])
    assert (
        score_files(write_labels("p.csv", ["angry", "fear", "sad", "sad"], "pred"), gold)["uar"]
        == 0.75
    )


def test_gold_class_without_probability_column_is_rejected_until_excluded():
    predictions = write_table("p.csv", "file,calm,tense", ["a,0.8,0.2", "b,0.3,0.7", "c,0.5,0.5"])
    gold = write_table("g.csv", "file,label", ["a,calm", "b,tense", "c,bored"])
    with raises_input_error("bored cannot be predicted"):
        score_files(predictions, gold)
    assert score_files(predictions, gold, classes=["calm", "tense"])["uar"] == 1


def test_unknown_header_is_not_read_as_a_clip():
    combined_path = write_table("t.csv", "item,mood", [(f"c{i}", "ab"[i % 2]) for i in range(6)])
    with raises_input_error("--column file=HEADER"):
        score_files(combined_path, combined_path)
    assert (
        score_files(combined_path, combined_path, columns={"file": "item", "label": "mood"})[
            "instances"
        ]
        == 6
    )


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_parquet_and_workbook_cells_are_read_as_text(suffix):
    frame = pd.DataFrame({"file": [1, 2, 3], "label": [0, 1, None], "prediction": [0.0, 0.0, 1.0]})
    (frame.to_parquet if suffix == "parquet" else frame.to_excel)(combined_path := f"both.{suffix}")
    assert score_files(combined_path, combined_path)["recalls"] == {"0": 1, "1": 0}
    Path(combined_path).write_bytes(Path(combined_path).read_bytes()[:100])
    with raises_input_error("not readable as"):
        score_files(combined_path, combined_path)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("a,(1),1 b,(2),2", "needs a number"), ("a,1,1 b,2,2 Total,3,3", "line 4: .* sums up")],
)
def test_accounting_format_and_total_row_are_rejected(rows, message):
    combined_path = write_table("t.csv", "file,effort,valence", rows.split())
    with raises_input_error(message):
        score_files(combined_path, combined_path)


def test_workbook_with_two_table_sheets_is_rejected():
    with pd.ExcelWriter("b.xlsx") as book:
        for sheet in ("old", "new"):
            pd.DataFrame({"file": ["a"], "label": ["x"]}).to_excel(book, sheet_name=sheet)
    with raises_input_error("old, new"):
        score_files("b.xlsx", "b.xlsx")


def test_ids_are_resolved_only_if_the_match_is_unique():
    assert resolve_ids(["x/1.wav", "2"], ["1.wav", "y/2.wav"]) == ["1.wav", "y/2.wav"]
    assert resolve_ids(["x/1.wav", "y/1.wav"], ["1.wav"]) == ["x/1.wav", "y/1.wav"]
    assert resolve_ids(["x/1.wav", "1.wav"], ["1.wav"]) == ["x/1.wav", "1.wav"]
    assert resolve_ids(["1.wav"], ["x/1.wav", "y/1.wav"]) == ["1.wav"]
    assert resolve_ids(["1@0.000-2.000", "2@1.000-2.000"], ["1.wav", "2.wav"]) == [
        "1.wav",
        "2@1.000-2.000",
    ]
