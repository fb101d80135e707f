"""Non-blocking requests, error handling and termination of the TensorFlow child process."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

from regstudio.errors import InputError
from regstudio.models.network import driver, model
from regstudio.models.network.process import ChildError, get_shared_child
from regstudio.training.loop import TrainingLoop
from tests.models.network.networks import (
    advance_to_step,
    make_network,
    make_nonlinear_design,
    train_network,
)

pytestmark = pytest.mark.usefixtures("needs_tensorflow")
requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


@requires_posix
def test_stalled_child_does_not_block_and_late_reply_respects_step_count():
    design = make_nonlinear_design()
    fit = make_network(design, steps=50, early_stopping=False).iterate_fit(None)
    progress = next(fit)
    while not len(progress.chunk.loss):
        progress = fit.send(1)
    os.kill(get_shared_child().pid, signal.SIGSTOP)
    try:
        assert not len(fit.send(40).chunk.loss)
    finally:
        os.kill(get_shared_child().pid, signal.SIGCONT)
    while not len((progress := fit.send(3)).chunk.loss):
        pass
    fit.close()
    expected = train_network(design, steps=50, early_stopping=False)
    np.testing.assert_array_equal(progress.chunk.loss.values, expected.recording.loss.values[1:4])


def test_concurrent_runs_match_sequential_runs():
    design, runs = make_nonlinear_design(), {}

    def train_with_seed(seed):
        runs[seed] = train_network(design, seed=seed, epochs=40)

    threads = [threading.Thread(target=train_with_seed, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for seed in range(3):
        expected = train_network(design, seed=seed, epochs=40)
        np.testing.assert_array_equal(
            runs[seed].recording.loss.values, expected.recording.loss.values
        )


def test_child_exception_raises_child_error_without_restart():
    child = get_shared_child()
    with pytest.raises(ChildError, match="KeyError"):
        child.submit_request("advance_job", -1, None, 1).result()
    assert get_shared_child() is child


def test_child_exit_fails_run_preserves_steps_and_restarts_for_next_run():
    design = make_nonlinear_design()
    active, paused = (
        TrainingLoop(make_network(design, steps=60, early_stopping=False)) for _ in range(2)
    )
    advance_to_step(active, 20), advance_to_step(paused, 5)
    os.kill(get_shared_child().pid, signal.SIGTERM)
    run = active.run_to_completion()
    assert (run.outcome, run.last_step) == ("failed", 20)
    assert "ended unexpectedly" in run.message
    assert "The recorded steps are kept" in run.message

    restarted = TrainingLoop(make_network(design, steps=60, early_stopping=False))
    restarted.advance_steps(1)
    assert (restarted.run.last_step, restarted.run.message) == (-1, driver.LOADING_STATUS)
    assert restarted.run_to_completion().last_step == 60
    np.testing.assert_array_equal(restarted.run.get_parameters(20), run.get_parameters(20))
    assert (paused.run_to_completion().outcome, paused.run.last_step) == ("failed", 5)
    assert np.isfinite(run.predict(design.X, 20)).all()


@requires_posix
def test_child_exits_with_killed_parent_that_did_not_import_tensorflow():
    # The child inherits the write end of this pipe as its stderr, so it closes on exit.
    script = """
import subprocess, sys
subprocess.DEVNULL = None
import regstudio.__main__
from regstudio.models.network.model import NetworkEstimator
NetworkEstimator.preload_backend()
print("tensorflow" in sys.modules, flush=True)
sys.stdin.read()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as parent:
        assert parent.stdout.readline() == "False\n"
        parent.kill()
        parent.communicate(timeout=30)


def test_missing_tensorflow_rejects_training_but_allows_prediction(monkeypatch):
    run = train_network(make_nonlinear_design(), epochs=2)
    expected = run.predict(run.design.X, 10)
    monkeypatch.setattr(model, "find_spec", lambda name: None)
    monkeypatch.setattr(driver, "get_shared_child", None)
    with pytest.raises(InputError, match="needs TensorFlow"):
        TrainingLoop(run.estimator)
    rebuilt = make_network(run.design, epochs=2)
    np.testing.assert_array_equal(
        rebuilt.build_predictor(run.get_parameters(10), {})(run.design.X), expected
    )
