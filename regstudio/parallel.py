"""Running blocks of work on several cores, with points at which the caller can pause them."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import reduce
from operator import add

from regstudio.arrays import Floats

_THREAD_COUNT = min(os.process_cpu_count() or 1, 8)
_BLOCK_ROW_COUNT = 2**15
_MAX_SERIAL_BLOCK_COUNT = 4

_pause_hook: Callable[[], None] | None = None


def set_pause_hook(hook: Callable[[], None]) -> None:
    """Set the `hook` that long computations call between blocks. It may block their thread."""
    global _pause_hook
    _pause_hook = hook


def call_pause_hook() -> None:
    if _pause_hook is not None:
        _pause_hook()


def iterate_cooperatively[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`, calling the pause hook before each."""
    for item in items:
        call_pause_hook()
        yield item


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], use_threads: bool = True
) -> Iterator[Result]:
    """Map `function` over `items` in order, so that sums do not depend on the core count.

    At most two results per thread are buffered, and the caller's `np.errstate` applies.
    """
    if not use_threads:
        yield from map(function, iterate_cooperatively(items))
        return
    context = copy_context()
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        yield from pool.map(
            lambda item: context.copy().run(function, item),
            iterate_cooperatively(items),
            buffersize=2 * _THREAD_COUNT,
        )


def sum_row_blocks(function: Callable[[slice], Floats], row_count: int) -> Floats:
    """Return the sum of `function` over slices that cover `row_count` rows and fit the cache."""
    starts = range(0, max(row_count, 1), _BLOCK_ROW_COUNT)
    blocks = [slice(start, start + _BLOCK_ROW_COUNT) for start in starts]
    return reduce(add, map_in_parallel(function, blocks, len(blocks) > _MAX_SERIAL_BLOCK_COUNT))
