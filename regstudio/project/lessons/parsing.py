"""Parse a lesson file, validating every step up front so that none fails during the lesson."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, get_origin

import numpy as np

from regstudio.analysis.manual_fit import (
    MAX_COEFFICIENT,
    PIN_NAMES,
    LineCoefficients,
    ManualFit,
    is_simple_regression,
)
from regstudio.analysis.template_variables import render_template, validate_template
from regstudio.arrays import freeze_array
from regstudio.data.reading import ReadOptions
from regstudio.errors import InputError
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.models.catalog import MODELS
from regstudio.options import Option, Options, get_declared_options
from regstudio.project.examples import load_examples
from regstudio.project.lessons.lesson import (
    MAX_PANE_COUNT,
    Lesson,
    LessonMetadata,
    LessonStep,
    LessonStepOptions,
)
from regstudio.project.opening import open_file
from regstudio.project.project import Project, with_descent_default
from regstudio.resources import get_resource_path
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import get_coefficient_names, get_coefficient_symbols
from regstudio.training.racing import can_race, get_race_options_type
from regstudio.training.settings import parse_initial_values

MAX_LESSON_BYTES = 200_000
MAX_LESSON_STEPS = 100
_SUBTABLE_KEYS = ("setup", "options", "race", "hand", "pins", "choices")
_UNKNOWN_NAME_MESSAGES = {
    "example": gettext("There is no example “{name}”."),
    "key": gettext("There is no key “{name}”."),
    "model": gettext("There is no model “{name}”."),
    "pane": gettext("There is no pane “{name}”."),
    "run": gettext("There is no earlier run “{name}”."),
    "view": gettext("There is no view “{name}”."),
}
_SCALAR_TYPE_MESSAGES = {
    bool: gettext("“{key}” must be true or false, not “{value}”."),
    int: gettext("“{key}” must be a whole number, not “{value}”."),
    float: gettext("“{key}” must be a number, not “{value}”."),
    str: gettext("“{key}” must be text in quotes, not “{value}”."),
}
_LIST_TYPE_MESSAGES = {
    bool: gettext("“{key}” must be true or false, or a list of such, not “{value}”."),
    int: gettext("“{key}” must be a whole number, or a list of such, not “{value}”."),
    float: gettext("“{key}” must be a number, or a list of such, not “{value}”."),
    str: gettext("“{key}” must be text in quotes, or a list of such, not “{value}”."),
}


@dataclass(frozen=True)
class WindowCapabilities:
    """The pane and view names that a lesson may refer to."""

    pane_names: Collection[str]
    view_names: Collection[str]


@cache
def list_bundled_lessons() -> dict[Path, LessonMetadata]:
    """Return the metadata of each bundled lesson by path, sorted by file name."""
    paths = sorted(get_resource_path("lessons").glob("*.toml"))
    return {
        path: LessonMetadata(**_parse_option_values(LessonMetadata, _read_toml(path), ["step"]))
        for path in paths
    }


def read_lesson(path: Path, capabilities: WindowCapabilities) -> Lesson:
    with _prefix_errors(gettext("The lesson {name} was not opened.", name=path.name)):
        document = _read_toml(path)
        metadata = LessonMetadata(**_parse_option_values(LessonMetadata, document, ["step"]))
        tables = document.get("step")
        if not isinstance(tables, list) or not tables:
            raise InputError(gettext("It has no steps. Begin each with a line [[step]]."))
        if len(tables) > MAX_LESSON_STEPS:
            raise InputError(
                gettext(
                    "It has {count:,} steps; the limit is {limit}.",
                    count=len(tables),
                    limit=MAX_LESSON_STEPS,
                )
            )
        project = _open_data(metadata, path.parent)
        steps: list[LessonStep] = []
        for step_number, table in enumerate(tables, 1):
            with _prefix_errors(gettext("In step {number}:", number=step_number)):
                steps.append(_parse_step(table, project, steps, capabilities))
            project = steps[-1].project
    return Lesson(metadata.title or path.stem, tuple(steps))


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix} {error}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_LESSON_BYTES:
            raise InputError(
                gettext("It is larger than {limit:,} bytes, the limit.", limit=MAX_LESSON_BYTES)
            )
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(gettext("It is not UTF-8 text. Save it again as UTF-8.")) from None
    except (ValueError, RecursionError) as error:
        raise InputError(gettext("It is not valid TOML: {error}.", error=error)) from None


def _open_data(metadata: LessonMetadata, directory: Path) -> Project:
    if bool(metadata.example) == bool(metadata.data):
        raise InputError(gettext('Name its table at the top: either example = "…" or data = "…".'))
    if metadata.example:
        name = _require_choice(metadata.example, load_examples(), "example")
        return with_descent_default(load_examples()[name].open_project())
    project = open_file(directory / metadata.data, ReadOptions())
    return replace(with_descent_default(project), runs=())


def _parse_step(
    table: Any, project: Project, previous_steps: list[LessonStep], capabilities: WindowCapabilities
) -> LessonStep:
    step_options = LessonStepOptions(
        **_parse_option_values(LessonStepOptions, table, _SUBTABLE_KEYS)
    )
    project = _configure_project(project, step_options, table)
    estimator = project.build_estimator(
        previous_steps[-1].estimator.design if previous_steps else None
    )
    if project.options.is_applicable("start"):
        parse_initial_values(
            project.options.to_json()["start"],
            (*get_coefficient_symbols(estimator), *get_coefficient_names(estimator)),
        )
    race_type = get_race_options_type(project.options, estimator.design.family)
    race = race_type(**_parse_option_values(race_type, table["race"])) if "race" in table else None
    manual_fit = _parse_manual_fit(table, estimator)
    if sum(map(bool, (step_options.train or step_options.show, race, manual_fit))) > 1:
        raise InputError(
            gettext("A step can have train and show, or race, or hand, but not two of them.")
        )
    if race and not can_race(project.options):
        raise InputError(
            gettext(
                "The {model} model cannot race: it is not trained by descent.", model=project.model
            )
        )
    _check_names(step_options, previous_steps, capabilities)
    run_names = [
        *(race.run_names if race else ()),
        *step_options.show,
        *filter(None, [step_options.train]),
    ]
    if step_options.at is not None and not (run_names or race):
        raise InputError(gettext("“at” needs a run: add train, show or race."))
    validate_template(step_options.text, ())
    validate_template(step_options.result, [*run_names, ""] if run_names or race else ())
    step_options = step_options.with_values(text=render_template(step_options.text, estimator, {}))
    pane_settings = _parse_pane_settings(table.get("choices", {}), capabilities)
    return LessonStep(step_options, project, estimator, race, manual_fit, pane_settings)


def _configure_project(
    project: Project, step_options: LessonStepOptions, table: Mapping[str, Any]
) -> Project:
    row_count = len(project.table.row_ids)
    max_row_number = max((*step_options.exclude, *step_options.select), default=0)
    if max_row_number > row_count:
        raise InputError(
            ngettext(
                "There is no row {row:,}: the table has {count:,} row.",
                "There is no row {row:,}: the table has {count:,} rows.",
                row_count,
                row=max_row_number,
            )
        )
    if "exclude" in table:
        excluded_row_ids = freeze_array(np.unique(np.array(step_options.exclude, np.int64)) - 1)
        project = replace(project, data=replace(project.data, excluded_row_ids=excluded_row_ids))
    if "setup" in table:
        setup = project.data.setup
        project = project.with_setup(
            setup.with_values(**_parse_option_values(type(setup), table["setup"]))
        )
    project = project.with_model(
        _require_choice(step_options.model or project.model, MODELS, "model")
    )
    values = _parse_option_values(type(project.options), table.get("options", {}))
    options = project.options.with_implied_values(**values)
    for name, value in values.items():
        if value not in (None, "") and not options.is_applicable(name):
            raise InputError(gettext("“{name}” has no effect with the other options.", name=name))
    return project.with_model(project.model, options)


def _check_names(
    step_options: LessonStepOptions,
    previous_steps: list[LessonStep],
    capabilities: WindowCapabilities,
) -> None:
    run_names = [step.options.train for step in previous_steps if step.options.train]
    if step_options.train in run_names:
        raise InputError(
            gettext(
                "An earlier step has trained a run “{name}”. Use another name.",
                name=step_options.train,
            )
        )
    for name in step_options.show:
        _require_choice(name, run_names, "run")
    for name in step_options.panes:
        _require_choice(name, capabilities.pane_names, "pane")
    pane_count = len(step_options.panes)
    if pane_count > MAX_PANE_COUNT or len(set(step_options.panes)) < pane_count:
        raise InputError(gettext("Name up to {limit} panes, each once.", limit=MAX_PANE_COUNT))
    _require_choice(step_options.view, capabilities.view_names, "view")


def _parse_manual_fit(table: Mapping[str, Any], estimator: Estimator[Any]) -> ManualFit | None:
    pins = table.get("pins", [])
    if "hand" not in table and "pins" not in table:
        return None
    if not isinstance(pins, list) or len(pins) > len(PIN_NAMES):
        raise InputError(gettext("“pins” is a list of up to {limit} lines.", limit=len(PIN_NAMES)))
    if not is_simple_regression(estimator):
        raise InputError(
            gettext("A line by hand needs the linear model, of degree 1, on one feature.")
        )
    coefficient_options = [
        Option(
            name, "", name=name, value_type=float, minimum=-MAX_COEFFICIENT, maximum=MAX_COEFFICIENT
        )
        for name in "bw"
    ]
    lines = []
    for line in [table.get("hand"), *pins]:
        if not isinstance(line, dict) or line.keys() != set(LineCoefficients._fields):
            raise InputError(
                gettext(
                    "Write hand, and each of the pins, as {example}.", example="{ w = 2, b = 3 }"
                )
            )
        values = (_parse_option_value(option, line[option.name]) for option in coefficient_options)
        lines.append(LineCoefficients(*values))
    return ManualFit(lines[0], tuple(dict.fromkeys(lines[1:])))


def _parse_pane_settings(table: Any, capabilities: WindowCapabilities) -> dict[str, dict[str, str]]:
    if not isinstance(table, dict) or not all(isinstance(item, dict) for item in table.values()):
        raise InputError(gettext("Write choices by pane, as in choices.loss.log_x = true."))
    return {
        _require_choice(pane, capabilities.pane_names, "pane"): {
            key: ("", "on")[value] if isinstance(value, bool) else str(value)
            for key, value in settings.items()
        }
        for pane, settings in table.items()
    }


def _parse_option_values(
    cls: type[Options], table: Any, ignored_keys: Collection[str] = ()
) -> dict[str, Any]:
    """Parse the TOML `table` into values for the options of `cls`, skipping `ignored_keys`."""
    if not isinstance(table, dict):
        raise InputError(
            gettext(
                "Expected keys and values, such as {example}, not “{value}”.",
                example="{ key = 1 }",
                value=table,
            )
        )
    declared_options = get_declared_options(cls)
    keys = [_require_choice(key, [*declared_options, *ignored_keys], "key") for key in table]
    return {
        key: _parse_option_value(declared_options[key], table[key])
        for key in keys
        if key in declared_options
    }


def _parse_option_value(option: Option, value: Any) -> Any:
    """Validate and convert `value`. TOML has no null, so "" means None for an optional value."""
    if option.is_optional and value == "":
        return None
    is_list = get_origin(option.value_type) is tuple
    item_type = option.value_type.__args__[0] if is_list else option.value_type
    items = value if is_list and isinstance(value, list) else [value]
    if not all(
        type(item) is item_type or (item_type, type(item)) == (float, int) for item in items
    ):
        messages = _LIST_TYPE_MESSAGES if is_list else _SCALAR_TYPE_MESSAGES
        raise InputError(
            messages.get(item_type, messages[str]).format(key=option.name, value=value)
        )
    items = [float(str(item)) if item_type is float else item for item in items]
    option.validate_value(value := tuple(items) if is_list else items[0])
    return value


def _require_choice(name: str, choices: Collection[str], category: str) -> str:
    """Return `name` if it is in `choices`. `category` is a key of `_UNKNOWN_NAME_MESSAGES`."""
    if name in choices:
        return name
    if close_matches := get_close_matches(name, choices, 1):
        hint = gettext("Did you mean “{name}”?", name=close_matches[0])
    elif choices:
        hint = gettext("Known: {names}.", names=quote_names(list(choices), 30))
    else:
        hint = gettext("Known: none.")
    raise InputError(f"{_UNKNOWN_NAME_MESSAGES[category].format(name=name)} {hint}")
