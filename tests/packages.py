"""Writers of a tiny synthetic package in each task's layout, all from the same few clips."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

SHARE_COLUMNS = ("Anger", "Boredom", "Calmness", "Concentration", "Determination")
SHARE_COLUMNS += ("Excitement", "Interest", "Sadness", "Tiredness")
MSP_HEADER = "FileName,EmoClass,EmoAct,EmoVal,EmoDom,SpkrID,Gender,Split_Set"


@dataclass(frozen=True)
class Clip:
    """An audio file of the `clips` fixture, with its speaker's number and its labels."""

    audio: Path
    speaker: int
    label: str
    arousal: float
    valence: float

    @property
    def partition(self):
        if self.speaker <= 5:
            return "train"
        return "devel" if self.speaker <= 8 else "test"


@dataclass(frozen=True)
class PackagePaths:
    """The paths of a package and of its test labels."""

    root: Path
    gold_path: Path


def write_lines(path, *lines):
    """Write `lines` to `path`, creating its directory, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def copy_file(source, destination):
    """Copy a file, creating the destination's directory."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def read_clips(directory):
    """Return a `Clip` for each row of `labels.csv` in the directory of the `clips` fixture."""
    with (directory / "labels.csv").open() as file:
        return [
            Clip(
                audio=directory / row["file"],
                speaker=int(row["speaker"].removeprefix("s")),
                label=row["label"],
                arousal=float(row["arousal"]),
                valence=float(row["valence"]),
            )
            for row in csv.DictReader(file)
        ]


def copy_compare_audio(root, clips, format_labels, separator=",", digit_count=4):
    """Copy the clips to `root`/wav with ComParE's names, and return label rows by partition."""
    rows = {"train": [], "devel": [], "test": []}
    for clip in clips:
        name = f"{clip.partition}_{len(rows[clip.partition]) + 1:0{digit_count}d}.wav"
        copy_file(clip.audio, root / "wav" / name)
        rows[clip.partition].append(f"{name}{separator}{format_labels(clip)}")
    return rows


def mask_labels(rows, mask, separator=","):
    """Return `rows` with everything after the file name replaced by `mask`."""
    return [f"{row.partition(separator)[0]}{separator}{mask}" for row in rows]


def get_class_index(clip):
    """Return 0 for a sad clip, 1 for a neutral one, and otherwise 2."""
    return {"sad": 0, "neutral": 1}.get(clip.label, 2)


def write_self_assessed(directory, clips):
    """Write ComParE 2018 Self-Assessed Affect, whose label column is `Valence`."""
    root = directory / "ComParE2018_SelfAssessedAffect"
    header = "file_name\tValence"
    rows = copy_compare_audio(root, clips, lambda clip: "lmh"[get_class_index(clip)], "\t")
    write_lines(root / "lab" / f"{root.name}.tsv", header, *rows["train"], *rows["devel"])
    return PackagePaths(root, write_lines(directory / "answers.tsv", header, *rows["test"]))


def write_crying(directory, clips):
    """Write ComParE 2018 Crying: no devel, test rows with empty labels, a renamed directory."""
    root = directory / "download"
    header = "file_name\tlabel"
    clips = [clip for clip in clips if clip.partition != "devel"]
    rows = copy_compare_audio(root, clips, get_class_index, "\t")
    test_rows = mask_labels(rows["test"], "", "\t")
    write_lines(root / "lab" / "ComParE2018_Crying.tsv", header, *rows["train"], *test_rows)
    return PackagePaths(root, write_lines(directory / "answers.tsv", header, *rows["test"]))


def write_compare_2019(directory, clips, name, format_labels):
    """Write the package `name` with one `lab/labels.csv`, whose test labels are `?`."""
    root = directory / name
    header = "file_name,label"
    rows = copy_compare_audio(root, clips, format_labels)
    test_rows = mask_labels(rows["test"], "?")
    write_lines(root / "lab/labels.csv", header, *rows["train"], *rows["devel"], *test_rows)
    return PackagePaths(root, write_lines(directory / "answers.csv", header, *rows["test"]))


def write_mask(directory, clips):
    """Write ComParE 2020 Mask, which has two classes."""
    return write_compare_2019(
        directory, clips, "ComParE2020_Mask", lambda clip: "mask" if clip.arousal > 0.2 else "clear"
    )


def write_sleepiness(directory, clips, name="ComParE2019_ContinuousSleepiness"):
    """Write ComParE 2019 Continuous Sleepiness, with ratings from 1 to 9."""
    return write_compare_2019(
        directory, clips, name, lambda clip: int(np.clip(round(5 - 5 * clip.arousal), 1, 9))
    )


def write_compare_2021(directory, clips, name, *, header, format_labels, mask):
    """Write the package `name` with a table for each partition, and `mask` as test labels."""
    root = directory / name
    rows = copy_compare_audio(root, clips, format_labels, digit_count=3)
    write_lines(root / "lab/train.csv", header, *rows["train"])
    write_lines(root / "lab/devel.csv", header, *rows["devel"])
    write_lines(root / "lab/test.csv", header, *mask_labels(rows["test"], mask))
    return PackagePaths(root, write_lines(directory / "answers.csv", header, *rows["test"]))


def write_escalation(directory, clips, name="ComParE2021_Escalation/dist"):
    """Write ComParE 2021 Escalation, whose test labels are masked with the valid class 0."""
    return write_compare_2021(
        directory, clips, name, header="filename,label", format_labels=get_class_index, mask="0"
    )


def write_requests(directory, clips, name="ComParE2023/data"):
    """Write ComParE 2023 Requests, which has two target columns."""

    def format_labels(clip):
        request = "affil" if clip.arousal > 0.2 else "presta"
        complaint = "yes" if get_class_index(clip) else "no"
        return f"{request},{complaint}"

    header = "filename,request,complaint"
    return write_compare_2021(
        directory, clips, name, header=header, format_labels=format_labels, mask="?,?"
    )


def write_emotion_share(directory, clips):
    """Write ComParE 2023 Emotion Share in a renamed directory, with nine shares for each clip."""

    def format_labels(clip):
        angles = np.arange(len(SHARE_COLUMNS)) * 0.7
        shares = 0.5 + 0.5 * (clip.arousal * np.cos(angles) + clip.valence * np.sin(angles))
        return ",".join(f"{share:.3f}" for share in shares.clip(0, 1))

    header = ",".join(["filename", *SHARE_COLUMNS])
    mask = ",".join("0" for _ in SHARE_COLUMNS)
    return write_compare_2021(
        directory, clips, "shares", header=header, format_labels=format_labels, mask=mask
    )


def write_msp(directory, clips):
    """Write MSP-Podcast: some speakers are unknown, some codes are X or O, test3 is unlisted."""
    root = directory / "MSP-Podcast-1.12"
    speaker_splits = ["Train"] * 4 + ["Development"] * 2 + ["Test1", "Test2", "Test3", "Test3"]
    listed_rows = []
    test3_rows = []
    for index, clip in enumerate(clips):
        split = speaker_splits[clip.speaker - 1]
        podcast_id = "test3" if split == "Test3" else f"{clip.speaker:04d}"
        name = f"MSP-PODCAST_{podcast_id}_{index:04d}.wav"
        copy_file(clip.audio, root / "Audios" / name)
        code = {3: "X", 37: "O", 50: "X", 70: "X"}.get(index, clip.label[0].upper())
        speaker = "Unknown" if index in (0, 1, 33, 57) else clip.speaker
        values = np.clip(4 + 4 * np.array([clip.arousal, clip.valence, clip.arousal / 2]), 1, 7)
        cells = [name, code, *(f"{value:.6f}" for value in values), str(speaker), "Female", split]
        rows = test3_rows if split == "Test3" else listed_rows
        rows.append(",".join(cells))
    write_lines(root / "Labels/labels_consensus.csv", MSP_HEADER, *listed_rows)
    return PackagePaths(root, write_lines(directory / "answers.csv", MSP_HEADER, *test3_rows))


def write_iemocap(directory, clips):
    """Write IEMOCAP's five sessions, with hidden and unrelated files that must be ignored."""
    root = directory / "IEMOCAP_full_release"
    lines_by_path = {}
    for index, clip in enumerate(clips):
        session = (clip.speaker + 1) // 2
        sex = "FM"[clip.speaker % 2]
        dialog = f"Ses0{session}F_script01_1"
        turn = f"{dialog}_{sex}{index:03d}"
        session_directory = root / f"Session{session}"
        evaluation_directory = session_directory / "dialog/EmoEvaluation"
        copy_file(clip.audio, session_directory / "sentences/wav" / dialog / f"{turn}.wav")
        write_lines(session_directory / "sentences/wav" / dialog / f"._{turn}.wav", "invalid")
        write_lines(session_directory / "dialog/wav" / f"{dialog}.wav", "a whole dialog")
        write_lines(evaluation_directory / f"._{dialog}.txt", "[invalid")
        write_lines(evaluation_directory / "Attribute" / f"{dialog}_e3_atr.txt", "[invalid")
        code = {5: "exc", 21: "exc", 6: "fru", 22: "xxx"}.get(index, clip.label[:3])
        ratings = ", ".join(f"{3 + value:.4f}" for value in (clip.valence, clip.arousal, index % 2))
        lines = lines_by_path.setdefault(evaluation_directory / f"{dialog}.txt", [])
        lines.append(f"[{index}.2901 - {index + 1}.2357]\t{turn}\t{code}\t[{ratings}]")
        lines += ["C-E2:\tNeutral;\t()", "A-E3:\tval 3; act 2; dom  2;\t()", ""]
    for path, lines in lines_by_path.items():
        write_lines(path, "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", "", *lines)
    return PackagePaths(root, root)


def write_muse(directory, ces, dimensions=("arousal", "valence")):
    """Write MuSe from the `ces` fixture: rows every 500 ms, two segments, empty test values."""
    root = directory / "c1_muse"
    corpus = ces.corpus.part("train", "devel")
    header = "timestamp,segment_id,value"
    times = np.r_[np.arange(1, 21), np.arange(25, 45)] / 2
    unlabeled_rows = [f"{1000 * time:.0f},{1 if time <= 11 else 2}," for time in times]
    partition_rows = ["Id,Proposal"]
    for index, item in enumerate(corpus.items):
        partition = "test" if index > 7 else item.partition
        copy_file(item.audio, root / "raw_data/audio" / f"{index}.wav")
        partition_rows.append(f"{index},{partition}")
        contour = corpus.labels.recordings[item.name].interpolate_to(times)
        for dimension, values in zip(dimensions, contour.values.T, strict=False):
            rows = [f"{row}{value:.4f}" for row, value in zip(unlabeled_rows, values, strict=True)]
            relative_path = Path(dimension, f"{index}.csv")
            if partition == "test":
                write_lines(directory / "answers" / relative_path, header, *rows)
                rows = unlabeled_rows
            write_lines(root / "label_segments" / relative_path, header, *rows)
    write_lines(root / "label_segments/topic/0.csv", "start,end,segment_id,class_id", "0,900,1,3")
    write_lines(root / "metadata/partition.csv", *partition_rows)
    return PackagePaths(root, directory / "answers")
