"""The schema of a table is inferred once, and no column is misread or ignored in silence."""

import itertools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from assertions import raises_input_error

import avec_compare as ac
from avec_compare.corpus import label_files
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.rows import InstanceRows
from avec_compare.corpus.schema import SchemaOverrides
from avec_compare.corpus.schema_inference import infer_schema
from avec_compare.io.tables import Table

CLASSES = ["angry", "happy", "sad"]
FILES = [f"c{index}.wav" for index in range(30)]
LABELS = CLASSES * 10
AROUSAL, VALENCE = np.random.default_rng(0).normal(size=(2, 30)).round(3)
PROBABILITIES = np.random.default_rng(1).dirichlet([1, 1, 1], 30).T


def write_table(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def write_clips(path, **columns):
    return write_table(path, file=FILES, **columns)


def write_silence(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(1600), 16_000)


def score_files(*paths, **options):
    return ac.score(*paths, resamples=10, **options).as_dict()


def test_schema_is_repeatable_printable_and_serializable(caplog):
    header = ["path", "actor", "start_time", "stop", "r1_arousal", "r2_arousal", "r1_valence"]
    table = Table.from_rows(
        Path("absent.csv"), header, [["a.wav", "anna", "0", "1", "3", "4", "5"]]
    )
    overrides = SchemaOverrides(options=Manifest(values=("arousal",), raters=("r*",)))
    schema = infer_schema(table, overrides)
    assert schema == infer_schema(table, overrides)
    assert not caplog.text
    assert "r2_arousal: label of arousal (number)" in str(schema)
    columns = json.loads(json.dumps(schema.to_json()))["columns"]
    assert {c["name"]: (c["role"], c["type"], c["dimension"]) for c in columns} == {
        "path": ("file", "text", ""),
        "actor": ("speaker", "text", ""),
        "start_time": ("start", "time", ""),
        "stop": ("end", "time", ""),
        "r1_arousal": ("label", "number", "arousal"),
        "r2_arousal": ("label", "number", "arousal"),
        "r1_valence": ("metadata", "number", ""),
    }


def test_reading_follows_the_schema_and_not_the_header():
    rows = [["a.wav", "calm", "tense"]]
    table = Table.from_rows(Path("t.csv"), ["file", "label", "mood"], rows)
    schema = infer_schema(table, SchemaOverrides(options=Manifest(columns={"label": "mood"})))
    labels = label_files.read_clip_labels(InstanceRows(table, schema), Manifest())
    assert labels.labels.labels == {"a.wav": "tense"}


def test_corpus_stores_a_schema_that_does_not_depend_on_its_path():
    first, second = (ac.load_corpus(write_clips(p, emotion=LABELS)) for p in ("a/x.csv", "b/y.csv"))
    assert first.schemas == second.schemas
    assert [column["role"] for column in first.schemas[0]["columns"]] == ["file", "label"]


@pytest.mark.parametrize(
    ("predictions", "gold", "metric"),
    [
        ({"prediction": LABELS}, {"label": LABELS}, "uar"),
        ({"prediction": [0, 1, 2] * 10}, {"label": [0, 1, 2] * 10}, "uar"),
        ({"prediction": AROUSAL}, {"arousal": AROUSAL}, "ccc"),
        ({"label": LABELS, "arousal": AROUSAL}, {"arousal": AROUSAL}, "ccc"),
        ({"act": AROUSAL, "val": VALENCE}, {"label": LABELS, "act": AROUSAL + 1}, "ccc"),
        ({"act_score": AROUSAL, "val_score": VALENCE}, {"act_score": AROUSAL + 1}, "ccc"),
        ({**dict(zip(CLASSES, PROBABILITIES, strict=True)), "snr": 9}, {"label": LABELS}, "uar"),
    ],
)
def test_each_file_of_a_pair_is_parsed_once(predictions, gold, metric, monkeypatch):
    parsed_sides, read_clip_labels = [], label_files.read_clip_labels

    def record_side(rows, *arguments):
        parsed_sides.append(rows.schema.label_role)
        return read_clip_labels(rows, *arguments)

    monkeypatch.setattr(label_files, "read_clip_labels", record_side)
    assert metric in score_files(write_clips("p.csv", **predictions), write_clips("g.csv", **gold))
    assert sorted(parsed_sides) == ["gold", "predictions"]


@pytest.mark.parametrize("gold_name", ["label", "emotion", "y_true", "target"])
@pytest.mark.parametrize(
    "outputs",
    [
        {f"prob_{index}": column for index, column in enumerate(PROBABILITIES)},
        {f"pred_{index}": column for index, column in enumerate(PROBABILITIES)},
        {f"p{index}": column for index, column in enumerate(PROBABILITIES)},
        {str(index): column for index, column in enumerate(PROBABILITIES)},
        {f"logit_{index}": np.log(column) for index, column in enumerate(PROBABILITIES)},
        {f"out{index}": np.log(column) for index, column in enumerate(PROBABILITIES)},
        {"probability": PROBABILITIES[0]},
        {"output": PROBABILITIES.argmax(axis=0)},
        {"svm": PROBABILITIES.argmax(axis=0)},
        {"logits": [str(row.tolist()) for row in PROBABILITIES.T]},
    ],
    ids=lambda outputs: next(iter(outputs)),
)
def test_gold_column_beside_model_outputs_is_not_scored(gold_name, outputs):
    predictions = write_clips("p.csv", **{gold_name: LABELS}, **outputs)
    for gold in (predictions, write_clips("g.csv", label=LABELS)):
        with raises_input_error(r"--column|--map"):
            score_files(predictions, gold)


def test_numeric_gold_column_beside_an_unmarked_column_needs_an_override():
    both = write_clips("both.csv", y_true=[0, 1, 2] * 10, svm=[0, 1, 1] * 10)
    with raises_input_error("--column prediction=HEADER"):
        score_files(both, both)
    assert score_files(both, both, columns={"prediction": "svm"})["uar"] == pytest.approx(2 / 3)


def test_values_named_as_gold_are_predicted_by_the_output_column():
    both = write_clips("both.csv", target=AROUSAL - AROUSAL.mean(), output=AROUSAL.mean() - AROUSAL)
    assert score_files(both, both, values="target")["ccc"]["all"] == {"target": pytest.approx(-1)}


def test_numbered_probabilities_are_scored_once_they_are_mapped():
    outputs = {f"prob_{index}": column for index, column in enumerate(PROBABILITIES)}
    both = write_clips("both.csv", label=LABELS, **outputs)
    options = {"columns": {"label": "label"}, "map": dict(zip("012", CLASSES, strict=True))}
    expected = np.mean(np.array(CLASSES)[PROBABILITIES.argmax(axis=0)] == LABELS)
    assert score_files(both, both, **options)["accuracy"] == pytest.approx(expected)


@pytest.mark.parametrize("columns", [{"true_label": LABELS}, {"arousal_true": AROUSAL}])
def test_column_marked_as_gold_is_never_the_prediction(columns):
    gold = write_clips("g.csv", **columns)
    with raises_input_error("--column prediction=HEADER"):
        score_files(gold, gold)


@pytest.mark.parametrize(
    ("template", "dimensions", "pattern"),
    [
        ("rater{rater}_{name}", ("arousal", "valence"), "rater*"),
        ("{name}_{rater}", ("arousal", "valence"), "*_*"),
        ("eval{rater}_{name}", ("val", "act"), "eval*"),
        ("r{rater}{name}", ("A", "V"), "r*"),
    ],
)
def test_raters_of_another_dimension_are_not_averaged(template, dimensions, pattern):
    ratings = {
        template.format(rater=rater, name=name): values + rater - 2
        for rater in (1, 2, 3)
        for name, values in zip(dimensions, (AROUSAL, VALENCE), strict=True)
    }
    gold = write_clips("g.csv", **ratings)
    corpus = ac.load_corpus(gold, values=dimensions[:1], raters=[pattern])
    np.testing.assert_allclose(corpus.labels.select(FILES).values[:, 0], AROUSAL)
    corpus = ac.load_corpus(gold, values=dimensions, raters=[pattern])
    np.testing.assert_allclose(corpus.labels.select(FILES).values.T, [AROUSAL, VALENCE])


@pytest.mark.parametrize(
    "names",
    [
        "r1_valence r2_valence",
        "r1_act r1_val r2_act r2_val",
        "r1_arousal r2_arousal r3",
        "r1_arousal r1_arousal_conf r2_arousal r2_arousal_conf",
    ],
)
def test_raters_of_an_unclear_dimension_are_rejected(names):
    gold = write_clips("g.csv", **dict.fromkeys(names.split(), AROUSAL))
    with raises_input_error("--raters"):
        ac.load_corpus(gold, values="arousal", raters="r*")


def test_glob_matches_no_summary_or_prediction():
    ratings = {"arousal_1": AROUSAL - 1, "arousal_2": AROUSAL + 1}
    gold = write_clips("g.csv", **ratings, arousal_sd=1, arousal_pred=VALENCE)
    corpus = ac.load_corpus(gold, values="arousal", raters="arousal_*")
    np.testing.assert_allclose(corpus.labels.select(FILES).values[:, 0], AROUSAL)
    votes = write_clips("v.csv", n_calm=2, n_tense=1, n_total=3)
    assert ac.load_corpus(votes, votes="n_*").labels.targets == ("calm", "tense")


def test_contour_raters_of_another_dimension_are_not_averaged():
    ratings = {"r1_arousal": 1, "r2_arousal": 3, "r1_valence": 8, "r2_valence": 9}
    write_table("labels/arousal/a.csv", time=[0, 0.1], **ratings)
    Path("c.toml").write_text('dimensions = ["arousal"]\nlabels = "labels/{dimension}/{name}"')
    corpus = ac.load_corpus("c.toml")
    assert corpus.labels.values.ravel().tolist() == [2, 2]
    assert len(corpus.schemas) == 1


@pytest.mark.parametrize(
    "times",
    [
        {"start": 1, "stop": 3},
        {"start_time": 1, "end_time": 3},
        {"Begin Time": 1, "endTime": 3},
        {"start (s)": 1, "end (s)": 3},
        {"start": 1, "duration": 2},
    ],
)
def test_synonyms_of_start_and_end_cut_the_clip(times):
    corpus = ac.load_corpus(write_clips("t.csv", label=LABELS, **times))
    assert {(item.start, item.end) for item in corpus.items} == {(1, 3)}


@pytest.mark.parametrize(
    ("role", "columns"),
    [
        ("start", {"start_ms": 1000}),
        ("start", {"onset": 1}),
        ("end", {"start": 1, "t_end": 2}),
        ("end", {"start": 1, "duration_ms": 2000}),
        ("speaker", {"spkr": LABELS}),
        ("speaker", {"speaker_no": 3, "group": "day1"}),
        ("partition", {"usage": ["Training", "Testing"] * 15}),
        ("partition", {"data_split": ["a", "b"] * 15}),
    ],
)
def test_column_that_looks_like_a_role_needs_an_override(role, columns):
    path = write_clips("t.csv", label=LABELS, **columns)
    with raises_input_error(rf"looks like the {role}.*--column {role}="):
        ac.load_corpus(path)
    assert len(ac.load_corpus(path, columns={role: ""}).items) == 30


def test_offset_and_duration_cut_the_clip_once_the_start_is_named():
    path = write_clips("t.csv", label=LABELS, offset=1, duration=2)
    with raises_input_error("--column start=offset"):
        ac.load_corpus(path)
    assert ac.load_corpus(path, columns={"start": "offset"}).names[0] == "c0.wav@1.000-3.000"


def test_metadata_that_only_mentions_a_role_is_kept():
    metadata = {"speaker_sex": "f", "duration": 2, "f0_start": 120, "to": "anna"}
    corpus = ac.load_corpus(write_clips("t.csv", label=LABELS, **metadata))
    assert corpus.items[0].columns.keys() == metadata.keys()
    assert corpus.items[0].end is None


@pytest.mark.parametrize(
    "partitions",
    [
        {"train": "train", "eval": "test"},
        {"train": "train", "dev": "devel", "Evaluation": "test"},
        {"train": "train", "eval": "devel", "test": "test"},
    ],
)
def test_evaluation_partition_is_held_out(partitions):
    names = [f"{word}/{label}/1.wav" for word in partitions for label in CLASSES]
    for name in names:
        write_silence(f"c/{name}")
    expected = {name: partitions[name.split("/")[0]] for name in names}
    assert {item.name: item.partition for item in ac.load_corpus("c").items} == expected
    words, labels, _ = zip(*(name.split("/") for name in names), strict=True)
    write_table("c/labels.csv", file=names, label=labels, split=words)
    assert {item.name: item.partition for item in ac.load_corpus("c").items} == expected


def test_evaluation_partition_beside_devel_and_test_is_rejected():
    path = write_clips("t.csv", label=LABELS, split=["dev", "eval", "test"] * 10)
    with raises_input_error("besides 'eval'"):
        ac.load_corpus(path)


def test_tied_clips_of_a_gold_file_are_not_scored(caplog):
    gold = write_clips("g.csv", r1=LABELS, r2=["angry"] * 15 + LABELS[15:])
    result = score_files(write_clips("p.csv", prediction="angry"), gold, raters="r*")
    assert (result["instances"], result["accuracy"]) == (20, 0.5)
    assert "10 clips with tied votes" in caplog.text
    with raises_input_error("all votes are tied"):
        score_files("p.csv", write_clips("g.csv", r1="sad", r2="angry"), raters="r*")


def test_training_label_of_a_tie_does_not_follow_the_alphabet():
    pairs = list(itertools.combinations([f"class{number}" for number in range(10, 22)], 2))
    names = [f"c{index:02}" for index in range(len(pairs))]
    first, second = zip(*pairs, strict=True)
    corpus = ac.load_corpus(write_table("a.csv", file=names, r1=first, r2=second), raters="r*")
    assert corpus.unscored_names == set(names)
    labels = corpus.labels.labels
    positions = Counter(pair.index(labels[name]) for name, pair in zip(names, pairs, strict=True))
    assert min(positions[0], positions[1]) > len(pairs) / 4
    swapped = write_table("b.csv", file=names[::-1], r1=second[::-1], r2=first[::-1])
    assert ac.load_corpus(swapped, raters="r*").labels.labels == labels


def test_ties_are_found_after_map_and_respect_classes():
    votes = {"n_anger": [1, 0, 0, 2], "n_rage": [1, 0, 0, 0], "n_sad": [1, 2, 1, 2]}
    path = write_table("t.csv", file=[*"abcd"], **votes, n_other=[0, 0, 1, 0])
    corpus = ac.load_corpus(path, votes="n_*", map={"rage": "anger"}, classes=["anger", "sad"])
    assert (corpus.names, corpus.unscored_names, corpus.excluded_names) == ((*"abd",), {"d"}, {"c"})


def test_integer_ratings_are_read_as_classes_with_a_notice(caplog):
    path = write_clips("t.csv", label=[1, 2, 3, 4, 5] * 6)
    ac.load_corpus(path, classes=[*"12345"])
    assert not caplog.text
    assert len(ac.load_corpus(path).labels.targets) == 5
    assert "1, 2, 3, 4, 5 are read as unordered classes" in caplog.text


def test_unknown_is_no_label_unless_it_is_declared():
    path = write_clips("t.csv", label=["calm", "tense", "Unknown"] * 10)
    with raises_input_error(r"no label for.*--classes"):
        ac.load_corpus(path)
    assert len(ac.load_corpus(path, classes="calm,tense").items) == 20
    assert len(ac.load_corpus(path, classes="calm,tense,unknown").items) == 30


@pytest.mark.parametrize(
    ("name", "manifest", "expected"),
    [
        ("s1_x_sad.wav", "pattern = '(?P<speaker>..)_x_(?P<label>.+)'", "field 1 of the file name"),
        (
            "03a.wav",
            "pattern = '(?P<speaker>..)(?P<label>.)'",
            "characters 1 to 2 of the file name",
        ),
        ("sad/s1/a.wav", "folders = ['label', 'speaker']", "directory 2 of the path"),
    ],
)
def test_role_from_a_path_names_its_source(name, manifest, expected):
    write_silence(name)
    Path("c.toml").write_text(manifest)
    assert ac.load_corpus("c.toml").roles["speaker"] == expected


@pytest.mark.parametrize("cell", ["<b>sad</b>&nbsp;", "\x1b[32msad\x1b[0m", "sad\nnote", "#REF!"])
def test_label_with_markup_or_a_formula_error_is_rejected(cell):
    with raises_input_error(r"c29\.wav has the (label .* typo|spreadsheet error)"):
        ac.load_corpus(write_clips("t.csv", label=[*LABELS[:-1], cell]))


@pytest.mark.parametrize("cell", ["NaN", "#DIV/0!"])
def test_missing_value_among_numbered_speakers_is_no_speaker(cell):
    with raises_input_error("line 31: the speaker is"):
        ac.load_corpus(write_clips("t.csv", label=LABELS, speaker=[*range(29), cell]))
    corpus = ac.load_corpus(write_clips("t.csv", label=LABELS, speaker=["Anna", "Nan"] * 15))
    assert set(corpus.speakers.values()) == {"Anna", "Nan"}
