import numpy as np

from regstudio.data.setup import Dataset
from regstudio.project import history
from regstudio.project.history import History
from regstudio.project.project import Project
from tests.factories import make_numeric_table


def make_project(row_count):
    return Project(Dataset(make_numeric_table(x=np.arange(row_count), y=np.ones(row_count))))


def test_undo_and_redo_restore_every_version():
    random, versions = np.random.default_rng(0), [make_project(20)]
    undo_history = History(versions[0])
    for _ in range(30):
        versions.append(
            undo_history.project.with_excluded_rows(
                random.integers(0, 20, 3), random.random() < 0.7
            )
        )
        undo_history.apply_edit("Exclude", versions[-1])
    for version in versions[-2::-1]:
        undo_history.undo_edit()
        assert undo_history.project is version
    for version in versions[1:]:
        undo_history.redo_edit()
        assert undo_history.project is version


def test_memory_limit_counts_only_unshared_bytes(monkeypatch):
    monkeypatch.setattr(history, "MAX_UNDO_BYTES", 75_000)
    undo_history = History(make_project(1000))
    for degree in range(2, 12):
        undo_history.apply_edit("Change degree", undo_history.project.with_options(degree=degree))
    assert len(undo_history.undo_stack) == 10
    for _ in range(6):
        undo_history.apply_edit("Reload", make_project(1000))
    assert len(undo_history.undo_stack) == 3
