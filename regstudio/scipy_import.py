"""A first import of SciPy that is safe beside other threads."""


def preload_scipy() -> None:
    """Import `scipy.linalg` by way of `scipy.special`. Call it before any import that loads it.

    `scipy.special` locks `scipy.linalg.cython_lapack` and then `scipy.linalg`. Another thread that
    imports `scipy.linalg`, `scipy.optimize` or scikit-learn takes those locks in the reverse
    order, and raises `_DeadlockError`.
    """
    import scipy.special  # noqa: F401
