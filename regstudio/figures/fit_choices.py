"""The settings of the fit pane that select its view, its axes and the grouping of its rows."""

from dataclasses import replace

from regstudio.data.design import Design
from regstudio.data.encoding import Variable
from regstudio.figures import feature_plane
from regstudio.figures.feature_plane import CURVE_DISPLAY, HEATMAP_DISPLAY
from regstudio.figures.fit_points import PointOptions
from regstudio.figures.levels import create_color_choice, find_default_color_column
from regstudio.figures.manual_fit import get_manual_fit
from regstudio.figures.outcomes import is_jittered
from regstudio.figures.probability_map import find_map_axes
from regstudio.figures.replicates import create_replicates_choice
from regstudio.figures.row_points import create_feature_choice
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.figures.spec import Choice
from regstudio.figures.time_feature import find_time_feature
from regstudio.i18n import gettext

SERIES_DISPLAY = "series"
_DEFAULT_CONFIDENCE = 0.95
_MAX_BINNED_LEVEL_COUNT = 4


def create_display_choice(design: Design, settings: PaneSettings) -> Choice | None:
    """Return the choice among a curve, a heat map and a series, or None if only a curve applies."""
    choice = feature_plane.create_display_choice(design, settings)
    if find_map_axes(design):
        labels = {HEATMAP_DISPLAY: gettext("Probability map"), CURVE_DISPLAY: gettext("Curve")}
        default = CURVE_DISPLAY if "feature" in settings.values else HEATMAP_DISPLAY
        return settings.create_choice("display", gettext("Show"), labels, default)
    if (time_feature := find_time_feature(design)) is None:
        return choice
    labels = dict(choice.values or {}) if choice else {CURVE_DISPLAY: gettext("Curve")}
    labels[SERIES_DISPLAY] = gettext("Series")
    time_column = design.variables[time_feature.index].column
    other_columns = {variable.column for variable in design.variables} - {time_column}
    is_default = time_feature.is_seasonal and settings.values.get("feature") not in other_columns
    default = SERIES_DISPLAY if is_default else CURVE_DISPLAY
    display_choice = settings.create_choice("display", gettext("Show"), labels, default)
    # A series without a season is rarely needed, so it adds no combo box.
    return replace(display_choice, is_menu_only=not (choice or time_feature.is_seasonal))


def create_point_options(
    scene: Scene, settings: PaneSettings, is_series: bool
) -> tuple[PointOptions, list[Choice]]:
    """Return the options that `settings` select, and the choices that the scene offers for them."""
    design = scene.design
    feature_choice, index = create_feature_choice(design, settings)
    if is_series and (time_feature := find_time_feature(design)):
        index = time_feature.index
        feature_choice = replace(
            feature_choice, value=design.variables[index].column, has_control=False
        )
    choices = [feature_choice] if len(design.variables) > 1 else []
    excluded_toggle = settings.create_toggle("excluded", gettext("Excluded rows"), True)
    if len(design.source.excluded_row_ids):
        choices.append(excluded_toggle)
    options = PointOptions(index, scene.partitions, bool(excluded_toggle.value))
    if get_manual_fit(scene):
        return options, choices

    default_column = "" if is_series else find_default_color_column(design, index)
    if choice := create_color_choice(design, settings, default_column):
        choices.append(choice)
        options = replace(options, color_column=choice.value)
    confidence = getattr(scene.estimator.options, "confidence", _DEFAULT_CONFIDENCE)
    if design.target.outcomes:
        # A curve at the means of other features need not pass through these marginal proportions.
        columns = {design.variables[index].column, options.color_column}
        is_comparable = all(variable.column in columns for variable in design.variables)
        has_few_levels = all(
            len(variable.levels) <= _MAX_BINNED_LEVEL_COUNT or variable is design.variables[index]
            for variable in design.variables
        )
        is_default = is_jittered(design) and is_comparable and has_few_levels
        choices.append(
            settings.create_menu_toggle("proportions", gettext("Binned proportions"), is_default)
        )
        options = replace(options, shows_proportions=bool(choices[-1].value), confidence=confidence)
    elif design.sizes is None and (
        choice := create_replicates_choice(design, index, settings, confidence)
    ):
        choices.append(choice)
        if choice.value and choice.values:
            label = choice.values[choice.value]
            options = replace(
                options, replicate_kind=choice.value, replicate_label=label, confidence=confidence
            )
    if _supports_log_axis(design.variables[index]):
        choices.append(settings.create_menu_toggle("log_x", gettext("Log x axis"), False))
        options = replace(options, is_log_x=bool(choices[-1].value))
    if _supports_log_axis(design.target) and not design.target.outcomes:
        choices.append(settings.create_menu_toggle("log_y", gettext("Log y axis"), False))
        options = replace(options, is_log_y=bool(choices[-1].value))
    return options, choices


def _supports_log_axis(variable: Variable) -> bool:
    return variable.kind == "number" and variable.transform != "log"
