"""Core limits and local worker processes."""

import os
import subprocess
import sys

import psutil
import pytest
import threadpoolctl

from avec_compare.support.parallel import get_worker_count, limit_cores, run_parallel


def test_core_limit_applies_to_pools_and_libraries_and_is_restored():
    initial_state = dict(os.environ), get_worker_count()
    with limit_cores(1):
        assert get_worker_count() == get_worker_count(8) == 1
        assert run_parallel(os.getpid, [(), ()], "", None) == [os.getpid()] * 2
        assert {pool["num_threads"] for pool in threadpoolctl.threadpool_info()} == {1}
        assert os.environ["TF_NUM_INTRAOP_THREADS"] == "1"
    assert (dict(os.environ), get_worker_count()) == initial_state


@pytest.mark.slow
def test_workers_divide_the_core_limit():
    with limit_cores(2):
        assert run_parallel(get_worker_count, [(), ()], "", None) == [1, 1]
        assert run_parallel(get_worker_count, [(), ()], "", None, use_threads=True) == [1, 1]


@pytest.mark.slow
def test_workers_exit_when_their_parent_is_killed():
    code = (
        f"import os; from {run_parallel.__module__} import {run_parallel.__name__} as run_tasks\n"
        "print(*run_tasks(os.getpid, [()] * 4, '', 2), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        workers = [psutil.Process(int(pid)) for pid in set(parent.stdout.readline().split())]
        parent.kill()
        parent.stdout.read()  # ends when no worker holds the pipe any more
    remaining_workers = psutil.wait_procs(workers, timeout=1)[1]
    assert workers
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in remaining_workers)
