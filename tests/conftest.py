import os
from pathlib import Path

import pytest

os.environ["QT_QPA_PLATFORM"] = "offscreen"
# Tests run in parallel processes, where idle BLAS threads would busy-wait and compete for cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def limit_default_refit_count(monkeypatch):
    """Tests that build every pane for every model would otherwise train thousands of refits."""
    monkeypatch.setattr("regstudio.figures.bias_variance.choose_refit_count", lambda _: 2)


@pytest.fixture(scope="session")
def reference():
    """Return the reference data directory. If it is not set, skip the test, or fail it in CI."""
    directory = os.environ.get("REGSTUDIO_REFERENCE_DATA")
    if not directory:
        if os.environ.get("CI"):
            pytest.fail("CI is set, but REGSTUDIO_REFERENCE_DATA is not")
        pytest.skip("REGSTUDIO_REFERENCE_DATA is not set")
    if not Path(directory).is_dir():
        pytest.fail(f"REGSTUDIO_REFERENCE_DATA is not a directory: {directory}")
    return Path(directory)


@pytest.fixture(scope="session")
def keras():
    """Return Keras, the reference implementation of the optimizers and early stopping."""
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}
    pytest.importorskip("tensorflow")
    return pytest.importorskip("keras")
