"""Properties that hold for every combination of kind, protocol, raters, mapping and pipeline.

Set AVEC_COMPARE_SCENARIOS to draw more combinations for each property.
"""

import contextlib
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scenarios import draw_scenarios
from sklearn.metrics import recall_score

import avec_compare as ac

pytestmark = pytest.mark.slow

SCENARIO_COUNT = int(os.environ.get("AVEC_COMPARE_SCENARIOS", "14"))


def parametrize_scenarios(first_seed):
    return pytest.mark.parametrize("scenario", draw_scenarios(first_seed, SCENARIO_COUNT), ids=str)


def strip_corpus(name):
    return name.rpartition("/")[2]


def get_scores(run):
    """Return the run's scores on devel and on any test corpus, sorted within each partition."""
    partitions = ["devel", "test"] if run.test_labels else ["devel"]
    scores = [ac.score(run, partition=partition, resamples=0) for partition in partitions]
    return [value for score in scores for value in sorted(f.estimate.value for f in score.figures)]


def select_held_out(scenario, run):
    """Return (partition, names) for the test partition, and with `--cv` for one fold."""
    selections = [("test", run.predictions["test"].names)] if "test" in run.predictions else []
    if scenario.cv:
        names = run.predictions["devel"].names
        first_fold = run.protocol.folds[names[0]]
        selections.append(("devel", [n for n in names if run.protocol.folds[n] == first_fold]))
    return selections


@parametrize_scenarios(0)
def test_changing_held_out_labels_changes_no_prediction_of_them(scenario):
    tables = scenario.make_tables()
    run, _ = scenario.execute(tables, "original")
    selections = select_held_out(scenario, run)
    assert selections
    generator = np.random.default_rng(0)
    for partition, names in selections:
        changed_tables = {key: table.copy() for key, table in tables.items()}
        for table in changed_tables.values():
            rows = table.index[table.file.isin([*map(strip_corpus, names)])]
            columns = scenario.label_columns
            table.loc[rows, columns] = table.loc[generator.permutation(rows), columns].to_numpy()
            if scenario.combine == "ewe":  # one rater now disagrees with the others
                table.loc[rows, columns[0]] = generator.permutation(
                    table.loc[rows, columns[0]].tolist()
                )
        changed_run, _ = scenario.execute(changed_tables, f"changed-{partition}")
        # Clips with tied votes have no devel prediction, and the ties have moved.
        names = sorted(set(names) & set(changed_run.predictions[partition].names))
        expected, actual = (
            result.predictions[partition].select(names).with_targets(run.targets).values
            for result in (run, changed_run)
        )
        assert len(expected) >= 5
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@parametrize_scenarios(100)
def test_features_of_pure_noise_score_chance(scenario):
    run, _ = scenario.execute(scenario.make_tables(signal=0), "noise")
    chance, deviation = (1 / 3, 0.5) if scenario.kind == "classes" else (0, 1)
    for partition in ["devel", "test"] if run.test_labels else ["devel"]:
        score = ac.score(run, partition=partition, resamples=0)
        row_count = sum(len(figure.arrays.gold) for figure in score.figures)
        assert score.value < chance + 3.5 * deviation / row_count**0.5


@parametrize_scenarios(200)
def test_renaming_or_moving_changes_no_score(scenario, tmp_path):
    tables = scenario.make_tables()
    run, paths = scenario.execute(tables, "first")
    gold_key = "t" if scenario.has_test_corpus else "a"
    expected, expected_on_gold = get_scores(run), ac.score(run, paths[gold_key], resamples=0).value

    corpus_names = {"a": "zebra", "b": "data", "t": "aardvark"}
    renamed_run, renamed_paths = scenario.execute(
        tables, "other/location", corpus_names=corpus_names, feature_name="embeddings"
    )
    assert get_scores(renamed_run) == pytest.approx(expected, abs=1e-6)

    Path("elsewhere").mkdir()
    shutil.move(run.directory, "elsewhere/moved")
    shutil.rmtree("first")
    with contextlib.chdir("elsewhere"):
        assert get_scores(ac.load_run("moved")) == expected
        actual = ac.score("moved", tmp_path / renamed_paths[gold_key], resamples=0).value
    assert actual == pytest.approx(expected_on_gold, abs=1e-9)


def compute_gold(scenario, table, training_names):
    """Return a corpus's gold labels without the product's code. Tied votes give none."""
    index = ["file", "time"] if scenario.kind == "contours" else "file"
    cells = table.set_index(index)[scenario.label_columns].replace("joyful", "happy")
    if scenario.kind == "classes":
        modes = cells.mode(axis=1)
        return modes[0][modes.notna().sum(axis=1) == 1]
    if scenario.combine != "ewe":
        return cells.mean(axis=1)
    training = cells[cells.index.isin(training_names)] if training_names else cells
    weights = training.corrwith(training.mean(axis=1)).clip(lower=0)
    return cells @ weights / weights.sum()


def compute_score(scenario, gold, predictions):
    """Return the UAR or CCC of a table of predictions, on the rows that have a gold label."""
    predictions = predictions.assign(file=predictions.file.map(strip_corpus)).round({"time": 3})
    rows = predictions.set_index(gold.index.names).join(gold.rename("gold"), how="inner")
    if scenario.kind == "classes":
        predicted = rows["class" if "class" in rows else "prediction"]
        return recall_score(rows.gold, predicted, labels=rows.gold.unique(), average="macro")
    x, y = rows.gold, rows.arousal
    return 2 * x.cov(y, ddof=0) / (x.var(ddof=0) + y.var(ddof=0) + (x.mean() - y.mean()) ** 2)


@parametrize_scenarios(300)
def test_run_submission_and_independent_computation_agree(scenario):
    tables = scenario.make_tables()
    run, paths = scenario.execute(tables, "work")
    test_names = (
        {*map(strip_corpus, run.predictions["test"].names)} if "test" in run.predictions else set()
    )
    golds = {
        key: compute_gold(scenario, table, set(table.file) - test_names)
        for key, table in tables.items()
    }
    devel = run.predictions["devel"].to_frame()
    expected = [compute_score(scenario, golds[key], devel) for key in golds if key != "t"]
    assert ac.score(run).value == run.devel_score == pytest.approx(np.mean(expected), abs=1e-6)
    if not test_names:
        return
    key = "t" if scenario.has_test_corpus else "a"
    expected = compute_score(scenario, golds[key], run.predictions["test"].to_frame())
    assert ac.score(run, paths[key]).value == pytest.approx(expected, abs=1e-6)
    if scenario.has_test_corpus:
        assert ac.score(run, partition="test").value == pytest.approx(expected, abs=1e-6)
    elif not scenario.is_pooled:
        submission = ac.submit([run], out="sent").folder
        shutil.rmtree("submissions")
        actual = ac.score(submission, paths[key], **scenario.reading_options).value
        assert actual == pytest.approx(expected, abs=1e-4)


def corrupt_tables(scenario, tables, corruption):
    table = tables["a"]
    if corruption == "text among the features":
        table["f3"] = table.f3.astype(object)
        table.loc[17, "f3"] = "1.2.3"
    elif corruption == "repeated row":
        tables["a"] = pd.concat([table, table[5:6].assign(f0=9.0, arousal=9.0)])
    elif corruption == "bad key":
        if scenario.kind == "contours":
            table["time"] = table.time.astype(object).where(table.index != 3, "soon")
            return tables
        table.loc[3, "file"] = ""
    elif corruption == "no labels":
        table[scenario.label_columns] = ""
    elif corruption == "empty":
        tables["a"] = table[:0]
    return tables


@parametrize_scenarios(400)
def test_bad_input_raises_input_error_and_breaks_no_later_command(scenario):
    run, paths = scenario.execute(scenario.make_tables(), "runs")
    expected = get_scores(run)
    corruptions = ["text among the features", "repeated row", "bad key", "no labels", "empty"]
    for index, corruption in enumerate(corruptions):
        tables = corrupt_tables(scenario, scenario.make_tables(), corruption)
        with pytest.raises(ac.InputError):
            scenario.execute(tables, f"bad{index}")
            pytest.fail(f"accepted: {corruption}")
        assert not list(Path(f"bad{index}").glob("**/run.json")), corruption
    frame = run.predictions["devel"].to_frame()
    frame[:3].to_csv("incomplete.csv", index=False)
    corpus = ac.load_corpus(paths["a"], **scenario.reading_options)
    for call in (
        lambda: ac.import_run("incomplete.csv", corpus),
        lambda: ac.load_corpus(object()),
        lambda: ac.train("no such corpus"),
        lambda: ac.train(corpus, cv="no such column"),
        lambda: ac.score(run, object()),
        lambda: ac.score(object(), paths["a"]),
        lambda: ac.fuse([run, object()]),
        lambda: ac.fuse([run, run], weights=[1]),
    ):
        with pytest.raises(ac.InputError):
            call()
    assert get_scores(ac.load_run(run.directory)) == expected
    assert ac.rank(resamples=0).leaderboards
    assert get_scores(scenario.execute(scenario.make_tables(), "again")[0]) == expected
