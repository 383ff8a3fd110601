import threading
import time

import pytest
import scipy.linalg  # noqa: F401 (loads the libraries whose threads are counted)
from threadpoolctl import threadpool_info, threadpool_limits

from core_ml.compiled import WORK_PER_SLICE, in_slices, one_blas_thread


@pytest.mark.parametrize("n_items", [0, 1, 7, 1000])
@pytest.mark.parametrize("work", [0, 1e7, 1e10])
def test_slices_cover_the_items_once_and_in_order(n_items, work):
    pieces = in_slices(range, n_items, work)
    assert [item for piece in pieces for item in piece] == list(range(n_items))


def test_overlapping_limits_on_matrix_threads_are_undone():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        with second:
            assert min(counts()) == 1
            first.__exit__(None, None, None)
        assert counts() == {2}


def test_an_interrupt_abandons_the_slices_not_yet_begun():
    begun = []

    def task(start, stop):
        begun.append(start)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        in_slices(task, 5000, 5000 * WORK_PER_SLICE)
    assert len(begun) < 2500
