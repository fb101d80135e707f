"""Generated data: its distribution, its validation, and when its formula is the truth."""

from dataclasses import replace

import numpy as np
import pytest

from regstudio.analysis.refits import find_sampling_generator
from regstudio.data import editing
from regstudio.data.design import build_design
from regstudio.data.generator import GeneratorOptions, find_generator, generate_table
from regstudio.data.setup import Dataset, Setup
from regstudio.errors import InputError
from regstudio.project.file import load_project, save_project
from regstudio.project.opening import create_generated_project
from regstudio.project.runs import train_run

OPTIONS = GeneratorOptions("3 + x^2", 1.0, 2.0, 0.1, 20, 7)


def test_sample_has_the_requested_distribution():
    options = GeneratorOptions("y = e^x - sin(pi*x)", -1.0, 3.0, 0.5, 100_000, 1)
    x, y = (column.values for column in generate_table(options).columns)
    noise = y - (np.exp(x) - np.sin(np.pi * x))
    assert np.quantile(x, [0, 0.25, 0.5, 1]) == pytest.approx([-1, 0, 1, 3], abs=0.02)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 0.5), abs=0.005)


def test_seed_and_sample_index_determine_the_sample():
    y = OPTIONS.draw_sample().y
    assert np.array_equal(y, replace(OPTIONS).draw_sample().y)
    assert not np.array_equal(y, replace(OPTIONS, seed=8).draw_sample().y)
    assert not np.array_equal(y, OPTIONS.draw_sample(1).y)


def test_constant_formula_without_noise():
    assert GeneratorOptions("2", noise=0.0, row_count=3).draw_sample().y.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("values", "option_name", "message"),
    [
        ({"formula": ""}, "formula", "empty"),
        ({"formula": "y ="}, "formula", "must follow"),
        ({"formula": "a*x"}, "formula", "“a” is not defined"),
        ({"formula": "sin x"}, "formula", "needs brackets"),
        ({"formula": "log(x - 0.5)"}, "formula", "undefined"),
        ({"formula": "exp(1000*x)"}, "formula", "too large"),
        ({"x_min": 1.0}, "x_max", "above minimum"),
        ({"noise": -1.0}, "noise", "at least 0"),
        ({"row_count": 10**7}, "row_count", "at most"),
    ],
)
def test_invalid_values_are_attributed_to_their_option(values, option_name, message):
    with pytest.raises(InputError, match=message) as error:
        GeneratorOptions(**values)
    assert error.value.option_name == option_name


def replace_column(table, column_name, **changes):
    column = replace(table.get_column(column_name), **changes)
    return editing.with_column(table, column_name, column)


def set_cell(table, name, row_index, value):
    column = editing.with_values(table.get_column(name), np.array([row_index]), value)
    return editing.with_column(table, name, column)


def append_row(table):
    return set_cell(set_cell(editing.with_rows_added(table, 1), "x", 20, 1.5), "y", 20, 5.0)


def add_feature(table):
    return replace_column(editing.with_column_added(table, "z"), "z", values=np.arange(20.0) % 3)


@pytest.mark.parametrize(
    ("edit_table", "setup", "has_truth", "has_fresh_samples"),
    [
        (replace, {}, True, True),
        (lambda table: replace_column(table, "x", name="time"), {}, True, True),
        (lambda table: editing.with_rows_added(table, 2), {}, True, True),
        (replace, {"log": ("x",), "test": 0.2}, True, True),
        (lambda table: editing.without_rows(table, np.array([3])), {}, True, False),
        (replace, {"weights": "x", "features": ("x",)}, True, False),
        (lambda table: set_cell(table, "y", 3, 9.0), {}, False, False),
        (lambda table: set_cell(table, "x", 3, 1.5), {}, False, False),
        (append_row, {}, False, False),
        (add_feature, {"features": ("x", "z")}, False, False),
        (replace, {"log": ("y",)}, False, False),
        (replace, {"target": "x"}, False, False),
    ],
)
def test_truth_is_claimed_only_for_generated_values(
    edit_table, setup, has_truth, has_fresh_samples
):
    table = edit_table(generate_table(OPTIONS))
    design = build_design(Dataset(table, Setup(**{"target": "y"} | setup)))
    assert find_generator(design) == (OPTIONS if has_truth else None)
    assert find_sampling_generator(design) == (OPTIONS if has_fresh_samples else None)


def test_saved_project_retains_the_generator_and_detects_edits(tmp_path):
    project = create_generated_project(OPTIONS)
    project = project.with_run(train_run(project)).with_table(set_cell(project.table, "y", 0, 9.0))
    save_project(project, path := tmp_path / "generated.regstudio")
    loaded = load_project(path)
    assert find_generator(loaded.runs[0].design) == OPTIONS
    assert find_generator(loaded.build_estimator().design) is None


def test_saved_sample_with_wrong_row_count_is_rejected(tmp_path):
    project = create_generated_project(OPTIONS)
    sample = replace(project.table.generated_sample, y=np.zeros(3))
    project = project.with_table(replace(project.table, generated_sample=sample))
    save_project(project, path := tmp_path / "generated.regstudio")
    with pytest.raises(InputError, match="wrong row count"):
        load_project(path)
