"""The decorator that keeps exceptions from leaving overrides of Qt's virtual methods.

If an exception leaves one while Python code is further up the stack, PySide 6.12 corrupts memory.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QPixmap

_VALUE_TYPES = (bool, int, QPixmap, QRectF, QSize)
"""Return types for which Qt requires an instance, not None."""


def qt_override[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Wrap `method` so that exceptions go to `sys.excepthook`, as those of a slot do."""

    @wraps(method)
    def call_guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return method(*args, **kwargs)
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
            return cast(R, _create_fallback_result(method.__annotations__.get("return")))

    return call_guarded


def _create_fallback_result(return_type: Any) -> object:
    if return_type is Qt.ItemFlag:
        return Qt.ItemFlag.NoItemFlags
    return return_type() if return_type in _VALUE_TYPES else None
