"""IEMOCAP, with its conventional four classes, its sessions as folds, and its ratings as values."""

import re
from collections.abc import Iterator
from pathlib import Path

from avec_compare.corpus.corpus import Corpus
from avec_compare.corpus.manifest import Manifest
from avec_compare.corpus.reading import build_corpus_from_table
from avec_compare.io.tables import Table, read_text
from avec_compare.kinds import ClipValues, PredictionType
from avec_compare.support.messages import InputError
from avec_compare.tasks.class_codes import expand_class_codes
from avec_compare.tasks.general import ClassTask

CLASS_BY_CODE = {
    "ang": "angry",
    "hap": "happy",
    "exc": "excited",
    "neu": "neutral",
    "sad": "sad",
    "fru": "frustrated",
    "fea": "fear",
    "sur": "surprise",
    "dis": "disgust",
    "oth": "other",
    "xxx": "undecided",
}
DEFAULT_CLASSES = ("angry", "happy", "neutral", "sad")
_HEADER = ("file", "label", "speaker", "session", "sex", "valence", "activation", "dominance")
_TURN_PATTERN = re.compile(
    r"\[[\d. -]+\]\s+(?P<turn>(?P<dialog>(?P<session>Ses\d+)\S*)_(?P<sex>[FM])\w+)\s+(?P<code>\w+)"
    r"\s+\[(?P<ratings>[^,]+,[^,]+,[^,]+)\]\s*"
)


class Iemocap(ClassTask):
    """The turns of IEMOCAP's five sessions, each with a class and three ratings."""

    name = "iemocap"
    is_general = False
    extra_prediction_types = (ClipValues,)
    directory_name = "IEMOCAP_full_release"
    layout_description = (
        "SessionN/dialog/EmoEvaluation/, SessionN/sentences/wav/ (likely); --cv 5 splits by session"
    )
    submission_description = "none, as it is not a challenge; submit writes file_name,prediction"

    def read_corpus(self, manifest: Manifest, prediction_type: PredictionType) -> Corpus:
        """Read the turns from the evaluation files.

        Excited is merged into happy unless `keep` or `map` names it. Without `keep`, classes are
        limited to `DEFAULT_CLASSES`, and values are read for all turns.
        """
        manifest = expand_class_codes(manifest, CLASS_BY_CODE)
        class_by_code = dict(CLASS_BY_CODE)
        if "excited" not in (name.casefold() for name in (*manifest.keep, *manifest.map)):
            class_by_code["exc"] = "happy"
        if not (manifest.keep or prediction_type.has_dimensions):
            classes = {manifest.map.get(name, name) for name in DEFAULT_CLASSES}
            manifest = manifest.copy_with(keep=sorted(classes | set(manifest.map.values())))
        rows = []
        audio_paths = {}
        for path in sorted(manifest.root.glob("Session*/dialog/EmoEvaluation/[!.]*.txt")):
            session_directory = path.parents[2]
            for line_number, turn in _parse_turns(path):
                name = f"{turn['turn']}.wav"
                audio_path = session_directory / "sentences" / "wav" / turn["dialog"] / name
                if not audio_path.is_file():
                    raise InputError(f"{path}, line {line_number}: there is no file {audio_path}.")
                audio_paths[name] = audio_path
                label = class_by_code.get(turn["code"], turn["code"])
                speaker = turn["session"] + turn["sex"]
                ratings = turn["ratings"].split(",")
                rows.append([name, label, speaker, session_directory.name, turn["sex"], *ratings])
        if not rows:
            raise InputError(f"{manifest.root}: found no turns in SessionN/dialog/EmoEvaluation/.")
        table = Table.from_rows(manifest.root, _HEADER, rows)
        return build_corpus_from_table(manifest, prediction_type, table, audio=audio_paths)


def _parse_turns(path: Path) -> Iterator[tuple[int, re.Match[str]]]:
    """Yield the line number and the `_TURN_PATTERN` match of each turn in an evaluation file."""
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.startswith("["):
            continue
        turn = _TURN_PATTERN.fullmatch(line)
        if not turn:
            raise InputError(
                f"{path}, line {line_number}: expected [START - END], the turn, its code and "
                f"[valence, activation, dominance], not {line[:80]!r}."
            )
        yield line_number, turn
