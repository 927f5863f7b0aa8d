"""Writing and validating ComParE's ARFF and CSV submissions."""

import json

import pytest
from assertions import raises_input_error
from submission_files import get_only_path, replace_in_file

import avec_compare as ac

pytestmark = pytest.mark.slow


def test_atypical_submission_has_the_format_that_the_official_script_reads(cli, svm, atypical):
    cli("submit", svm.directory, "--out", "out", "--team", "wav2vec, O'Neil\n& co")
    arff_path = get_only_path("out", "*.arff")
    csv_path = get_only_path("out", "*.csv")
    lines = arff_path.read_text().splitlines()
    assert lines[1:4] == [
        "@attribute instance_name string",
        "@attribute prediction { angry, happy, neutral, sad }",
        "@attribute score_angry numeric",
    ]
    rows = [line.split(",") for line in lines if "wav" in line]
    assert [row[0] for row in rows] == [f"'test_{number:04d}.wav'" for number in range(1, 37)]
    assert [row[1] for row in rows] == list(svm.predictions["test"].labels.values())
    assert csv_path.read_text().startswith("file_name,prediction\ntest_0001.wav,")
    assert "36 clips" in cli("validate", "out", "--data", atypical.root).stdout
    scores = [ac.score(source, atypical.answers) for source in (svm, "out", arff_path, csv_path)]
    assert len({json.dumps(score.as_dict()) for score in scores}) == 1


@pytest.mark.parametrize(
    ("suffix", "pattern", "replacement", "message"),
    [
        ("arff", r"'test_0036.*\n", "", r"1 missing \(test_0036.wav\)"),
        ("arff", r"('test_0001.*\n)(.*\n)", r"\2\1", "matched by position"),
        ("arff", "_team", "_wav2vec", "line 1: .*'wav'"),
        ("arff", r"(0002.wav',)", r"\1 ", "line 10: .*no spaces"),
        ("arff", r"(0002.wav',)\w+", r"\1bored", "unknown label 'bored'"),
        ("arff", r"(0002.wav',\w+,)[\d.]+", r"\1nan", "finite"),
        ("csv", ",", ";", "header must be"),
        ("csv", "0002.wav", "0002", "must be spelt test_0002.wav"),
        ("csv", "neutral", "Neutral", "exactly one of"),
    ],
)
def test_validate_rejects_invalid_atypical_submission(
    svm, atypical, suffix, pattern, replacement, message
):
    ac.submit([svm], out="out")
    path = get_only_path("out", f"*.{suffix}")
    replace_in_file(path, pattern, replacement)
    with raises_input_error(message):
        ac.validate(path, atypical.corpus)
