"""Detection of incompatible and outdated runs."""

from pathlib import Path

import pytest

import avec_compare as ac

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["fuse", "compare"])
def test_fuse_and_compare_reject_incompatible_runs(refused, command, atypical, svm, svr):
    label_path = next((atypical.copy().root / "lab").iterdir())
    label_path.write_text(label_path.read_text().replace("sad", "happy", 1))
    other = ac.train(ac.load_corpus("package"), out="other")
    assert "different tasks" in refused(command, svm.directory, svr["arousal"].directory)
    assert "different dimensions" in refused(
        command, svr["valence"].directory, svr["arousal"].directory
    )
    assert "different data (other labels)" in refused(command, svm.directory, other.directory)
    assert not Path("runs").exists()


def test_outdated_runs_are_neither_fused_nor_submitted(atypical, cli, refused):
    label_path = next((atypical.copy().root / "lab").iterdir())
    original_labels = label_path.read_text()

    def train_runs(*features):
        for name in features:
            cli("train", "--data", "package", "--features", name)

    label_path.write_text(original_labels.replace("sad", "happy", 2))
    train_runs("compare", "egemaps", "is09")
    cli("fuse")
    label_path.write_text(original_labels)
    train_runs("compare")
    assert "is out of date" in refused("submit", "runs/atypical-fusion")
    train_runs("egemaps")
    assert "Leaving out atypical-compare-svm-features=is09" in cli("fuse").stderr
    assert len(ac.load_run("runs/atypical-fusion").record.system.members) == 2
    cli("submit", "runs/atypical-fusion")

    label_path.write_text(original_labels.replace("sad", "happy", 2))
    # After the change is repeated, both earlier runs are reused and count as current.
    train_runs("is09", "compare")
    assert "Leaving out atypical-compare-svm-features=egemaps" in cli("fuse").stderr
