"""Parallel execution on local cores or on a Dask cluster, through the same call."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from avec_compare.support.messages import InputError, log, track_progress

_dask_client: ContextVar[Any] = ContextVar("dask_client", default=None)

_CORE_LIMIT_VARIABLE = "LOKY_MAX_CPU_COUNT"
_THREAD_COUNT_VARIABLES = (
    *(_CORE_LIMIT_VARIABLE, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
)


@contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Send all `run_parallel` tasks in the block to the Dask scheduler at `address`, if any."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster requires Dask: install avec-compare[cluster].") from None
    try:
        client = Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    token = _dask_client.set(client)
    try:
        with client:
            yield
    finally:
        _dask_client.reset(token)


def get_worker_count(jobs: int | None = None) -> int:
    """Return how many workers to use: `jobs` or all cores, capped by an enclosing `limit_cores`."""
    import joblib

    core_limit = int(os.environ.get(_CORE_LIMIT_VARIABLE) or 0)
    if jobs and core_limit:
        return min(jobs, core_limit)
    return jobs or core_limit or int(joblib.cpu_count())


@contextmanager
def limit_cores(jobs: int | None) -> Iterator[None]:
    """Limit worker pools and numeric libraries in the block to `jobs` cores; None sets no limit.

    A library that is first imported in the block, such as TensorFlow, keeps the limit afterwards.
    """
    if jobs is None:
        yield
        return
    from threadpoolctl import threadpool_limits

    core_count = get_worker_count(jobs)
    previous_values = {name: os.environ.get(name) for name in _THREAD_COUNT_VARIABLES}
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, str(core_count)))
    try:
        with threadpool_limits(core_count):
            yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def split_into_batches[T](
    values: Iterable[T], get_size: Callable[[T], float], min_size: float
) -> Iterator[list[T]]:
    """Yield `values` in order, ending each batch as soon as its total size reaches `min_size`."""
    batch = []
    batch_size = 0.0
    for value in values:
        batch.append(value)
        batch_size += get_size(value)
        if batch_size >= min_size:
            yield batch
            batch = []
            batch_size = 0.0
    if batch:
        yield batch


def run_parallel[T](
    function: Callable[..., T],
    argument_tuples: Sequence[tuple[object, ...]],
    label: str,
    jobs: int | None = 1,
    *,
    use_threads: bool = False,
) -> list[T]:
    """Return `function(*arguments)` for each of `argument_tuples`, in order.

    The calls run on the active Dask cluster, or else in `jobs` processes or, with `use_threads`,
    threads. `jobs=None` uses every allowed core. `label` names the progress bar.
    """
    if not argument_tuples:
        return []
    if (client := _dask_client.get()) is not None:
        return _run_on_cluster(
            client, [partial(function, *arguments) for arguments in argument_tuples], label
        )
    if (worker_count := get_worker_count(jobs)) == 1 or len(argument_tuples) == 1:
        return [
            function(*arguments)
            for arguments in track_progress(argument_tuples, len(argument_tuples), label)
        ]
    if use_threads:
        with limit_cores(1), ThreadPoolExecutor(worker_count) as pool:
            thread_results = pool.map(lambda arguments: function(*arguments), argument_tuples)
            return list(track_progress(thread_results, len(argument_tuples), label))
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    initargs = os.getpid(), get_worker_count() // worker_count or 1
    parallel = joblib.Parallel(
        worker_count,
        return_as="generator",
        batch_size=1,
        initializer=_initialize_worker,
        initargs=initargs,
    )
    try:
        results = parallel(joblib.delayed(function)(*arguments) for arguments in argument_tuples)
        return list(track_progress(results, len(argument_tuples), label))
    except TerminatedWorkerError:
        raise InputError(
            "A worker process died, perhaps for lack of memory. Finished work is kept: "
            "run the command again, with fewer --jobs if it recurs."
        ) from None


def _run_on_cluster[T](client: Any, tasks: Sequence[Callable[[], T]], label: str) -> list[T]:
    """Run `tasks` on a Dask cluster, whose scheduler queues them for as long as it has no worker.

    joblib's Dask backend would run them in this process if the cluster has one thread.
    """
    from distributed import KilledWorker, as_completed

    try:
        if not client.nthreads():
            log.warning("Waiting for a worker to join %s.", client.scheduler.address)
        futures = [client.submit(task, pure=False) for task in tasks]
        for future in track_progress(as_completed(futures, loop=client.loop), len(futures), label):
            future.result()  # raises the first error without waiting for the other tasks
        return [future.result() for future in futures]
    except KilledWorker:
        raise InputError(
            "A task killed each Dask worker that ran it, perhaps for lack of memory. Finished "
            "work is kept: run the command again with more memory for each worker."
        ) from None
    except CancelledError as error:
        raise InputError(f"The Dask scheduler stopped or cancelled the work: {error}") from None


def _initialize_worker(parent_pid: int, core_count: int) -> None:
    """Limit this worker process to `core_count` threads, and make it exit with its parent."""
    import psutil
    from threadpoolctl import threadpool_limits

    def exit_with_parent() -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(parent_pid)  # detects a reused PID by its creation time
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, str(core_count)))
    threadpool_limits(core_count)
    threading.Thread(target=exit_with_parent, daemon=True).start()
