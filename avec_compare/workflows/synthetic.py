"""Small corpora of synthetic voices: a directory of clips, and two in challenges' layouts.

A voice is a train of syllables. Arousal raises its loudness and tempo, and valence its pitch and
brightness. Every speaker has a distinct base pitch and level.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE, to_pcm
from avec_compare.io.files import write_atomically, write_text
from avec_compare.tasks.avec import Ces
from avec_compare.tasks.compare import Atypical

CLASS_RATINGS = {"angry": (0.8, -0.6), "happy": (0.5, 0.8), "neutral": (0, 0), "sad": (-0.8, -0.6)}
"""Each class's arousal and valence."""
LABEL_DELAY_SECONDS = 3.0
"""The seconds by which the contour labels lag behind the audio."""
SAMPLES_PER_FRAME = SAMPLE_RATE // 10
"""The audio samples in one label frame of 100 ms."""


@dataclass(frozen=True)
class Speaker:
    """A synthetic voice, with its base pitch in Hz and its base amplitude."""

    pitch: float
    level: float

    @classmethod
    def create_random(cls, rng: np.random.Generator) -> Speaker:
        """Return a speaker with a random pitch and level."""
        return cls(rng.uniform(130, 170), rng.uniform(0.04, 0.06))

    def synthesize_speech(self, arousal: Array, valence: Array, rng: np.random.Generator) -> Array:
        """Return a waveform for `arousal` and `valence`, each of shape (frame_count,) at 10 Hz."""
        frame_positions = np.arange(len(arousal) * SAMPLES_PER_FRAME) / SAMPLES_PER_FRAME
        arousal = np.interp(frame_positions, np.arange(len(arousal)), arousal)
        valence = np.interp(frame_positions, np.arange(len(valence)), valence)
        syllables = np.cumsum(4 + 1.5 * arousal) / SAMPLE_RATE + rng.random()
        pitch = self.pitch * 2 ** (0.35 * valence + 0.1 * arousal + 0.05 * np.sin(1.3 * syllables))
        phase = (2 * np.pi * np.cumsum(pitch / SAMPLE_RATE) % (2 * np.pi)).astype(np.float32)
        decay = (0.7 + 0.12 * valence).astype(np.float32)
        # The closed form of a sum of harmonics whose amplitudes decay geometrically.
        harmonics = np.sin(phase) / (1 - 2 * decay * np.cos(phase) + decay**2)
        envelope = self.level * 2.5**arousal * np.abs(np.sin(np.pi * syllables))
        return np.asarray(envelope * harmonics + rng.normal(0, 0.002, len(frame_positions)))


def write_clips(
    directory: Path, speaker_count: int = 10, clips_per_speaker: int = 8, seed: int = 0
) -> Path:
    """Write clips and a `labels.csv` with speaker, sex, class, arousal and valence.

    Args:
        directory: The output directory, which is returned.
        speaker_count: The number of speakers.
        clips_per_speaker: The number of clips of each speaker.
        seed: The random seed.
    """
    rng = np.random.default_rng(seed)
    lines = ["file,speaker,sex,label,arousal,valence\n"]
    for speaker_number in range(1, speaker_count + 1):
        speaker = Speaker.create_random(rng)
        speaker_id = f"s{speaker_number:02d}"
        sex = "female" if speaker.pitch > 150 else "male"
        for clip_number, label in enumerate(np.resize([*CLASS_RATINGS], clips_per_speaker), 1):
            name = f"{speaker_id}_{clip_number:02d}.wav"
            arousal, valence = _write_clip(directory / name, speaker, label, rng)
            lines.append(f"{name},{speaker_id},{sex},{label},{arousal:.3f},{valence:.3f}\n")
    write_text(directory / "labels.csv", "".join(lines))
    return directory


def write_atypical(
    directory: Path, clips_per_partition: int = 60, seed: int = 0
) -> tuple[Path, Path]:
    """Write an Atypical Affect package into `directory`; return its root and its test label file.

    Each partition has `clips_per_partition` clips, half of them neutral.
    """
    rng = np.random.default_rng(seed)
    root = directory / Atypical.directory_name
    lines: dict[str, list[str]] = {"train": [], "devel": [], "test": []}
    for partition, partition_lines in lines.items():
        speakers = [Speaker.create_random(rng) for _ in range(5)]
        labels = rng.permutation(
            np.resize([*CLASS_RATINGS, "neutral", "neutral"], clips_per_partition)
        )
        for clip_number, label in enumerate(labels, 1):
            name = f"{partition}_{clip_number:04d}.wav"
            _write_clip(root / "wav" / name, speakers[clip_number % 5], label, rng)
            partition_lines.append(f"{name}\t{label}\n")
    header = "file_name\temotion\n"
    label_path = root / "lab" / f"{root.name}.tsv"
    test_label_path = directory / "answers" / "atypical.tsv"
    write_text(label_path, "".join([header, *lines["train"], *lines["devel"]]))
    write_text(test_label_path, "".join([header, *lines["test"]]))
    return root, test_label_path


def write_ces(directory: Path, seconds: int = 60, seed: int = 0) -> tuple[Path, Path]:
    """Write a CES package into `directory`; return its root and its directory of test labels.

    It has 14 recordings of two speakers, each up to 2 s shorter than `seconds`.
    """
    rng = np.random.default_rng(seed)
    root = directory / Ces.directory_name
    test_label_directory = directory / "answers" / "ces"
    for subset, count in {"Train_DE": 7, "Devel_DE": 3, "Test_DE": 2, "Test_HU": 2}.items():
        label_directory = test_label_directory if subset.startswith("Test") else root / "labels"
        for recording_number in range(1, count + 1):
            name = f"{subset}_{recording_number:02d}"
            frame_count = 10 * seconds - int(rng.integers(20))
            _write_conversation(root, label_directory, name, frame_count, rng)
    return root, test_label_directory


def _write_clip(path: Path, speaker: Speaker, label: str, rng: np.random.Generator) -> Array:
    """Write a clip of 0.8 to 1.4 s for the class `label`, and return its arousal and valence."""
    ratings = rng.normal(CLASS_RATINGS[label], 0.2)
    arousal, valence = ratings[:, None] * np.ones(rng.integers(8, 15))
    _write_wav(path, speaker.synthesize_speech(arousal, valence, rng))
    return ratings


def _write_conversation(
    root: Path, label_directory: Path, name: str, frame_count: int, rng: np.random.Generator
) -> None:
    """Write the audio, the subject's turns and the delayed labels of the CES recording `name`."""
    # Rows: the subject's arousal, valence and liking, then the partner's arousal and valence.
    contours = np.array([_generate_contour(frame_count, rng) for _ in range(5)])
    turn_starts = range(int(rng.integers(10)), frame_count, 90)
    turns = [(start, min(start + 70, frame_count)) for start in turn_starts]
    waveform = 0.3 * Speaker.create_random(rng).synthesize_speech(contours[3], contours[4], rng)
    subject_waveform = Speaker.create_random(rng).synthesize_speech(contours[0], contours[1], rng)
    for start, end in turns:
        samples = slice(start * SAMPLES_PER_FRAME, end * SAMPLES_PER_FRAME)
        waveform[samples] = subject_waveform[samples]
    _write_wav(root / "audio" / f"{name}.wav", waveform)
    turn_lines = [f"{start / 10};{end / 10}\n" for start, end in turns]
    write_text(root / "turns" / f"{name}.csv", "".join(turn_lines))
    delayed_labels = np.pad(contours[:3], ((0, 0), (round(LABEL_DELAY_SECONDS * 10), 0)))[
        :, :frame_count
    ].T
    label_lines = [
        f"'{name}';{frame / 10:.6f};{arousal:.6f};{valence:.6f};{liking:.6f}\n"
        for frame, (arousal, valence, liking) in enumerate(delayed_labels)
    ]
    write_text(label_directory / f"{name}.csv", "".join(label_lines))


def _generate_contour(frame_count: int, rng: np.random.Generator) -> Array:
    """Return `frame_count` values in [-1, 1]: the mean of three sines with periods of 8 to 30 s."""
    periods = rng.uniform(80, 300, (3, 1))
    phases = rng.uniform(0, 2 * np.pi, (3, 1))
    return np.asarray(np.sin(2 * np.pi * np.arange(frame_count) / periods + phases).mean(axis=0))


def _write_wav(path: Path, samples: Array) -> None:
    """Write `samples` atomically as a 16-bit WAV file."""
    import soundfile

    with write_atomically(path) as temporary_path:
        soundfile.write(temporary_path, to_pcm(samples), SAMPLE_RATE, format="WAV")
