"""A real Dask scheduler and two worker processes on loopback give the local results."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from assertions import raises_input_error
from distributed import Client, LocalCluster

import avec_compare as ac
from avec_compare.support import parallel
from avec_compare.workflows.sweeps import load_sweep

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(
        host="127.0.0.1",
        n_workers=2,
        threads_per_worker=1,
        dashboard_address="127.0.0.1:0",
        local_directory=tmp_path_factory.mktemp("dask"),
    ) as local_cluster:
        yield local_cluster


def get_task_count(cluster):
    return cluster.scheduler.n_tasks


def test_cluster_sweep_and_folds_equal_local_results(cluster, atypical, cli):
    Path("groups.csv").write_text("".join(f"{n},{n[:4]}{n[-5]}\n" for n in atypical.corpus.names))
    common_arguments = "atypical", "--data", atypical.root, "--groups", "groups.csv", "--cv", 3
    cluster_arguments = "--cluster", cluster.scheduler_address
    cli("sweep", *common_arguments, "--vary", "balance=none,equal", "--out", "local")
    initial_task_count = get_task_count(cluster)
    cli(
        "sweep",
        *common_arguments,
        "--vary",
        "balance=none,equal",
        "--out",
        "remote",
        *cluster_arguments,
    )
    assert get_task_count(cluster) >= initial_task_count + 2
    assert load_sweep(Path("remote")) == load_sweep(Path("local"))

    initial_task_count = get_task_count(cluster)
    cli("train", *common_arguments, "--out", "folds", *cluster_arguments)
    assert get_task_count(cluster) >= initial_task_count + 3
    local = ac.load_run(Path("local/runs", load_sweep(Path("local")).points[1].runs[0]))
    np.testing.assert_allclose(
        ac.load_run("folds").predictions["devel"].scores,
        local.predictions["devel"].scores,
        atol=1e-4,
    )


def test_cluster_extraction_survives_a_killed_worker(cluster, ces, cli, monkeypatch):
    local = ac.feature_table(ces.corpus)
    monkeypatch.setenv("AVEC_COMPARE_CACHE", "cache")
    with Client(cluster, set_as_default=False) as client:
        worker_pid = min(client.run(os.getpid).values())
    entries_at_kill = []

    def kill_worker_after_first_entry():
        deadline = time.monotonic() + 60
        while not (entries := list(Path("cache").rglob("*.npz"))) and time.monotonic() < deadline:
            time.sleep(0.02)
        os.kill(worker_pid, signal.SIGKILL)
        entries_at_kill.append(len(entries))

    kill_thread = threading.Thread(target=kill_worker_after_first_entry)
    kill_thread.start()
    cli("features", "ces", "--data", ces.root, "--cluster", cluster.scheduler_address)
    kill_thread.join()
    assert 0 < entries_at_kill[0] < len(list(Path("cache").rglob("*.npz"))) == 14
    assert ac.feature_table(ces.corpus).equals(local)


def test_tasks_wait_for_a_worker_and_run_on_its_only_thread(caplog):
    options = {"processes": False, "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=0, threads_per_worker=1, **options
        ) as empty_cluster,
        parallel.use_cluster(empty_cluster.scheduler_address),
    ):
        timer = threading.Timer(1, empty_cluster.scale, [1])
        timer.start()
        thread_ids = parallel.run_parallel(threading.get_ident, [(), ()], "")
        timer.join()
        with raises_input_error("is not a run"):
            parallel.run_parallel(ac.load_run, [("missing",)], "")
    assert threading.get_ident() not in thread_ids
    assert caplog.text.count("Waiting for a worker") == 1


def test_invalid_scheduler_address_is_an_input_error(refused, ces):
    assert "Dask scheduler" in refused("features", "ces", "--data", ces.root, "--cluster", "x://")
