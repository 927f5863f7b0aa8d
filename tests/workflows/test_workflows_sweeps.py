"""Parsing `--vary`, and running sweeps."""

from pathlib import Path

import pytest

from avec_compare.workflows.sweeps import load_sweep, parse_vary


def test_parse_vary_reads_lists_ranges_and_default_ranges():
    name, delays = parse_vary("delay")
    assert (name, len(delays), delays[3], delays[-1]) == ("delay", 16, 1.2, 6)
    assert parse_vary("last-filter=1,2") == ("last_filter", ["1", "2"])
    assert parse_vary("speed=none,0.9+1.1")[1] == [[], ["0.9", "1.1"]]
    assert parse_vary("balance=none,5:4:4:5")[1] == ["none", "5:4:4:5"]


@pytest.mark.slow
def test_sweep_finds_the_synthetic_delay_and_reuses_finished_runs(cli, ces):
    arguments = (
        "sweep",
        "ces",
        "--data",
        ces.root,
        "--dim",
        "arousal",
        "--model",
        "boaw-svr",
        "--words",
        40,
        "--seeds",
        2,
        "--out",
        "s",
    )
    cli(*arguments, "--vary", "delay=0,3")
    result = cli(*arguments, "--vary", "delay=0:6:3", "--gold", ces.answers)
    assert result.stderr.count("already holds this run") == 4
    assert "±" in result.stdout
    assert load_sweep(Path("s")).best.values == {"delay": 3}
    assert len(Path("s/sweep.csv").read_text().splitlines()) == 7
    assert Path("s/sweep.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_sweep_rejects_an_invalid_value_before_writing_anything(refused, ces):
    assert "delay" in refused("sweep", "ces", "--data", ces.root, "--vary", "delay=1,-1")
    assert not list(Path().iterdir())
