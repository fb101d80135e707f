from regstudio.api.fitting import FitError, fit, load
from regstudio.api.paper import PaperTable, build_paper_table, compare_nested
from regstudio.api.regressor import Regressor
from regstudio.api.result import FitResult
from regstudio.errors import InputError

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
__version__: str
