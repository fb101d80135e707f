"""The target against each feature, with their correlation in the training rows."""

import math
from dataclasses import replace

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.encoding import compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.figures.fit_points import build_feature_points
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Figure, Plot, Points
from regstudio.i18n import gettext
from regstudio.memo import memoize


@memoize
def compute_correlations(design: Design) -> tuple[float, ...]:
    """Return Pearson's r per variable: the correlation ratio η if categorical, NaN if constant."""
    row_slice = design.get_slice(Partition.TRAIN)
    y = _center_and_normalize(design.y[row_slice])
    correlations = []
    for variable, input_slice in zip(
        design.variables, compute_input_slices(design.variables), strict=True
    ):
        inputs = design.X[row_slice, input_slice][:, not variable.has_reference :]
        if len(variable.levels) == 1:
            correlations.append(math.nan)
        elif variable.levels:
            sums, counts = y @ inputs, inputs.sum(axis=0)
            explained_fraction = (sums**2 / counts).sum() + sums.sum() ** 2 / (
                len(y) - counts.sum()
            )
            correlations.append(math.sqrt(explained_fraction))
        else:
            correlations.append(float(_center_and_normalize(inputs[:, 0]) @ y))
    return tuple(np.clip(correlations, -1, 1).tolist())


def _center_and_normalize(values: Floats) -> Floats:
    """Return `values` with mean 0 and Euclidean norm 1, or NaNs if they are constant."""
    low, high = values.min(), values.max()
    if low == high:
        return np.full(len(values), np.nan)
    centered: Floats = values / max(-low, high)
    centered -= centered.mean()
    centered /= math.sqrt(centered @ centered)
    return centered


def rank_features(design: Design) -> list[int]:
    """Return the indices of `design.variables` by descending absolute correlation."""
    magnitudes = np.nan_to_num(np.abs(compute_correlations(design)), nan=-1)
    return [int(index) for index in np.argsort(-magnitudes, kind="stable")]


def format_correlation(design: Design, index: int) -> str:
    value = compute_correlations(design)[index]
    if math.isnan(value):
        return gettext("no spread")
    symbol = "η" if design.variables[index].levels else "r"
    return f"{symbol} = {value:z.2f}".replace("-", "−")


def build_feature_figure(scene: Scene, index: int, show_legend: bool = True) -> Figure:
    plot = _build_plot(scene.design, index, scene.partitions, show_legend)
    return Figure(format_correlation(scene.design, index), (plot,))


@memoize
def _build_plot(
    design: Design, index: int, partitions: tuple[Partition, ...], show_legend: bool
) -> Plot:
    points, x_axis, y_axis, corner = build_feature_points(design, index, partitions, True)
    if design.variables[index].levels:
        # Horizontal jitter separates the overlapping points of each level.
        generator = np.random.default_rng(0)
        points = [
            replace(layer, x=layer.x + generator.uniform(-0.2, 0.2, len(layer.x)))
            for layer in points
        ]
    if not show_legend:
        points = [_build_thumbnail_points(layer) for layer in points]
    return Plot(x_axis, y_axis, tuple(points), corner)


def _build_thumbnail_points(points: Points) -> Points:
    """Return `points` with small markers, and with the legend label moved to the tooltip."""

    def format_tooltip(index: int) -> str:
        assert points.row_ids is not None
        return gettext("row {row:,} ({name})", row=points.row_ids[index] + 1, name=points.label)

    tooltip = format_tooltip if points.label else None
    return replace(points, label="", tooltip=tooltip, size=min(points.size, 5))


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    variables = scene.design.variables
    labels = {
        variables[index].column: variables[index].label for index in rank_features(scene.design)
    }
    choice = settings.create_choice("feature", gettext("Feature"), labels)
    figure = build_feature_figure(
        scene, [variable.column for variable in variables].index(choice.value)
    )
    return Figure(figure.caption, figure.plots, (choice,) if len(variables) > 1 else ())


PANE = Pane(
    "overview", gettext("Feature and target"), build_figure, needs_run=False, needs_features=True
)
