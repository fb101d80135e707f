"""The runs, partitions and threshold that the classification panes share."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.classification import OutcomeCounts
from regstudio.analysis.fit_result import FitResult, get_fit_result
from regstudio.data.design import Design
from regstudio.data.partitions import Partition
from regstudio.families.binomial import BinomialFamily
from regstudio.figures.overrides import get_run_key
from regstudio.figures.palette import PARTITION_COLORS, get_run_color
from regstudio.figures.row_points import MAX_ANIMATED_ROWS
from regstudio.figures.scene import MAX_OVERLAY_COUNT, Pane, PaneSettings, Scene
from regstudio.figures.spec import Choice, Figure, Line, create_tooltip
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.run import Run

THRESHOLD_KEY = "threshold"
THRESHOLD_PANE_NAMES = ("confusion", "roc")
_DEFAULT_THRESHOLD = 0.5
_MAX_INTERMEDIATE_ROW_COUNT = 5_000
"""The sample size per partition at steps other than the final one, which are drawn in a frame."""


@dataclass(frozen=True, eq=False)
class Series:
    """The outcomes of one run in one partition."""

    counts: OutcomeCounts
    partition: Partition
    is_sampled: bool
    label: str
    color: str
    key: str


def is_binomial(design: Design) -> bool:
    return isinstance(design.family, BinomialFamily)


def create_classification_pane(
    name: str, title: str, builder: Callable[[Scene, PaneSettings], Figure], placeholder: str
) -> Pane:
    """Return a pane whose `builder` is called only for a run with finite predictions."""

    def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
        if scene.run is None:
            return Figure(placeholder)
        if any(_create_series(scene, scene.run, part) is None for part in scene.partitions):
            return Figure(gettext("The predictions at this step are not finite."))
        return builder(scene, settings)

    return Pane(name, title, build_figure, lambda scene: is_binomial(scene.design), _is_slow)


def _is_slow(scene: Scene) -> bool:
    has_final_step = scene.is_at_final_step or bool(_list_overlay_runs(scene))
    return has_final_step and len(scene.design.y) > 10 * MAX_ANIMATED_ROWS


def create_threshold_choice(scene: Scene, settings: PaneSettings) -> Choice:
    """Return the pane's own threshold, else the one saved for the linked pane, else 0.5."""
    threshold = _DEFAULT_THRESHOLD
    linked_values = (scene.pane_values.get(name, {}) for name in THRESHOLD_PANE_NAMES)
    for values in (settings.values, *linked_values):
        try:
            value = float(values.get(THRESHOLD_KEY, math.nan))
        except ValueError:
            continue
        if 0 <= value <= 1:
            threshold = value
            break
    label = gettext("Threshold")
    return Choice(THRESHOLD_KEY, label, repr(threshold), has_control=False, limits=(0, 1))


def select_partition(scene: Scene, settings: PaneSettings) -> tuple[Partition, tuple[Choice, ...]]:
    """Return the chosen partition, and its choice if there are several.

    The default is the validation rows, on which a threshold may be tuned; else any held-out rows.
    """
    partitions = {partition.key: partition for partition in scene.partitions}
    default = Partition.VALIDATION if "validation" in partitions else max(scene.partitions)
    labels = {key: partition.label for key, partition in partitions.items()}
    choice = settings.create_choice("rows", gettext("Rows"), labels, default.key)
    return partitions[choice.value], (choice,) if len(partitions) > 1 else ()


def list_run_series(scene: Scene, partition: Partition) -> list[Series]:
    """Return the series of the scene's run, then those of other runs with the same rows."""
    assert scene.run is not None
    runs = (
        run
        for run in _list_overlay_runs(scene)
        if (run.has_ended or partition is not Partition.TEST)
        and _has_same_outcomes(run, scene.design, partition)
    )
    series = (_create_series(scene, run, partition) for run in (scene.run, *runs))
    return list(filter(None, series))[: 1 + MAX_OVERLAY_COUNT]


def list_curve_series(
    scene: Scene, settings: PaneSettings
) -> tuple[list[Series], tuple[Choice, ...]]:
    """Return a series per compared run or, for a single run, per partition; and the choices.

    The first series is that of the scene's run in the chosen partition.
    """
    assert scene.run is not None
    chosen, choices = select_partition(scene, settings)
    if len(run_series := list_run_series(scene, chosen)) > 1 or not choices:
        return run_series, choices
    partitions = sorted(scene.partitions, key=lambda partition: partition is not chosen)
    series = (_create_series(scene, scene.run, partition, True) for partition in partitions)
    return list(filter(None, series)), ()


def describe_rows(design: Design, series: list[Series]) -> str:
    """Return which rows `series` count, and how."""
    parts = []
    if len({item.partition for item in series}) == 1:
        parts.append(gettext("{partition} rows", partition=series[0].partition.label))
    if any(item.is_sampled for item in series):
        parts.append(gettext("sampled"))
    if design.source.setup.weight_column is not None:
        parts.append(gettext("weighted"))
    return ", ".join(parts)


def build_diagonal(name: str, tooltip: str) -> Line:
    ends = np.array([0.0, 1.0])
    return Line(
        ends, ends, 1.2, is_dashed=True, color="target", name=name, tooltip=create_tooltip(tooltip)
    )


def format_rate(rate: float) -> str:
    return "–" if math.isnan(rate) else f"{rate:.1%}"


def format_count(count: float) -> str:
    """Format a count that case weights may have made fractional."""
    is_whole = abs(count - round(count)) < 1e-9 * max(count, 1) or count >= 1000
    return f"{count:,.0f}" if is_whole else f"{count:.4g}"


def _list_overlay_runs(scene: Scene) -> list[Run]:
    """Unlike `Scene.get_overlay_runs`, include runs with other features or another link."""
    runs = [
        run
        for run in scene.race_runs or scene.runs
        if run is not scene.run
        and not run.is_hidden
        and is_binomial(run.design)
        and run.design.target == scene.design.target
    ]
    return runs[-MAX_OVERLAY_COUNT:]


def _has_same_outcomes(run: Run, design: Design, partition: Partition) -> bool:
    other = run.design
    if other is design:
        return True
    rows, other_rows = design.get_slice(partition), other.get_slice(partition)
    pairs = ((design.row_ids, other.row_ids), (design.y, other.y), (design.weights, other.weights))
    return all(
        first is second
        if first is None or second is None
        else np.array_equal(first[rows], second[other_rows])
        for first, second in pairs
    )


def _create_series(
    scene: Scene, run: Run, partition: Partition, is_styled_by_partition: bool = False
) -> Series | None:
    """Return None if the predictions are not finite."""
    result = get_fit_result(run, scene.get_display_step(run))
    stride = 1
    if not result.is_final or (scene.is_preview and run is scene.run):
        stride = -(-run.design.row_counts[partition] // _MAX_INTERMEDIATE_ROW_COUNT)
    if (counts := _count_partition_outcomes(result, partition, stride)) is None:
        return None
    style = (
        (partition.label, PARTITION_COLORS[partition], partition.key)
        if is_styled_by_partition
        else (run.title, get_run_color(run), get_run_key(run))
    )
    return Series(counts, partition, stride > 1, *style)


@memoize
def _count_partition_outcomes(
    result: FitResult, partition: Partition, stride: int
) -> OutcomeCounts | None:
    design = result.design
    rows = slice(design.get_slice(partition).start, design.get_slice(partition).stop, stride)
    y, mu = design.y[rows], result.get_fitted_values(rows)
    if not np.isfinite(mu).all():
        return None
    weights = None if design.weights is None else design.weights[rows]
    trial_count = len(y) if design.sizes is None else float(design.sizes[rows].sum())
    return OutcomeCounts.from_predictions(y, mu, weights, trial_count)
