"""Small runs for the export tests, with adversarial column names that require escaping."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column, Table
from regstudio.figures.scene import Scene
from regstudio.models.catalog import MODELS
from regstudio.options import get_declared_options
from regstudio.project.project import Project
from regstudio.training.loop import TrainingLoop

SIZE_COLUMN = 'a<b $x$ & "q" \\ 고령'
PRICE_COLUMN = "=cmd|' /C calc'!A0"
KIND_COLUMN = '<script>alert(1)</script>"""'
LEVELS = ["=1+1", "Plain", "plain", "it's {ok}"]
TARGET_COLUMN = "y_%#\n''' import os"
FAST_OPTIONS = {"steps": 12, "trees": 8, "penalty": 0.01}
"""Option values that shorten training, applied to the models that declare them."""
FORMULA = "a*exp(b*x) + c*z"


def make_table(**columns):
    table_columns = []
    for name, values in columns.items():
        if isinstance(values[0], str):
            labels, codes = np.unique(values, return_inverse=True)
            table_columns.append(
                Column(name, "category", codes.astype(float), pl.Series(labels.tolist()))
            )
        elif np.asarray(values).dtype.kind == "M":
            seconds = np.asarray(values, "datetime64[s]").astype(float)
            table_columns.append(Column(name, "date", seconds))
        else:
            table_columns.append(Column(name, "number", np.array(values, float)))
    return Table.from_columns("made <b>up</b>.csv", tuple(table_columns))


def make_simple_table(row_count=60):
    random = np.random.default_rng(1)
    x, z = random.uniform(0, 3, row_count), random.uniform(1, 2, row_count)
    noise = random.normal(0, 0.3, row_count)
    return make_table(
        x=x, z=z, w=random.uniform(1, 3, row_count), y=2 * np.exp(0.6 * x) + z + noise
    )


def make_adversarial_table(row_count=60):
    random = np.random.default_rng(2)
    size, price = random.normal(size=row_count), random.uniform(1e6, 2e6, row_count)
    kind, day = np.arange(row_count) % 4, random.integers(0, 900, row_count)
    y = 20 + size + price / 1e6 + kind + day / 300 + random.normal(0, 0.2, row_count)
    size[3] = math.nan
    columns = {SIZE_COLUMN: size, PRICE_COLUMN: price, KIND_COLUMN: [LEVELS[code] for code in kind]}
    return make_table(**columns, **{"class": np.datetime64("2019-01-01") + day, TARGET_COLUMN: y})


def make_project(data, model="linear", excluded=(), **settings):
    setup = {name: settings.pop(name) for name in get_declared_options(Setup) if name in settings}
    options = MODELS[model].options_type().with_implied_values(**settings)
    dataset = Dataset(
        data, Setup(features=setup.pop("features", None) or _get_default_features(data))
    )
    dataset = replace(dataset, setup=dataset.setup.with_values(**setup))
    return (
        Project(dataset)
        .with_model(model, options)
        .with_excluded_rows(np.array(excluded, int), True)
    )


def _get_default_features(data):
    return tuple(name for name in data.column_names[:-1] if name != "w")


def train_model(data, model="linear", **settings):
    run = TrainingLoop(make_project(data, model, **settings).build_estimator()).run_to_completion()
    assert run.outcome != "failed", run.message
    return run


def get_fast_settings(model):
    """Return the options that `model` requires, or the applicable `FAST_OPTIONS`."""
    options = MODELS[model].options_type
    if "formula" in get_declared_options(options):
        return {"formula": FORMULA}
    return {name: FAST_OPTIONS[name] for name in FAST_OPTIONS if options().is_applicable(name)}


@cache
def get_default_scene(model):
    if reason := MODELS[model].get_unavailable_reason():
        import pytest

        pytest.skip(reason)
    data = (
        make_simple_table() if "formula" in get_fast_settings(model) else make_adversarial_table()
    )
    run = train_model(
        data, model, validation=0.2, test=0.2, excluded=[5], **get_fast_settings(model)
    )
    return Scene.from_final_step(run)
