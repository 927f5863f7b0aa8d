"""What every task must support: from a package in its layout to a scored submission."""

import contextlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import packages
import pytest

import avec_compare as ac
from avec_compare.tasks import TASKS
from avec_compare.tasks.base import narrow_predictions

NUMBER_PATTERN = r"-?\d\.\d{6}"
RATING_PATTERN = r"(?:[1-6]\.\d{6}|7\.000000)"
SHARE_PATTERN = r"(?:0\.\d{6}|1\.000000)"
CLIP_PACKAGE_WRITERS = {
    "self_assessed": packages.write_self_assessed,
    "crying": packages.write_crying,
    "mask": packages.write_mask,
    "escalation": packages.write_escalation,
    "sleepiness": packages.write_sleepiness,
    "emotion_share": packages.write_emotion_share,
    "msp": packages.write_msp,
    "iemocap": packages.write_iemocap,
}


@dataclass(frozen=True, kw_only=True)
class Case:
    """A package, and the task, metric and submission that are expected of it."""

    task: str
    package: str
    """The argument of `create_package`."""
    metric: str
    file_patterns: dict[str, str]
    """For some files of the submission, a regular expression for the whole text."""
    value_columns: str = ""
    is_default_task: bool = True
    """Whether the package is read for this task if none is named."""


def make_2018_case(task, package, task_title, classes):
    """Return the case of a ComParE 2018 package, which is submitted as ARFF and as CSV."""
    name = f"ComParE2018_{task_title}"
    class_pattern = f"({'|'.join(classes)})"
    score_attributes = "".join(f"@attribute score_{label} numeric\n" for label in classes)
    arff_pattern = (
        f"@relation {name}_Predictions_Owls\n@attribute instance_name string\n"
        f"@attribute prediction \\{{ {', '.join(classes)} \\}}\n{score_attributes}@data\n"
        rf"('test_\d{{4}}\.wav',{class_pattern}(,{NUMBER_PATTERN}){{{len(classes)}}}\n)+"
    )
    csv_pattern = rf"file_name,prediction\n(test_\d{{4}}\.wav,{class_pattern}\n)+"
    patterns = {f"{name}.test.Owls_1.arff": arff_pattern, f"{name}.test.Owls_1.csv": csv_pattern}
    return Case(task=task, package=package, metric="uar", file_patterns=patterns)


CASES = [
    Case(
        task="classes",
        package="clips",
        metric="uar",
        file_patterns={
            "clips.test.Owls_1.csv": r"file_name,prediction\n(s\d\d_\d\d\.wav,[a-z]+\n){16}"
        },
    ),
    Case(
        task="values",
        package="clips",
        metric="ccc",
        file_patterns={
            "clips.test.Owls_1.csv": rf"file,arousal\n(s\d\d_\d\d\.wav,{NUMBER_PATTERN}\n){{16}}"
        },
        value_columns="arousal",
    ),
    Case(
        task="contours",
        package="contours",
        metric="ccc",
        file_patterns={
            "test3.csv": rf"name;timestamp;valence\n('test3';\d+\.\d{{6}};{NUMBER_PATTERN}\n)+"
        },
    ),
    Case(
        task="ces",
        package="ces",
        metric="ccc-avec",
        file_patterns={
            "liking/Test_HU_02.csv": rf"('Test_HU_02';\d+\.\d00000;{NUMBER_PATTERN}\n){{1768}}"
        },
    ),
    make_2018_case("atypical", "atypical", "AtypicalAffect", ["angry", "happy", "neutral", "sad"]),
    make_2018_case("compare-classes", "self_assessed", "SelfAssessedAffect", "hlm"),
    make_2018_case("compare-classes", "crying", "Crying", "012"),
    Case(
        task="compare-classes",
        package="mask",
        metric="uar",
        file_patterns={
            "ComParE2020_Mask.test.Owls_1.csv": (
                r"file_name,prediction\n(test_\d{4}\.wav,(clear|mask)\n){16}"
            )
        },
    ),
    Case(
        task="compare-classes",
        package="escalation",
        metric="uar",
        file_patterns={
            "ComParE2021_Escalation.test.Owls_1.csv": (
                r"filename,prediction\n(test_\d{3}\.wav,[012]\n){16}"
            )
        },
    ),
    Case(
        task="compare-sleepiness",
        package="sleepiness",
        metric="spearman",
        file_patterns={
            "ComParE2019_ContinuousSleepiness.test.Owls_1.csv": (
                r"file_name,prediction\n(test_\d{4}\.wav,[1-9]\n){16}"
            )
        },
    ),
    Case(
        task="compare-emotion-share",
        package="emotion_share",
        metric="spearman",
        file_patterns={
            "ComParE2023_EmotionShare.test.Owls_1.csv": (
                rf"filename,{','.join(packages.SHARE_COLUMNS)}\n"
                rf"(test_\d{{3}}\.wav(,{SHARE_PATTERN}){{9}}\n){{16}}"
            )
        },
    ),
    Case(
        task="msp-classes",
        package="msp",
        metric="macro-f1",
        file_patterns={
            "MSP-Podcast-classes.test.Owls_1.csv": (
                r"FileName,EmoClass\n(MSP-PODCAST_test3_\d{4}\.wav,[ASHN]\n){16}"
            )
        },
    ),
    Case(
        task="msp-attributes",
        package="msp",
        metric="ccc",
        file_patterns={
            "MSP-Podcast-attributes.test.Owls_1.csv": (
                r"FileName,EmoAct,EmoVal,EmoDom\n"
                rf"(MSP-PODCAST_test3_\d{{4}}\.wav(,{RATING_PATTERN}){{3}}\n){{16}}"
            )
        },
        is_default_task=False,
    ),
    Case(
        task="muse",
        package="muse",
        metric="ccc-muse",
        file_patterns={
            "valence/9.csv": (
                rf"timestamp,segment_id,value\n500,1,{NUMBER_PATTERN}\n"
                rf"(\d+,1,{NUMBER_PATTERN}\n){{19}}"
                rf"12500,2,{NUMBER_PATTERN}\n(\d+,2,{NUMBER_PATTERN}\n){{19}}"
            )
        },
    ),
    Case(
        task="iemocap",
        package="iemocap",
        metric="uar",
        file_patterns={
            "IEMOCAP.test.Owls_1.csv": (
                r"file_name,prediction\n(Ses0\dF_script01_1_[FM]\d{3}\.wav,[a-z]+\n)+"
            )
        },
    ),
]


def write_contour_corpus(ces):
    """Write the valence of the `ces` fixture as a corpus that is not a challenge."""
    rows = ["file,partition"]
    for index, item in enumerate(ces.corpus.items):
        is_test = item.partition == "test"
        source = (ces.answers if is_test else ces.root / "labels") / f"{item.name}.csv"
        lines = (";".join(line.split(";")[1:4:2]) for line in source.read_text().splitlines())
        name = f"{item.partition}{index}"
        label_path = Path("answers" if is_test else "ratings", f"{name}.csv")
        packages.write_lines(label_path, "time;valence", *lines)
        packages.copy_file(item.audio, Path("audio", f"{name}.wav"))
        rows.append(f"{name},{item.partition}")
    packages.write_lines(Path("partitions.csv"), *rows)
    manifest_path = packages.write_lines(
        Path("corpus.toml"),
        'audio = "audio"',
        'labels = "ratings/{name}"',
        'dimensions = ["valence"]',
        'table = "partitions.csv"',
    )
    return packages.PackagePaths(manifest_path, Path("answers"))


def create_package(name, request):
    """Return the paths of the package `name`, writing it unless a fixture has that name."""
    if name in CLIP_PACKAGE_WRITERS:
        clips = packages.read_clips(request.getfixturevalue("clips"))
        return CLIP_PACKAGE_WRITERS[name](Path.cwd(), clips)
    if name == "muse":
        return packages.write_muse(Path.cwd(), request.getfixturevalue("ces"))
    if name == "contours":
        return write_contour_corpus(request.getfixturevalue("ces"))
    fixture = request.getfixturevalue(name)
    if name == "clips":
        return packages.PackagePaths(fixture, fixture)
    return packages.PackagePaths(fixture.root, fixture.answers)


def test_every_task_has_a_case_and_is_listed_by_the_tasks_command(cli):
    assert {case.task for case in CASES} == set(TASKS)
    output = " ".join(cli("tasks").stdout.split())
    assert all(
        f"{name}, for {task.kind.type_name}: Layout" in output for name, task in TASKS.items()
    )
    assert all(f"({confidence})" in output for confidence in ("sure", "likely", "assumed"))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.task}-{case.package}")
def test_package_is_trained_fused_submitted_validated_and_scored(case, request, cli):
    package = create_package(case.package, request)
    value_arguments = ("--values", case.value_columns) if case.value_columns else ()
    data_arguments = ("--data", package.root, *value_arguments)
    task_option = () if case.is_default_task else ("--task", case.task)
    assert f"for the task {case.task}:" in cli("check", *data_arguments, *task_option).stdout

    train_arguments = [*data_arguments, "--features", "egemaps"]
    if TASKS[case.task].kind.instance_type == "recording":
        train_arguments += ["--model", "boaw-svr", "--delay", 3]
    task_argument = () if case.is_default_task else (case.task,)
    cli("train", *task_argument, *train_arguments, "--seed", 0, "--out", "a")
    cli("train", case.task, *train_arguments, "--seed", 1, "--out", "b")
    cli("fuse", "a", "b", "--out", "fused")
    run = ac.load_run("fused")
    assert (run.task_name, run.metric.name) == (case.task, case.metric)

    cli("submit", "fused", "--out", "submission", "--team", "Owls")
    for file_name, pattern in case.file_patterns.items():
        assert re.fullmatch(pattern, Path("submission", file_name).read_bytes().decode())
    assert "Valid" in cli("validate", "submission", *data_arguments).stdout
    Path("empty").mkdir()
    with contextlib.chdir("empty"):
        assert "Without --data" in cli("validate", "../submission").stderr

    submission_json, run_json = (
        json.loads(cli("score", source, package.gold_path, *value_arguments, "--json").stdout)
        for source in ("submission", "fused")
    )
    assert submission_json["metric"] == run_json["metric"] == case.metric
    assert submission_json["instances"] == run_json["instances"]
    options = {"values": case.value_columns} if case.value_columns else {}
    submission_score, run_score = (
        ac.score(source, package.gold_path, resamples=0, **options).value
        for source in ("submission", "fused")
    )
    assert submission_score > 0.4
    # Some formats round or clip values.
    tolerance = 0.06 if run.kind is ac.ClipValues else 1e-4
    assert submission_score == pytest.approx(run_score, abs=tolerance)


@pytest.mark.parametrize(
    ("task_name", "targets", "expected"),
    [
        ("msp-attributes", ("EmoAct", "EmoVal"), [[1, 2.4], [1, 7]]),
        ("msp-attributes", ("Age", "emodom"), [[-3, 2.4], [0.6, 7]]),
        ("compare-sleepiness", ("sleepiness", "kss"), [[1, 2], [1, 9]]),
        ("compare-emotion-share", ("Anger", "Boredom"), [[0, 1], [0.6, 1]]),
        ("values", ("EmoAct", "EmoVal"), [[-3, 2.4], [0.6, 12]]),
    ],
)
def test_postprocess_applies_the_scale_of_the_submission(task_name, targets, expected):
    predictions = ac.ClipValues(("a", "b"), targets, np.array([[-3, 2.4], [0.6, 12]]))
    np.testing.assert_array_equal(TASKS[task_name].postprocess(predictions).values, expected)


def test_narrow_predictions_rejects_another_prediction_type():
    predictions = ac.ClipValues(("a",), ("arousal",), np.zeros((1, 1)))
    assert narrow_predictions(predictions, ac.ClipValues) is predictions
    with pytest.raises(TypeError, match="Expected ClassScores, not ClipValues"):
        narrow_predictions(predictions, ac.ClassScores)
