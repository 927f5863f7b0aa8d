"""Timing, memory measurement and reporting that the benchmarks share."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class Cost:
    """The wall time and peak memory of a process."""

    seconds: float
    gigabytes: float
    """The peak resident memory of the process and its descendants together."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.gigabytes:.2f} GB"


def measure_median_seconds(
    function: Callable[[], object], repeats: int = 5, warm_up: bool = True
) -> float:
    """Return the median wall time in seconds of `repeats` calls, after one more if `warm_up`."""
    if warm_up:
        function()
    durations = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


def measure_process(
    arguments: Sequence[object], directory: Path | str = ".", env: Mapping[str, str] = {}
) -> Cost:
    """Run Python with `arguments` in `directory`, with `env` added, and return its cost.

    If the process fails, raise `SystemExit` with its output.
    """
    start = time.perf_counter()
    peak_bytes = 0
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=directory,
            env={**os.environ, **env},
            stdout=output,
            stderr=output,
        )
        while True:
            try:
                peak_bytes = max(peak_bytes, get_resident_bytes(child.pid))
                child.wait(POLL_INTERVAL_SECONDS)
                break
            except subprocess.TimeoutExpired, psutil.NoSuchProcess:
                continue
        if child.returncode:
            output.seek(0)
            sys.exit(output.read().decode())
    return Cost(time.perf_counter() - start, peak_bytes / 1e9)


def get_resident_bytes(pid: int) -> int:
    """Return the resident memory of the process `pid` and all of its descendants."""
    root = psutil.Process(pid)
    return sum(member.memory_info().rss for member in (root, *root.children(recursive=True)))


def measure_command(command_line: str, directory: Path | str, **env: str) -> Cost:
    """Run `avec-compare` with the space-separated `command_line`, and return its cost."""
    return measure_process(["-m", "avec_compare", *command_line.split()], directory, env)


def measure_in_new_process(*arguments: object, **env: str) -> float:
    """Run Python with `arguments`, with `env` added, and return the number that it prints.

    TensorFlow reads its settings once per process, so each configuration needs a new one.
    """
    command_arguments = [sys.executable, *map(str, arguments)]
    return float(json.loads(subprocess.check_output(command_arguments, env={**os.environ, **env})))


def print_comparison(
    description: str, duration: float, baseline_duration: float, baseline: str
) -> None:
    """Print two durations in seconds, and the speed-up over the one named `baseline`."""
    print(
        f"{description}: {duration:.3f} s; {baseline}: {baseline_duration:.3f} s; "
        f"ratio {baseline_duration / duration:.2f}",
        flush=True,
    )
