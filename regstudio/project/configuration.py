"""Apply fit options to a project, identically for command-line flags and Python keywords."""

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import numpy as np

from regstudio.data.computed import check_defined_rows, define_columns, parse_assignments
from regstudio.data.encoding import list_transformed_columns, parse_reference_levels
from regstudio.data.fit_filter import require_filtered_rows
from regstudio.data.response_editing import RESPONSE_DEFAULTS, get_size_family, with_family
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import KIND_LABELS
from regstudio.errors import InputError
from regstudio.families.quantile import QuantileFamily
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS
from regstudio.options import Option, get_declared_options
from regstudio.project.project import Project

type ValueConverter = Callable[[Option, Any], Any]
"""Converts a caller's raw value to the `value_type` of the option, or raises `InputError`."""

MODEL_OPTION = Option(
    gettext("Model"),
    gettext("The model to fit."),
    choices={name: model.label for name, model in MODELS.items()},
    name="model",
)
EXCLUDE_ROWS_OPTION = Option(
    gettext("Each excluded row"),
    gettext("Data rows, counted from 1."),
    minimum=1,
    name="exclude_rows",
    value_type=tuple[int, ...],
)
COMPUTE_OPTION = Option(
    gettext("Computed column"),
    gettext("A computed column, such as “rate = count/hours”. Repeat the flag for each column."),
    is_repeatable=True,
    name="compute",
    value_type=tuple[str, ...],
)


@cache
def collect_model_options() -> Mapping[str, Option]:
    """Return the options of all models. For a shared name, the first declaration is used."""
    options: dict[str, Option] = {}
    for model in MODELS.values():
        for name, option in get_declared_options(model.options_type).items():
            options.setdefault(name, option)
    return options


@cache
def collect_fit_options() -> Mapping[str, Option]:
    """Return every option that `configure_project` accepts, by name."""
    return {
        MODEL_OPTION.name: MODEL_OPTION,
        EXCLUDE_ROWS_OPTION.name: EXCLUDE_ROWS_OPTION,
        COMPUTE_OPTION.name: COMPUTE_OPTION,
        **get_declared_options(Setup),
        **collect_model_options(),
    }


def convert_values(
    raw_values: Mapping[str, Any], options: Mapping[str, Option], convert_value: ValueConverter
) -> dict[str, Any]:
    """Convert and validate the `raw_values` that name one of `options` and are not None."""
    values = {}
    for name, option in options.items():
        if (raw_value := raw_values.get(name)) is not None:
            values[name] = convert_value(option, raw_value)
            option.validate_value(values[name])
    return values


def configure_project(
    project: Project,
    raw_values: Mapping[str, Any],
    convert_value: ValueConverter,
    uses_folds: bool = False,
) -> Project:
    """Return `project` with `raw_values` applied, raising `InputError` for one without effect.

    Values are converted here because their types and ranges depend on the model. `uses_folds`
    means that the caller will cross-validate, so that `split` applies without hold-out rows.
    """

    def get_value(option: Option, default: Any) -> Any:
        values = convert_values(raw_values, {option.name: option}, convert_value)
        return values.get(option.name, default)

    if raw_values.get("terms") and raw_values.get("features") is not None:
        message = gettext("--terms names the features itself, so leave out --features.")
        raise InputError(message, "features")
    implied_model = project.model if raw_values.get("formula") is None else "formula"
    project = project.with_model(get_value(MODEL_OPTION, implied_model))
    if expressions := parse_assignments(get_value(COMPUTE_OPTION, ())):
        project = project.with_table(define_columns(project.table, expressions))

    setup_values = convert_values(raw_values, get_declared_options(Setup), convert_value)
    if (seed := get_value(collect_model_options()["seed"], None)) is not None:
        setup_values.setdefault("split_seed", seed)
    project = _apply_setup_values(project, setup_values)
    project = _apply_model_values(project, raw_values, convert_value)
    _check_setup_values(project, setup_values, uses_folds or project.options.is_applicable("folds"))
    if raw_values.get("means"):
        _check_means_column(project)
    project = _exclude_rows(project, get_value(EXCLUDE_ROWS_OPTION, ()))
    if expressions or setup_values.get("where"):
        _check_computed_rows(project.data, expressions)
    return project


def _check_computed_rows(data: Dataset, names: Collection[str]) -> None:
    """Require the computed columns `names` to be defined in the rows to fit.

    A column that another is computed from is checked only in the rows where that one needs it.
    """
    table = data.table
    source_names = {source for name in names for source in table.get_column(name).source_names}
    row_mask = require_filtered_rows(data) & ~table.get_row_mask(data.excluded_row_ids)
    check_defined_rows(table, [name for name in names if name not in source_names], row_mask)


def _apply_setup_values(project: Project, values: dict[str, Any]) -> Project:
    if "test" in values and values.get("split_column", project.data.setup.split_column):
        raise InputError(gettext("The split column already says which rows are test rows."), "test")
    implied_values: dict[str, Any] = {}
    project = project.with_setup(_clear_superseded_response(project.data, values))
    if "target" in values:
        implied_values["features"] = None
    if values.keys() & {"weights", "errors"}:
        implied_values |= {"weights": None, "errors": None}
    return project.with_setup(project.data.setup.with_values(**(implied_values | values)))


def _clear_superseded_response(data: Dataset, values: Mapping[str, Any]) -> Setup:
    """Return the setup of `data` without the response options that `values` make inapplicable."""
    setup = data.setup
    if not any(getattr(setup, name) for name in RESPONSE_DEFAULTS):
        return setup
    if "target" in values and values["target"] != get_current_roles(data.table, setup)[0]:
        return setup.with_values(**RESPONSE_DEFAULTS)
    if "quantile" in values:
        return with_family(data, QuantileFamily.name)
    if "family" in values:
        return with_family(data, values["family"])
    for name in ("trials", "exposure"):
        if name in values:
            return with_family(data, get_size_family(setup, name))
    return setup


def _apply_model_values(
    project: Project, raw_values: Mapping[str, Any], convert_value: ValueConverter
) -> Project:
    options = project.options
    declared_options = get_declared_options(type(options))
    for name, option in collect_model_options().items():
        # `seed` always applies, if only to the split.
        if raw_values.get(name) is not None and name not in (*declared_options, "seed"):
            message = gettext(
                "{flag} does not apply to the {model} model.", flag=option.flag, model=project.model
            )
            raise InputError(message, name)
    values = convert_values(raw_values, declared_options, convert_value)
    options = options.with_implied_values(**values)
    for name in values:
        if name != "seed" and not options.is_applicable(name):
            message = gettext(
                "{flag} has no effect with these other options.", flag=declared_options[name].flag
            )
            raise InputError(message, name)
    return project.with_model(project.model, options)


def _check_means_column(project: Project) -> None:
    """Raise `InputError` unless the option `means` names a category or a 0/1 feature."""
    name, table = project.options.to_json()["means"], project.table
    column, setup = table.get_column(name, "means"), project.data.setup
    is_indicator = (
        column.kind == "number"
        and name not in (column_name for _, column_name in list_transformed_columns(setup))
        and np.array_equal(np.unique(column.values[~np.isnan(column.values)]), [0, 1])
    )
    if column.kind != "category" and not is_indicator:
        template = gettext(
            "Adjusted means need a category, but “{name}” is a {kind} column. To treat its values "
            "as levels, change its type to category (--column-types)."
        )
        raise InputError(template.format(name=name, kind=KIND_LABELS[column.kind]), "means")
    if name not in get_current_roles(table, project.training_data.setup)[1]:
        template = gettext("“{name}” is not in the model, so it has no adjusted means.")
        raise InputError(template.format(name=name), "means")


def _check_setup_values(project: Project, values: Mapping[str, Any], uses_folds: bool) -> None:
    """Raise `InputError` if one of the setup `values` has no effect on `project`."""
    if not values.keys() & {"split", "log", "sqrt", "reference"}:
        return
    table, setup = project.table, project.training_data.setup
    if "split" in values and not (setup.validation or setup.test or uses_folds):
        raise InputError(gettext("No rows are held out: give --test or --validation too."), "split")
    target, features = get_current_roles(table, setup)
    names_by_option = {option_name: values.get(option_name, ()) for option_name in ("log", "sqrt")}
    if "reference" in values:
        names_by_option["reference"] = parse_reference_levels(setup, table)
    for option_name, names in names_by_option.items():
        for name in names:
            kind = table.get_column(name, option_name).kind
            if target is not None and name not in (target, *features):
                message = gettext("“{name}” is neither the target nor a feature.", name=name)
                raise InputError(message, option_name)
            if option_name == "reference" and kind != "category":
                messages = {
                    "number": gettext("“{name}” is a number, so it has no levels.", name=name),
                    "date": gettext("“{name}” is a date, so it has no levels.", name=name),
                    "text": gettext("“{name}” is free text, so it has no levels.", name=name),
                }
                raise InputError(messages[kind], option_name)


def _exclude_rows(project: Project, row_numbers: tuple[int, ...]) -> Project:
    if not row_numbers:
        return project
    last_row_number = int(project.table.row_ids.max(initial=-1)) + 1
    if max(row_numbers) > last_row_number:
        message = gettext(
            "There is no row {row:,}; the last is {last_row:,}.",
            row=max(row_numbers),
            last_row=last_row_number,
        )
        raise InputError(message, EXCLUDE_ROWS_OPTION.name)
    return project.with_excluded_rows(np.array(row_numbers, np.int64) - 1, True)
