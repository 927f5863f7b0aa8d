"""Small synthetic packages, and runs trained on them once for all tests."""

import contextlib
import json
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings
from safetensors.numpy import save_file

import avec_compare as ac
from avec_compare.cli import main
from avec_compare.io import audio, index
from avec_compare.workflows import synthetic

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--fail-on-missing-dependency",
        action="store_true",
        help="Fail each test that would be skipped for a missing package or program.",
    )


def fail_if_dependency_is_missing(report, config):
    """Turn a skip into a failure if its reason starts as that of `pytest.importorskip` does."""
    if report.skipped and config.getoption("--fail-on-missing-dependency"):
        reason = str(report.longrepr)
        if "could not import" in reason or "could not find" in reason:
            report.outcome, report.longrepr = "failed", reason
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_dependency_is_missing((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_dependency_is_missing((yield), collector.config)


@dataclass(frozen=True)
class Package:
    root: Path
    answers: Path

    @property
    def corpus(self):
        return ac.load_corpus(self.root)

    def copy(self, destination="package"):
        return Package(Path(shutil.copytree(self.root, destination)).resolve(), self.answers)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ.pop("AVEC_COMPARE_DATA", None)
    os.environ["AVEC_COMPARE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path):
    with contextlib.chdir(tmp_path):
        yield


@pytest.fixture(scope="session")
def atypical(tmp_path_factory):
    return Package(
        *synthetic.write_atypical(tmp_path_factory.mktemp("atypical"), clips_per_partition=36)
    )


@pytest.fixture(scope="session")
def ces(tmp_path_factory):
    return Package(*synthetic.write_ces(tmp_path_factory.mktemp("ces"), seconds=25))


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A directory of 80 clips by ten speakers, with classes, ratings and a metadata column."""
    return synthetic.write_clips(tmp_path_factory.mktemp("corpus") / "clips")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    def train(package, name, model, **options):
        return ac.train(package.corpus, model, out=tmp_path_factory.mktemp("run") / name, **options)

    return train


@pytest.fixture(scope="session")
def svm(atypical, trained):
    return trained(atypical, "svm", "compare-svm")


@pytest.fixture(scope="session")
def boaw(atypical, trained):
    return trained(atypical, "boaw", "boaw-svm", words=60)


@pytest.fixture(scope="session")
def svr(ces, trained):
    """Runs by dimension, and a second one for arousal."""
    runs = {dim: trained(ces, dim, "boaw-svr", dim=dim, words=40) for dim in ("arousal", "valence")}
    return runs | {"other": trained(ces, "other", "boaw-svr", dim="arousal", features="egemaps")}


@pytest.fixture(scope="session")
def small_whisper(tmp_path_factory):
    """A directory with a two-layer Whisper encoder of random weights."""
    directory, rng = tmp_path_factory.mktemp("whisper"), np.random.default_rng(0)
    shapes = {"conv1": (16, 80, 3), "conv2": (16, 16, 3), "embed_positions": (1500, 16)}
    for layer in ("layers.0", "layers.1"):
        shapes |= {f"{layer}.self_attn.{part}_proj": (16, 16) for part in ("q", "k", "v", "out")}
        shapes |= {f"{layer}.{part}_layer_norm": (16,) for part in ("self_attn", "final")}
        shapes |= {f"{layer}.fc1": (32, 16), f"{layer}.fc2": (16, 32)}
    weights = {}
    for name, shape in shapes.items():
        weights[f"model.encoder.{name}.weight"] = rng.normal(0, 0.1, shape)
        weights[f"model.encoder.{name}.bias"] = rng.normal(0, 0.1, shape[0])
    save_file(weights, directory / "model.safetensors")
    sizes = {
        "d_model": 16,
        "encoder_ffn_dim": 32,
        "encoder_attention_heads": 2,
        "encoder_layers": 2,
    }
    (directory / "config.json").write_text(
        json.dumps(sizes | {"model_type": "whisper", "num_mel_bins": 80})
    )
    return str(directory)


@pytest.fixture
def advanced_clock(monkeypatch):
    """Advance the clock, so that no file is too new to be indexed."""
    get_time = time.time_ns
    monkeypatch.setattr(index.time, "time_ns", lambda: get_time() + 10**10)


@pytest.fixture
def decoded_paths(monkeypatch):
    paths = []
    open_decoder = audio.open_decoder
    monkeypatch.setattr(
        audio, "open_decoder", lambda path: paths.append(path) or open_decoder(path)
    )
    return paths


@pytest.fixture
def cli():
    """Run a command that must succeed."""

    def run_command(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run_command


@pytest.fixture
def refused():
    """Run a command that must fail with a message and no traceback, and return the message."""

    def run_command(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code != 0, result.output
        return result.stderr

    return run_command
