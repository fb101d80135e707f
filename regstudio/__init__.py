"""A desktop studio for regression, and its Python API: `fit`, `load` and `Regressor`."""

from importlib import import_module

__all__ = [
    "FitError",
    "FitResult",
    "InputError",
    "PaperTable",
    "Regressor",
    "build_paper_table",
    "compare_nested",
    "fit",
    "load",
]
__version__ = "0.2.0"

# Imported on first use: the command line must configure BLAS and the language before they load.
# `__init__.pyi` declares the same names for type checkers.
_MODULES_BY_NAME = {
    "FitError": "regstudio.api.fitting",
    "FitResult": "regstudio.api.result",
    "InputError": "regstudio.errors",
    "PaperTable": "regstudio.api.paper",
    "Regressor": "regstudio.api.regressor",
    "build_paper_table": "regstudio.api.paper",
    "compare_nested": "regstudio.api.paper",
    "fit": "regstudio.api.fitting",
    "load": "regstudio.api.fitting",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
