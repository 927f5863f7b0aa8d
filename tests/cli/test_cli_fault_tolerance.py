"""Killed commands, full disks and crashed workers lose no data, and a rerun resumes."""

import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import avec_compare as ac
from avec_compare.runs.directories import find_runs
from avec_compare.runs.trials import read_trials

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sends signals"),
]

KILL_BEFORE_RENAME = """
import os, pathlib, signal, sys
from avec_compare.cli import main
replace, remaining_renames = pathlib.Path.replace, int(sys.argv.pop(1))
def replace_or_kill(self, target):
    global remaining_renames
    if (remaining_renames := remaining_renames - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(self, target)
pathlib.Path.replace = replace_or_kill
main()
"""


def kill_at_every_rename(*arguments):
    """Yield after each killed attempt. Every attempt gets one rename further than the last."""
    for rename_count in range(20):
        command = [
            sys.executable,
            "-c",
            KILL_BEFORE_RENAME,
            str(rename_count),
            *map(str, arguments),
        ]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode == 0:
            assert rename_count > 0
            return
        assert result.returncode == -signal.SIGKILL, result.stderr
        yield
    pytest.fail("the command never finished")


def test_killed_train_leaves_no_partial_run(atypical, svm):
    for _ in kill_at_every_rename("train", "atypical", "--data", atypical.root):
        assert not find_runs()
    (run,) = map(ac.load_run, find_runs())
    np.testing.assert_allclose(
        run.predictions["test"].scores, svm.predictions["test"].scores, atol=1e-5
    )


def test_killed_fuse_keeps_the_run_that_it_was_overwriting(svm, boaw):
    previous_run = ac.fuse([svm, boaw], method="vote", out="fused")
    for _ in kill_at_every_rename(
        "fuse", svm.directory, boaw.directory, "--method", "mean", "--out", "fused", "--force"
    ):
        assert ac.load_run("fused").record == previous_run.record
    assert ac.load_run("fused").record.system.fusion.method == "mean"
    assert len(list(Path("fused").iterdir())) == 2


def test_killed_submit_leaves_only_complete_trials(svm, boaw):
    first = ac.submit([boaw]).trial
    for _ in kill_at_every_rename("submit", svm.directory):
        assert read_trials() == [first]
        for directory in Path("submissions").glob("Com*"):
            ac.validate(directory)
    assert [trial.trial for trial in read_trials()] == [1, 2]


@pytest.fixture
def start_extraction(ces, monkeypatch):
    """Return a function that starts an uncached extraction in a new process group.

    The function returns the process once the first cache entry exists.
    """
    monkeypatch.setenv("AVEC_COMPARE_CACHE", "cache")
    processes = []

    def start_process(features="egemaps"):
        command = [
            sys.executable,
            "-m",
            "avec_compare",
            "features",
            "ces",
            "--data",
            ces.root,
            "--features",
            features,
            "--jobs",
            "2",
        ]
        processes.append(
            subprocess.Popen(
                command,
                stderr=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
                # A shell starts background jobs with Ctrl-C ignored, and children inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        wait_until(list_cache_entries)
        return processes[-1]

    yield start_process
    for process in processes:
        for pid in get_group_processes(process):
            os.kill(pid, signal.SIGKILL)
        process.stderr.close()
        process.wait()


def list_cache_entries():
    return list(Path("cache").rglob("*.npz"))


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def get_group_processes(process):
    """Return the command line of each running process in the group of `process`, by PID."""
    command_lines = {}
    for directory in Path("/proc").glob("[0-9]*"):
        try:
            if os.getpgid(int(directory.name)) == process.pid and (
                line := (directory / "cmdline").read_text()
            ):
                command_lines[int(directory.name)] = line
        except OSError:
            continue
    return command_lines


@pytest.mark.parametrize("fault", ["kill", "ctrl-c", "crashed worker"])
def test_interrupted_extraction_leaves_no_worker_and_keeps_cache_entries(
    start_extraction, ces, fault
):
    process = start_extraction()
    if fault == "kill":
        process.kill()
    elif fault == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(
            next(
                pid for pid, line in get_group_processes(process).items() if "LokyProcess" in line
            ),
            signal.SIGKILL,
        )
    wait_until(lambda: not get_group_processes(process))
    message = process.communicate()[1]
    assert process.returncode != 0
    assert "Traceback" not in message
    assert ("worker process died" in message) == (fault == "crashed worker")
    modification_times = {path: path.stat().st_mtime_ns for path in list_cache_entries()}
    assert 0 < len(modification_times) < 14
    assert np.isfinite(ac.feature_table(ces.corpus, jobs=1).to_numpy()).all()
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}


def test_concurrent_extractions_share_the_cache(start_extraction):
    processes = [start_extraction("mfcc"), start_extraction("mfcc")]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list_cache_entries()) == 14


def test_train_on_a_full_disk_reports_the_error_and_leaves_no_files(
    atypical, svm, refused, monkeypatch
):
    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez", raise_disk_full)
    assert "run: No space left on device" in refused(
        "train", "atypical", "--data", atypical.root, "--out", "run"
    )
    assert not list(Path().iterdir())


def test_check_and_train_do_not_modify_the_package(atypical, cli):
    root = atypical.copy().root
    modification_times = {path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]}
    cli("check", root)
    cli("train", "atypical", "--data", root)
    assert modification_times == {
        path: path.stat().st_mtime_ns for path in [root, *root.rglob("*")]
    }


@pytest.mark.parametrize("command", ["predict", "features", "report"])
def test_user_file_is_overwritten_only_with_force(atypical, svm, cli, refused, command):
    arguments = {
        "predict": [svm.directory, atypical.root / "wav" / "test_0001.wav"],
        "features": ["atypical", "--data", atypical.root],
        "report": [svm.directory],
    }[command] + ["--out", "existing.csv"]
    Path("existing.csv").write_text("file,class\na.wav,calm\n")
    assert "--force" in refused(command, *arguments)
    assert Path("existing.csv").read_text() == "file,class\na.wav,calm\n"
    cli(command, *arguments, "--force")
    cli(command, *arguments)
    assert "calm" not in Path("existing.csv").read_text()
    Path("existing.csv").write_text(edited := Path("existing.csv").read_text() + "a note\n")
    assert "has been changed" in refused(command, *arguments)
    assert Path("existing.csv").read_text() == edited
