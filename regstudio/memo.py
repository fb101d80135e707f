"""Memoization on the immutable value that a result is computed from, and is freed with."""

from collections.abc import Callable
from functools import wraps
from inspect import unwrap
from threading import RLock, get_ident, main_thread
from typing import Any, Concatenate, Protocol

from regstudio.parallel import call_pause_hook


class HasMemo(Protocol):
    @property
    def memo(self) -> dict[Any, Any]: ...


_MAX_CACHE_SIZE = 8
_MAX_PER_DEGREE_CACHE_SIZE = 48
"""Enough for each of the 20 degrees of a slider drag, in two partitions."""


def memoize[Owner: HasMemo, **Arguments, Result](
    function: Callable[Concatenate[Owner, Arguments], Result],
    max_size: int = _MAX_CACHE_SIZE,
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Cache the last `max_size` results of `function` in its first argument's `memo`."""
    locks: dict[Any, RLock] = {}

    @wraps(function)
    def get_or_compute(
        owner: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        results: dict[Any, Result] = owner.memo.get(function, {})
        key = (*args, *kwargs.items())
        if key in results:
            return results[key]
        call_pause_hook()
        # When a run ends, the views request the same results concurrently; the lock computes each
        # once. The main thread has separate locks, so that it never blocks on a worker.
        lock_key = (id(owner), key, get_ident() == main_thread().ident)
        with locks.setdefault(lock_key, RLock()):
            try:
                latest_results: dict[Any, Result] = owner.memo.get(function, {})
                if key in latest_results:
                    return latest_results[key]
                result = function(owner, *args, **kwargs)
                # Replace the dictionary instead of mutating it: other threads read it unlocked.
                results = owner.memo.get(function, {})
                owner.memo[function] = dict([*results.items(), (key, result)][-max_size:])
                return result
            finally:
                locks.pop(lock_key, None)

    return get_or_compute


def memoize_per_degree[Owner: HasMemo, **Arguments, Result](
    function: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Apply `memoize` with a larger cache, for results whose size is independent of the rows."""
    return memoize(function, _MAX_PER_DEGREE_CACHE_SIZE)


def clear_memo(owner: HasMemo, except_function: Callable[..., Any]) -> None:
    """Clear `owner.memo`, except for the results of the memoized `except_function`."""
    for key in list(owner.memo):
        if key is not unwrap(except_function):
            owner.memo.pop(key, None)
