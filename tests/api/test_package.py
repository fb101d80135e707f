import inspect
import runpy
import subprocess
import sys
from importlib.resources import files

import pytest

import regstudio


def list_imported_packages(code):
    code = f"import sys, regstudio; {code}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    return {name.partition(".")[0] for name in modules}


def test_import_loads_no_dependency():
    heavy_packages = {"numpy", "polars", "PySide6", "tensorflow", "sklearn"}
    assert not list_imported_packages("regstudio.InputError") & heavy_packages


def test_linear_fit_loads_no_optional_dependency():
    code = "r = regstudio.fit({'x': [1, 2, 4], 'y': [2, 3, 7]}); str(r); r.history"
    unexpected = {"PySide6", "tensorflow", "sklearn", "pandas", "pyarrow", "matplotlib"}
    assert not list_imported_packages(code) & unexpected


def test_public_names_resolve():
    assert all(getattr(regstudio, name).__name__ == name for name in regstudio.__all__)
    assert set(regstudio.__all__) <= set(dir(regstudio))
    assert files("regstudio").joinpath("py.typed").is_file()
    with pytest.raises(AttributeError, match="fitt"):
        _ = regstudio.fitt


def test_stub_declares_the_public_names():
    stub = runpy.run_path(str(files("regstudio").joinpath("__init__.pyi")))
    assert stub["__all__"] == regstudio.__all__
    assert all(stub[name] is getattr(regstudio, name) for name in regstudio.__all__)


def test_signatures_list_the_keywords():
    assert {"data", "learning_rate", "sheet"} <= set(inspect.signature(regstudio.fit).parameters)
    assert "layers" in inspect.signature(regstudio.Regressor).parameters
