"""The data, settings and runs as one immutable value. Every edit returns a new `Project`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from regstudio.analysis.compare.results import Comparison
from regstudio.analysis.paper.options import PaperTableSpec
from regstudio.arrays import Ints, freeze_array
from regstudio.data.computed import recompute_columns
from regstudio.data.design import Design, build_design
from regstudio.data.reading import ReadOptions
from regstudio.data.response import get_family
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.models.catalog import MODELS, create_estimator
from regstudio.models.family_options import get_inapplicable_defaults
from regstudio.models.polynomial import TermOptions
from regstudio.models.unpenalized import LinearOptions
from regstudio.project.shared_terms import (
    adapt_terms,
    get_shared_terms,
    share_terms,
    with_term_features,
    with_terms_option,
)
from regstudio.training.estimator import Estimator
from regstudio.training.linearization import InferenceOptions
from regstudio.training.run import Run
from regstudio.training.settings import ModelOptions


@dataclass(frozen=True)
class Source:
    """The path of a table's file, and the options that it was read with."""

    path: Path
    read_options: ReadOptions
    original_path: Path | None = field(default=None, compare=False)
    """The saved path, if the file has since been copied or moved together with the project."""


@dataclass(frozen=True, eq=False)
class Project:
    data: Dataset
    source: Source | None = None
    model: str = "linear"
    options_by_model: Mapping[str, ModelOptions] = field(default_factory=dict)
    """Options by model name, retained while another model is selected."""
    runs: tuple[Run, ...] = ()
    """The runs that have ended, oldest first."""
    description: str = ""
    """An example's description and credit."""
    comparisons: Mapping[str, Comparison] = field(default_factory=dict)
    """The latest ranking and the latest sweep, by `Comparison.key`."""
    paper_table: PaperTableSpec = field(default_factory=PaperTableSpec)
    pane_values: Mapping[str, Mapping[str, str]] = field(default_factory=dict, kw_only=True)
    """The settings that the user chose for figures, by pane name and key."""

    @property
    def table(self) -> Table:
        return self.data.table

    @property
    def options(self) -> ModelOptions:
        return self.options_by_model.get(self.model) or MODELS[self.model].options_type()

    @property
    def terms(self) -> str:
        """The stated terms of the selected model; empty if it has none."""
        options = self.options
        return options.terms if isinstance(options, TermOptions) else ""

    @property
    def training_data(self) -> Dataset:
        """The dataset of the next run, with automatic hold-out fractions resolved."""
        data = replace(
            self.data,
            setup=self.data.setup.with_holdout_fractions(self.options.uses_early_stopping),
        )
        return MODELS[self.model].prepare_dataset(data, self.options)

    @property
    def protected_paths(self) -> tuple[Path, ...]:
        """The source files, which must never be overwritten."""
        if self.source is None:
            return ()
        return tuple(filter(None, (self.source.path, self.source.original_path)))

    def build_estimator(self, design: Design | None = None) -> Estimator[Any]:
        """Build the estimator of the next run, reusing `design` if its dataset is equivalent."""
        data = self.training_data
        if design is None or not design.source.is_equivalent(data):
            design = build_design(data)
        return create_estimator(self.model, design, self.options)

    def with_data(self, data: Dataset) -> Project:
        """Replace the dataset, and adapt any stated terms to its columns and roles."""
        if not (previous_terms := get_shared_terms(self.options_by_model)):
            return replace(self, data=data)
        terms = adapt_terms(previous_terms, self.data, data)
        options_by_model = share_terms(self.options_by_model, terms)
        return replace(
            self, data=with_term_features(data, terms), options_by_model=options_by_model
        )

    def with_table(self, table: Table) -> Project:
        """Replace the table, and update the computed columns whose sources changed."""
        return self.with_data(replace(self.data, table=recompute_columns(table, self.table)))

    def with_setup(self, setup: Setup) -> Project:
        options = self.options_by_model
        columns_changed = _get_column_settings(setup) != _get_column_settings(self.data.setup)
        if "linear" in options and columns_changed:
            # Initial values are specific to one set of coefficients.
            options = {**options, "linear": options["linear"].with_values(start="")}
        if setup.cluster not in (None, self.data.setup.cluster):
            # Clustered errors replace the other kinds, in every model.
            options = {
                model: values.with_values(robust=False, lags=None)
                if isinstance(values, InferenceOptions)
                else values
                for model, values in options.items()
            }
        data = replace(self.data, setup=setup)
        if _get_family_settings(setup) != _get_family_settings(self.data.setup):
            options = _drop_inapplicable_options(options, data)
        return replace(self, options_by_model=options).with_data(data)

    def with_model(self, model: str, options: ModelOptions | None = None) -> Project:
        """Select `model`. Its stated terms become those of every model that takes terms."""
        terms = get_shared_terms(self.options_by_model)
        if options is None:
            if not terms or model in self.options_by_model:
                return replace(self, model=model)
            options = with_terms_option(MODELS[model].options_type(), terms)
        data, options_by_model = self.data, {**self.options_by_model, model: options}
        if isinstance(options, TermOptions) and options.terms != terms:
            data = with_term_features(data, options.terms)
            options_by_model = share_terms(options_by_model, options.terms)
        return replace(self, data=data, model=model, options_by_model=options_by_model)

    def with_options(self, **changes: Any) -> Project:
        return self.with_model(self.model, self.options.with_values(**changes))

    def with_excluded_rows(self, row_ids: Ints, is_excluded: bool) -> Project:
        """Exclude `row_ids` from the fit if `is_excluded`; otherwise include them again."""
        previous_ids = self.data.excluded_row_ids
        mask = np.zeros(max(previous_ids.max(initial=0), row_ids.max(initial=0)) + 1, bool)
        mask[previous_ids], mask[row_ids] = True, is_excluded
        return replace(
            self, data=replace(self.data, excluded_row_ids=freeze_array(np.flatnonzero(mask)))
        )

    def with_run(self, run: Run) -> Project:
        """Add `run`, replacing any run with the same `number`."""
        runs = {item.number: item for item in (*self.runs, run)}
        return replace(self, runs=tuple(runs[number] for number in sorted(runs)))

    def with_comparison(self, comparison: Comparison) -> Project:
        return replace(self, comparisons={**self.comparisons, comparison.key: comparison})

    def with_pane_values(self, pane_name: str, values: Mapping[str, str]) -> Project:
        """Replace all settings of the pane `pane_name` with `values`."""
        pane_values = {**self.pane_values, pane_name: values}
        return replace(self, pane_values={k: v for k, v in pane_values.items() if v})

    def without_run(self, run_number: int) -> Project:
        runs = tuple(run for run in self.runs if run.number != run_number)
        return replace(self, runs=runs, paper_table=self.paper_table.without_run(run_number))


def _get_column_settings(setup: Setup) -> tuple[object, ...]:
    return setup.target, setup.features, setup.log, setup.sqrt, setup.reference


def _get_family_settings(setup: Setup) -> tuple[object, ...]:
    return setup.target, setup.family, setup.link, setup.size_column, setup.quantile


def _drop_inapplicable_options(
    options_by_model: Mapping[str, ModelOptions], data: Dataset
) -> Mapping[str, ModelOptions]:
    """Reset the options of every model that do not apply to the family of `data`."""
    try:
        family = get_family(data)
    except InputError:
        return options_by_model
    return {
        model: options.with_values(**get_inapplicable_defaults(options, family))
        for model, options in options_by_model.items()
    }


def with_descent_default(project: Project) -> Project:
    """Apply the GUI's default of `solver="descent"`, unless `project` has linear options."""
    options = LinearOptions(solver="descent", terms=get_shared_terms(project.options_by_model))
    return replace(project, options_by_model={"linear": options, **project.options_by_model})
