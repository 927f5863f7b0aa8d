"""A run finds the encoder that it was trained on."""

import contextlib
import json
import pickle
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
from assertions import raises_input_error
from huggingface_hub import constants, errors
from safetensors.numpy import load_file, save_file

import avec_compare as ac
from avec_compare.features.cache import FeatureCache
from avec_compare.features.encoders.checkpoints import find_checkpoint
from avec_compare.features.encoders.reference import EncoderReference

OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40
REPOSITORY_DIRECTORY = Path("hub/models--lab--encoder")


@pytest.fixture(autouse=True)
def offline_hub(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


@pytest.fixture
def clip(atypical):
    return atypical.root / "wav/test_0001.wav"


def copy_encoder(source, directory, scale=1, **config):
    directory = Path(shutil.copytree(source, directory, dirs_exist_ok=True))
    weights = load_file(directory / "model.safetensors")
    save_file({key: scale * weights[key] for key in weights}, directory / "model.safetensors")
    config = json.loads((directory / "config.json").read_text()) | config
    (directory / "config.json").write_text(json.dumps(config))


def write_snapshot(source, commit, scale=1, branch="main"):
    copy_encoder(source, REPOSITORY_DIRECTORY / "snapshots" / commit, scale)
    if branch:
        (REPOSITORY_DIRECTORY / "refs").mkdir(exist_ok=True)
        (REPOSITORY_DIRECTORY / "refs" / branch).write_text(commit)


def train_run(package, encoder):
    return ac.train(
        package.corpus, "whisper", features=encoder, out="run", jobs=1
    ).directory.resolve()


def predict_scores(run_directory, clip):
    return ac.predict(run_directory, clip, jobs=1).scores


@pytest.mark.parametrize("name", ["./encoder", "encoder"])
@pytest.mark.slow
def test_run_uses_its_encoder_from_any_directory(small_whisper, atypical, clip, name):
    copy_encoder(small_whisper, "encoder")
    encoder_path = Path("encoder").resolve()
    run_directory = train_run(atypical, name)
    expected = predict_scores(run_directory, clip)
    copy_encoder(small_whisper, "other/encoder", scale=2)
    for directory in ("other", "run"):
        with contextlib.chdir(directory):
            np.testing.assert_array_equal(predict_scores(run_directory, clip), expected)
    with contextlib.chdir("run"):
        page = re.sub(r"(<[^>]*>|\s)+", " ", ac.report([run_directory], "../a.html").read_text())
    assert f"encoder {encoder_path} encoder layers 1+2" in page
    assert "layer none" not in page


@pytest.mark.slow
def test_moved_encoder_is_found_by_name_and_changed_one_is_refused(small_whisper, atypical, clip):
    copy_encoder(small_whisper, "encoder")
    run_directory = train_run(atypical, "./encoder")
    expected = predict_scores(run_directory, clip)
    Path("moved").mkdir()
    Path("encoder").rename("moved/encoder")
    with contextlib.chdir("moved"):
        np.testing.assert_array_equal(predict_scores(run_directory, clip), expected)
    copy_encoder(small_whisper, "encoder", encoder_attention_heads=4)
    with raises_input_error("other weights or another config"):
        predict_scores(run_directory, clip)


@pytest.mark.slow
def test_run_keeps_its_commit_when_the_branch_moves(small_whisper, atypical, clip):
    write_snapshot(small_whisper, OLD_COMMIT)
    run_directory = train_run(atypical, "lab/encoder")
    expected = predict_scores(run_directory, clip)
    write_snapshot(small_whisper, NEW_COMMIT, scale=2)
    np.testing.assert_array_equal(predict_scores(run_directory, clip), expected)
    record = ac.load_run(run_directory).record
    assert record.system.notes["encoders"][0]["commit"] == OLD_COMMIT
    retrained = ac.train(atypical.corpus, "whisper", features="lab/encoder", jobs=1)
    assert retrained.record.identity != record.identity


def test_name_is_resolved_once_also_for_workers(small_whisper):
    write_snapshot(small_whisper, OLD_COMMIT)
    cache = FeatureCache(1)
    cache.resolve_encoder("lab/encoder")
    write_snapshot(small_whisper, NEW_COMMIT, scale=2)
    worker_cache = pickle.loads(pickle.dumps(cache))
    assert worker_cache.resolve_encoder("lab/encoder").location.commit == OLD_COMMIT


def test_reference_without_a_commit_is_found_among_cached_snapshots(small_whisper):
    write_snapshot(small_whisper, OLD_COMMIT)
    weights_digest = find_checkpoint("lab/encoder").weights_digest
    write_snapshot(small_whisper, NEW_COMMIT, scale=2)
    checkpoint = EncoderReference(name="lab/encoder", digest=weights_digest).load_checkpoint()
    assert checkpoint.location.commit == OLD_COMMIT


def test_revision_is_resolved_from_the_cache(small_whisper):
    write_snapshot(small_whisper, OLD_COMMIT, branch=None)
    assert find_checkpoint("lab/encoder").location.commit == OLD_COMMIT
    write_snapshot(small_whisper, NEW_COMMIT, scale=2, branch="v2")
    for revision in (NEW_COMMIT, NEW_COMMIT[:7], "v2"):
        assert find_checkpoint(f"lab/encoder@{revision}").location.commit == NEW_COMMIT
    with raises_input_error("choose with lab/encoder@COMMIT"):
        find_checkpoint("lab/encoder")
    with raises_input_error("could not be downloaded"):
        find_checkpoint(f"lab/encoder@{'c' * 40}")


@pytest.mark.parametrize(
    ("error_type", "message"),
    [
        (errors.GatedRepoError, "gated repository"),
        (errors.RepositoryNotFoundError, "no such repository"),
        (errors.RevisionNotFoundError, "no such branch"),
    ],
)
def test_hub_refusal_is_not_reported_as_a_missing_network(monkeypatch, error_type, message):
    error = error_type("refused", response=Mock(headers={}))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=error))
    with raises_input_error(message) as caught:
        find_checkpoint("lab/encoder")
    assert "network" not in str(caught.value)


def test_missing_directory_is_not_looked_up_on_the_hub():
    with raises_input_error("neither a directory nor"):
        find_checkpoint("./missing")
