"""Reading audformat databases by their schemes, raters and splits."""

import audformat
import pytest

import avec_compare as ac

FILES = [f"wav/{index}.wav" for index in range(6)]
LABELS = ["calm", "tense"] * 3
SPEAKERS = ["a", "a", "b", "b", "c", "c"]


@pytest.fixture
def database():
    database = audformat.Database("database")
    database.schemes["emotion"] = audformat.Scheme(labels=["calm", "tense"])
    database.schemes["speaker"] = audformat.Scheme("str")
    database.schemes["age"] = audformat.Scheme("int")
    for split_id in ("train", "test"):
        database.splits[split_id] = audformat.Split(split_id)
    for rater_id in ("r1", "r2", "r3"):
        database.raters[rater_id] = audformat.Rater()
    database.raters["model"] = audformat.Rater("machine")
    database.raters["majority"] = audformat.Rater("vote")
    return database


def add_column(database, path, values, scheme_id, rater_id=None, split_id=None, rows=slice(None)):
    """Add the column `TABLE/COLUMN`, and its table if that is new."""
    table_id, column_id = path.split("/")
    if table_id not in database.tables:
        index = audformat.filewise_index(FILES[rows])
        database[table_id] = audformat.Table(index, split_id=split_id)
    database[table_id][column_id] = audformat.Column(scheme_id=scheme_id, rater_id=rater_id)
    database[table_id][column_id].set(values[rows])


def load_database(database, **options):
    database.save("database", verbose=False)
    return ac.load_corpus("database", **options)


def get_labels(corpus):
    return list(corpus.labels.labels.values())


@pytest.mark.parametrize("columns", [{}, {"label": "feeling", "speaker": "voice"}])
def test_label_and_speaker_are_found_by_scheme(database, columns):
    add_column(database, "files/feeling", LABELS, "emotion")
    add_column(database, "files/voice", SPEAKERS, "speaker")
    corpus = load_database(database, columns=columns)
    assert (get_labels(corpus), list(corpus.speakers.values())) == (LABELS, SPEAKERS)


def test_two_columns_of_the_speaker_scheme_are_ambiguous(database):
    add_column(database, "files/emotion", LABELS, "emotion")
    add_column(database, "files/caller", SPEAKERS, "speaker")
    add_column(database, "files/agent", SPEAKERS[::-1], "speaker")
    with pytest.raises(ac.InputError, match="agent, caller is the speaker"):
        load_database(database)


@pytest.mark.parametrize("column_id", ["{}", "emotion"])
def test_raters_in_separate_tables_are_combined_without_machines(database, column_id):
    ratings = {"r1": LABELS, "r2": LABELS, "r3": LABELS[::-1], "model": LABELS[::-1]}
    for rater_id, values in ratings.items():
        path = f"emotion.{rater_id}/{column_id.format(rater_id)}"
        add_column(database, path, values, "emotion", rater_id)
    corpus = load_database(database)
    assert get_labels(corpus) == LABELS
    assert corpus.soft_labels.values.max(axis=1) == pytest.approx(2 / 3)


@pytest.mark.parametrize("column_id", ["emotion", "majority"])
def test_gold_standard_wins_over_its_raters(database, column_id):
    for rater_id in ("r1", "r2"):
        add_column(database, f"emotion/{rater_id}", LABELS[::-1], "emotion", rater_id)
    path = f"emotion.gold_standard/{column_id}"
    add_column(database, path, LABELS, "emotion", "majority", rows=slice(4))
    assert get_labels(load_database(database)) == LABELS[:4]
    assert get_labels(load_database(database, raters=["emotion:*"])) == LABELS[::-1]


def test_splits_come_from_the_tables_of_the_target(database):
    for split_id, rows in (("train", slice(4)), ("test", slice(4, None))):
        add_column(database, f"e.{split_id}/emotion", LABELS, "emotion", None, split_id, rows)
    for split_id, rows in (("test", slice(1)), ("train", slice(1, None))):
        add_column(database, f"a.{split_id}/years", [*range(6)], "age", None, split_id, rows)
    assert load_database(database).part("test").names == tuple(FILES[4:])
    assert load_database(database, values=["age"]).part("test").names == tuple(FILES[:1])


def test_tables_without_columns_give_splits_to_any_target(database):
    add_column(database, "emotion/emotion", LABELS, "emotion")
    for table_id, files in (("train", FILES[:4]), ("test", FILES[4:])):
        database[table_id] = audformat.Table(audformat.filewise_index(files))
    assert load_database(database).part("test").names == tuple(FILES[4:])


def test_label_maps_apply_to_classes_but_not_to_speakers_or_values(database):
    database.schemes["emotion"] = audformat.Scheme(labels={0: "calm", 1: "tense"})
    database.schemes["speaker"] = audformat.Scheme(labels=dict.fromkeys("abc", "female"))
    add_column(database, "files/emotion", [0, 1] * 3, "emotion")
    add_column(database, "files/speaker", SPEAKERS, "speaker")
    corpus = load_database(database)
    assert (get_labels(corpus), list(corpus.speakers.values())) == (LABELS, SPEAKERS)
    assert load_database(database, values=["emotion"]).labels.values[:, 0].tolist() == [0, 1] * 3
