import importlib
import inspect
import pkgutil
import sys

import pytest
from PySide6.QtCore import QAbstractListModel, QIdentityProxyModel, Qt, QThread
from PySide6.QtWidgets import QStyledItemDelegate

import regstudio.gui
from regstudio.gui.overrides import qt_override

# Every wrapper that the decorator returns shares this code object.
GUARD_CODE = qt_override(print).__code__


def iterate_gui_classes():
    for module_info in pkgutil.walk_packages(regstudio.gui.__path__, "regstudio.gui."):
        module = importlib.import_module(module_info.name)
        for _, cls in inspect.getmembers(module, inspect.isclass):
            if cls.__module__ == module.__name__:
                yield cls


def list_misdecorated_methods(cls):
    """Return the names of undecorated Qt overrides, and of decorated methods that override none."""
    qt_bases = [
        base for base in cls.__mro__ if base.__module__.startswith(("PySide6", "pyqtgraph"))
    ]
    qt_names = {name for base in qt_bases for name in vars(base) if not name.startswith("__")}
    return [
        name
        for name, method in vars(cls).items()
        if inspect.isfunction(method) and (name in qt_names) != (method.__code__ is GUARD_CODE)
    ]


def test_exactly_the_qt_overrides_are_decorated():
    names_by_class = {cls: list_misdecorated_methods(cls) for cls in iterate_gui_classes()}
    assert len(names_by_class) > 100
    assert {cls: names for cls, names in names_by_class.items() if names} == {}


@pytest.mark.parametrize(
    ("base", "name"),
    [
        (QThread, "run"),
        (QAbstractListModel, "data"),
        (QStyledItemDelegate, "paint"),
        (QThread, "eventFilter"),
    ],
)
def test_undecorated_override_is_detected(base, name):
    assert list_misdecorated_methods(type("Derived", (base,), {name: lambda self: None})) == [name]


def test_exception_goes_to_excepthook_and_qt_gets_a_default_result(qapp, monkeypatch):
    class FailingModel(QAbstractListModel):
        @qt_override
        def rowCount(self, parent) -> int:
            return 1

        @qt_override
        def data(self, index, role) -> object:
            raise KeyError

        @qt_override
        def flags(self, index) -> Qt.ItemFlag:
            raise ValueError

    error_types = []
    monkeypatch.setattr(sys, "excepthook", lambda error_type, *_: error_types.append(error_type))
    model, proxy = FailingModel(), QIdentityProxyModel()
    proxy.setSourceModel(model)
    index = proxy.index(0, 0)
    assert (index.data(), index.flags()) == (None, Qt.ItemFlag.NoItemFlags)
    assert error_types == [KeyError, ValueError]
