import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from regstudio.gui.frame_priority import hold_gui_priority, wait_for_gui_thread
from regstudio.memo import memoize
from regstudio.parallel import map_in_parallel


def test_map_in_parallel_preserves_input_order():
    delays = np.random.default_rng(0).uniform(0, 0.002, 60).tolist()
    assert list(map_in_parallel(lambda delay: time.sleep(delay) or delay, delays)) == delays


def test_map_in_parallel_propagates_numpy_errstate():
    zeros = [np.zeros(1)] * 3
    with np.errstate(divide="ignore"):
        assert np.isneginf(list(map_in_parallel(np.log, zeros))).all()
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        list(map_in_parallel(np.log, zeros))


def test_map_in_parallel_prefetches_a_bounded_number_of_items():
    items = iter(range(1_000))
    results = map_in_parallel(abs, items)
    assert next(results) == 0
    results.close()
    assert next(items) < 20


def test_worker_waits_for_the_gui_thread_until_the_timeout():
    with ThreadPoolExecutor() as pool, hold_gui_priority():
        start_time = time.perf_counter()
        wait_for_gui_thread()
        pool.submit(wait_for_gui_thread).result(timeout=30)
        assert time.perf_counter() - start_time > 0.05


def test_memoize_computes_once_for_concurrent_calls():
    calls, owner = [], SimpleNamespace(memo={})

    @memoize
    def negate_after_delay(owner, value):
        calls.append(value)
        time.sleep(0.02)
        return -value

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(partial(negate_after_delay, owner), [1, 2] * 3)) == [-1, -2] * 3
    assert sorted(calls) == [1, 2]
