"""Finding and reading challenge packages, published corpora and label tables."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scenarios import list_folds

import avec_compare as ac
from avec_compare.corpus.protocol import prepare_corpus
from avec_compare.corpus.speaker_tables import add_speakers
from avec_compare.corpus.validation import find_overlaps
from avec_compare.io import arff

MANIFESTS = Path(__file__).parents[2] / "data_manifests"


def write_file(path, text=None):
    """Write `text` to `path` or, without it, one second of noise."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    else:
        path.write_text(text)


@pytest.mark.slow
def test_package_is_found_without_data_option(ces, refused, monkeypatch):
    assert "--data DIR" in refused("train", "ces", "--dim", "valence")
    Path("AVEC2018_CES").symlink_to(ces.root)
    assert ac.load_corpus(task="ces").manifest.root == ces.root
    other_root = ces.copy("elsewhere").root
    text = (MANIFESTS / "avec2018_ces.toml").read_text()
    write_file("data_manifests/ces.toml", text.replace("../AVEC2018_CES", "../elsewhere"))
    assert ac.load_corpus(task="ces").manifest.root == other_root
    monkeypatch.setenv("AVEC_COMPARE_DATA", str(ces.root.parent))
    assert ac.load_corpus(task="ces").manifest.root == ces.root


@pytest.mark.slow
def test_wrong_directory_or_missing_file_is_named_in_the_error(ces, atypical, refused):
    assert "for the task ces, not for this" in refused("train", "atypical", "--data", ces.root)
    assert "nowhere: no such" in refused("train", "ces", "--data", "nowhere")
    assert "not laid out like" in refused("check", ".")
    (ces.copy("a").root / "labels/Devel_DE_02.csv").unlink()
    assert "no labels for Devel_DE_02" in refused("train", "ces", "--data", "a")
    (atypical.copy("b").root / "wav/train_0003.wav").unlink()
    assert "line 4: no audio" in refused("train", "atypical", "--data", "b")
    labels = next((atypical.copy("c").root / "lab").iterdir())
    labels.write_text(labels.read_text().replace("sad", "bored", 1))
    assert "unknown label 'bored'" in refused("train", "atypical", "--data", "c")
    assert not Path("runs").exists()


@pytest.mark.slow
def test_corpus_without_turns_has_no_turn_feature(ces, cli):
    shutil.rmtree(ces.copy().root / "turns")
    result = cli(
        "train",
        "ces",
        "--data",
        "package",
        "--dim",
        "arousal",
        "--model",
        "boaw-svr",
        "--features",
        "egemaps",
        "--out",
        "run",
    )
    assert "no turns" in result.stderr
    assert ac.load_run("run").record.system.notes["inputs"] == 46


@pytest.mark.slow
@pytest.mark.parametrize(
    ("year", "renames", "subsets"),
    [
        ("2017", {"_DE_": "_", "_HU_0": "_1"}, {"Test"}),
        (
            "2019",
            {"Train_DE_07": "Train_HU_01", "Test_HU_02": "Test_CN_01"},
            {"Test_DE", "Test_HU", "Test_CN"},
        ),
    ],
)
def test_other_ces_editions_train_submit_and_score(ces, year, renames, subsets):
    shutil.copytree(ces.answers, ces.copy().root / "answers")
    for path in list(Path("package").glob("*/*")):
        name = path.stem
        for old, new in renames.items():
            name = name.replace(old, new)
        if path.parent.name in ("labels", "answers"):
            header = "name;timestamp;arousal;valence;liking\n" if year == "2019" else ""
            path.write_text(header + path.read_text().replace(path.stem, name))
        path.rename(path.with_stem(name))
    corpus = ac.load_corpus("package")
    assert corpus.manifest.submission == year
    submission = ac.submit([ac.train(corpus, "boaw-svr", features="egemaps")])
    ac.validate(submission.folder, corpus)
    ccc = ac.score(submission.folder, "package/answers").as_dict()["ccc"]
    assert set(ccc) == subsets
    assert all(scores["arousal"] > 0.4 for scores in ccc.values())


@pytest.mark.slow
def test_ces_feature_tables_are_aligned_by_time_and_need_no_audio(ces, refused):
    root = ces.copy().root
    shutil.rmtree(root / "audio")
    for path in [*(root / "labels").iterdir(), *ces.answers.iterdir()]:
        arousal = np.loadtxt(path, delimiter=";", usecols=2)
        frame_rows = [
            f"{path.stem},{i / 50},{value}\n" for i, value in enumerate(np.repeat(arousal, 5))
        ]
        write_file(
            root / "visual_features" / path.name, "name,frameTime,AU01\n" + "".join(frame_rows[:-7])
        )
        write_file(
            root / "visual_features_xbow" / path.name,
            "".join(f"'{path.stem}';{i / 10};{i % 3};1\n" for i in range(len(arousal))),
        )
    features = ["package:visual_features", "package:visual_features_xbow"]
    run = ac.train(
        ac.load_corpus(root),
        "boaw-svr",
        dim="arousal",
        features=features,
        delay=0,
        normalise="corpus",
        jobs=1,
    )
    assert run.record.system.notes["inputs"] == 2 + 2 + 1
    assert ac.score(run, ces.answers).value > 0.99
    assert "package:NAME" in refused("train", "ces", "--data", root)
    assert "new audio does not have" in refused("predict", run.directory, ces.root / "audio")
    _, baseline = ac.Bench.set_up(ac.load_corpus(root)).create_model("baseline-lstm", {})
    assert baseline.settings.features == ("boaw", "package:visual_features_xbow")
    other_table = root / "visual_features" / "Test_HU_01.csv"
    other_table.write_text(other_table.read_text().replace("AU01", "AU02"))
    assert "Test_HU_01.csv: its columns differ in names or order" in refused(
        "train", "ces", "--data", root, "--features", features[0], "--jobs", 1
    )


@pytest.mark.slow
def test_package_arff_files_need_no_audio_and_set_class_order(atypical, cli):
    cli("features", "atypical", "--data", atypical.root, "--features", "is09", "--out", "all.arff")
    header, rows = Path("all.arff").read_text().split("@data\n")
    header = header.replace("angry, happy, neutral, sad", "neutral,sad,happy,angry")
    root = atypical.copy().root
    shutil.rmtree(root / "wav")
    for partition in ("train", "devel", "test"):
        partition_rows = [
            row for row in rows.splitlines(keepends=True) if row.startswith(f"'{partition}")
        ]
        write_file(
            root / f"arff/ComParE2018_AtypicalAffect.ComParE.{partition}.arff",
            f"{header}@data\n{''.join(partition_rows)}",
        )
    run = ac.train(ac.load_corpus(root), features="package:ComParE", jobs=1)
    assert ac.score(run, atypical.answers).value > 0.6
    (path,) = ac.submit([run]).folder.glob("*.arff")
    assert arff.read_attributes(path)[1].nominal_values == ["neutral", "sad", "happy", "angry"]


@pytest.mark.parametrize(
    ("path", "label", "speaker"),
    [
        ("wav/03a01Wa.wav", "anger", "03"),
        ("AudioWAV/1001_DFA_HAP_XX.wav", "happy", "1001"),
        ("Actor_07/03-01-08-01-02-01-07.wav", "surprised", "07"),
    ],
)
def test_published_corpus_layouts_are_recognized(path, label, speaker):
    write_file(f"corpus/{path}")
    corpus = ac.load_corpus("corpus")
    assert (list(corpus.labels.labels.values()), corpus.items[0].speaker) == ([label], speaker)


def test_recola_raters_are_averaged():
    write_file("c/RECOLA-Audio-recordings/P16.wav")
    for dimension in ("arousal", "valence"):
        write_file(
            f"c/RECOLA-Annotation/emotional_behaviour/{dimension}/P16.csv",
            "time;FM1 ;FF1 \n0.00;0.1;0.3\n0.04;0.2;0.6\n",
        )
    np.testing.assert_allclose(ac.load_corpus("c").labels.values, [[0.2, 0.2], [0.4, 0.4]])


@pytest.mark.slow
def test_muse_layout_trains_at_its_label_rate(ces):
    corpus, rows = ces.corpus.part("train", "devel"), ["Id,Proposal\n"]
    for number, item in enumerate(corpus.items):
        write_file(f"c/raw_data/audio/{number}.wav")
        shutil.copy(item.audio, f"c/raw_data/audio/{number}.wav")
        rows.append(f"{number},{item.partition if number else 'test'}\n")
        contour = corpus.labels.recordings[item.name].interpolate_to(np.arange(1, 90) / 4)
        for dimension, values in zip(("arousal", "valence"), contour.values.T, strict=False):
            lines = [f"{1000 * t:.0f},{v},1\n" for t, v in zip(contour.times, values, strict=True)]
            write_file(
                f"c/label_segments/{dimension}/{number}.csv",
                "timestamp,value,segment_id\n" + "".join(lines),
            )
    write_file("c/metadata/partition.csv", "".join(rows))
    run = ac.train(ac.load_corpus("c"), "boaw-svr", features="egemaps", delay=3)
    assert run.predictions["test"].recordings["0"].times[:3].tolist() == [0, 0.25, 0.5]
    assert ac.score(run, "c").value > 0.5
    ac.validate(ac.submit([run]).folder, ac.load_corpus("c"))


@pytest.fixture
def label_table(atypical):
    """A label table of absolute paths, with two classes and six speakers."""
    labels, class_by_label = atypical.corpus.labels.labels, {"sad": "Ruhig", "neutral": "ruhig"}
    rows = [
        f"{atypical.root / 'wav' / name};{class_by_label.get(label, 'erregt')};s{i % 6}\n"
        for i, (name, label) in enumerate(labels.items())
    ]
    write_file("own/list.csv", "File;Label;Speaker\n" + "".join(rows))
    return Path("own/list.csv")


@pytest.mark.slow
def test_corpus_without_partitions_is_split_by_speaker(label_table, cli):
    corpus = prepare_corpus(ac.load_corpus(label_table))
    assert [len(set(corpus.part(p).speakers.values())) for p in ("train", "devel", "test")] == [
        4,
        1,
        1,
    ]
    cli("train", "atypical", "--data", label_table, "--out", "run")
    result = json.loads(cli("score", "run", label_table, "--json").stdout)
    assert (result["partition"], result["instances"], result["unit"]) == ("test", 12, "speakers")
    assert result["uar"] > 0.8


@pytest.mark.slow
def test_cross_validation_folds_are_speaker_disjoint(label_table):
    folds = list_folds(ac.load_corpus(label_table), "loso")
    assert sorted(name for fold in folds for name in fold.part("test").names) == sorted(
        folds[0].names
    )
    assert not [overlap for fold in folds for overlap in find_overlaps(fold.items)]
    result = ac.score(ac.train(ac.load_corpus(label_table), cv=3))
    assert (len(result.evaluation_set.gold.names), result.figures[0].estimate.unit_count) == (72, 6)
    assert result.value > 0.8


@pytest.mark.slow
def test_clips_are_cut_at_start_and_end(ces):
    audio = os.path.relpath(ces.root / "audio")
    rows = [
        f"{audio}/Train_DE_0{n}.wav,{'ab'[s % 2]},{s},{s + 1.5}\n"
        for n in range(1, 6)
        for s in range(4)
    ]
    write_file("cuts.csv", "file,label,start,end\n" + "".join(rows))
    corpus = ac.load_corpus("cuts.csv")
    assert sum(part.minutes for part in ac.check(corpus, jobs=1).partitions) == pytest.approx(0.5)
    assert (
        len(ac.score(ac.train(corpus, features="is09"), "cuts.csv").evaluation_set.gold.names) == 4
    )


@pytest.mark.slow
def test_shared_speakers_and_audio_are_reported_and_rejected(atypical, refused, cli):
    wav = atypical.copy().root / "wav"
    assert "No faults" in cli("check", "package").stdout
    write_file("groups.csv", "".join(f"{path.name},{path.stem[-1]}\n" for path in wav.iterdir()))
    arguments = "train", "atypical", "--data", "package", "--groups", "groups.csv"
    assert "--allow-overlap" in refused(*arguments)
    cli(*arguments, "--allow-overlap")
    soundfile.write(
        wav / "test_0002.wav", soundfile.read(wav / "train_0001.wav")[0], 16_000, "PCM_24"
    )
    soundfile.write(wav / "train_0004.wav", np.zeros(8000), 16_000)
    soundfile.write(wav / "train_0005.wav", np.sign(np.sin(np.arange(8000))), 16_000)
    findings = ac.check(add_speakers(ac.load_corpus("package"), Path("groups.csv")))
    messages = "\n".join(findings.errors + findings.notices)
    for expected in (
        "train and devel share",
        "train_0001.wav: identical audio in different",
        "train_0004.wav: digital silence",
        "train_0005.wav: clipped",
        "imbalanced",
    ):
        assert expected in messages


@pytest.mark.slow
def test_avec_2016_recola_package_is_submitted_in_its_format(ces):
    corpus, times = ces.corpus.part("train", "devel"), np.arange(500) / 25
    names = [
        f"{part}_{n}"
        for part, last in (("train", 6), ("dev", 2), ("test", 2))
        for n in range(1, last + 1)
    ]
    Path("c/recordings_audio").mkdir(parents=True)
    for name, item in zip(
        names,
        corpus.part("train").items + corpus.part("devel").items,
        strict=True,
    ):
        shutil.copy(item.audio, f"c/recordings_audio/{name}.wav")
        values = corpus.labels.recordings[item.name].interpolate_to(times).values.T
        for dimension, column in zip(("arousal", "valence"), values, strict=False):
            header = (
                "@relation gold\n@attribute Instance_name string\n@attribute frameTime numeric\n"
            )
            rows = "".join(f"{name},{t:.2f},{v}\n" for t, v in zip(times, column, strict=True))
            text = f"{header}@attribute GoldStandard numeric\n@data\n{rows}"
            write_file(f"c/ratings_gold_standard/{dimension}/{name}.arff", text)
    run = ac.train(ac.load_corpus("c"), "ridge", features="egemaps")
    directory = ac.submit([run]).folder
    assert "2 recordings" in ac.validate(directory, ac.load_corpus("c")) == ac.validate(directory)
    result = ac.score(directory, "c")
    assert (result.metric.name, result.value) == (
        "ccc",
        pytest.approx(ac.score(run, "c").value, abs=1e-5),
    )
