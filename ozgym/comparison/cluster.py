"""Runs on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from joblib.parallel import ParallelBackendBase

from ozgym.comparison.runs import Run
from ozgym.comparison.workers import Results, in_processes

try:
    from distributed import Client, KilledWorker
except ModuleNotFoundError as error:
    raise ImportError(
        'a cluster needs Dask; in your clone of ozgym, run: pip install ".[cluster]"'
    ) from error

SECONDS_TO_CONNECT = 10
SECONDS_FOR_A_WORKER = 60


def run_on_cluster(runs: list[Run], address: str) -> Results:
    """Each run with its result, as they finish. Dask hands a lost worker's runs to the others."""
    with Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        # Enough runs wait at the scheduler to feed workers that join later.
        options = {"backend": ClusterBackend(client), "n_jobs": -1, "pre_dispatch": "2*n_jobs+64"}
        try:
            yield from in_processes(runs, options, KilledWorker)
        except CancelledError as error:
            raise ConnectionError(
                f"lost the Dask scheduler at {address} before all runs were done"
            ) from error


class ClusterBackend(ParallelBackendBase):
    """joblib's own Dask backend waits for ever on a task that keeps killing its worker; this one raises."""

    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__(nesting_level=0)
        self.client = client
        self.waiting: set[Any] = set()  # Dask drops a task once nobody holds its future

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, sum(self.client.nthreads().values()))  # given 1, joblib would do the work here

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        self.waiting.add(future)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        self.waiting.discard(out)
        return out.result()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self.client.cancel(list(self.waiting))
        self.waiting.clear()
