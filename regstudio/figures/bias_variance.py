"""The bias-variance pane: refits on resampled data, their mean, and the terms of their error."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regstudio.analysis.refits import (
    SAMPLED_STEPS,
    ErrorDecomposition,
    Refit,
    RefitSpec,
    compute_refit,
    decompose_error,
    find_sampling_generator,
)
from regstudio.arrays import Floats
from regstudio.data.design import Design
from regstudio.data.generator import GRID_POINT_COUNT, encode_x_grid
from regstudio.data.partitions import Partition
from regstudio.figures.fit_points import build_feature_points
from regstudio.figures.limits import compute_extent, compute_limits
from regstudio.figures.palette import get_run_color
from regstudio.figures.row_points import (
    build_feature_grid,
    create_feature_choice,
    get_feature_values,
)
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import (
    Axis,
    Choice,
    Figure,
    Layer,
    Line,
    Plot,
    Polygons,
    Text,
    create_tooltip,
)
from regstudio.figures.true_curve import build_true_curve_layers
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.path_run import PathRun
from regstudio.training.protocols import HasPenalty

MAX_DRAWN_REFIT_COUNT = 30
"""Bounds the frame time. The mean and the error terms use every refit."""
_REFIT_COUNTS = (10, 30, 100, 300)
_LARGE_CELL_COUNT = 50_000
_LARGE_STEP_COUNT = 2_000


@dataclass(frozen=True)
class RefitRequest:
    """The refits that a pane displays."""

    spec: RefitSpec
    feature_index: int
    refit_count: int
    is_paused: bool

    @property
    def key(self) -> tuple[RefitSpec, int]:
        """The key in `Scene.refits`. Requests that differ only in count share their refits."""
        return self.spec, self.feature_index

    @property
    def X(self) -> Floats:
        return _build_grid(self.spec.estimator.design, self.feature_index)[1]


def create_refit_request(scene: Scene, settings: PaneSettings) -> RefitRequest:
    assert scene.run is not None
    return RefitRequest(
        RefitSpec.from_run(scene.run),
        create_feature_choice(scene.design, settings)[1],
        int(_create_count_choice(scene.estimator, settings).value),
        bool(_create_pause_toggle(settings).value),
    )


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    design, run = scene.design, scene.run
    if run is None:
        return Figure(gettext("The model is refitted to other samples once a run has started."))
    if scene.is_preview:
        return Figure(
            gettext("The model is refitted to other samples when the slider is released.")
        )
    request = create_refit_request(scene, settings)
    if scene.refits is None:
        refits = _compute_refits(request)
    else:
        refits = scene.refits.get(request.key, ())[: request.refit_count]
    choices = [create_feature_choice(design, settings)[0]] if len(design.variables) > 1 else []
    choices.append(_create_count_choice(scene.estimator, settings))
    if len(refits) < request.refit_count:
        choices.append(_create_pause_toggle(settings))

    step_index, step_text = _locate_cursor(scene)
    x, _ = _build_grid(design, request.feature_index)
    curves = np.array([refit.get_predictions(step_index) for refit in refits]).reshape(-1, len(x))
    curves = curves[(np.abs(curves) < 1e150).all(axis=1)]
    if len(refits) == request.refit_count and not len(curves):
        reason = refits[0].error_message or gettext("Its predictions overflow.")
        message = gettext("Every refit failed. The first: {reason}", reason=reason)
        return Figure(message, choices=tuple(choices))

    points, x_axis, y_axis, corner = build_feature_points(
        design, request.feature_index, (Partition.TRAIN,), False
    )
    true_curve_layers = build_true_curve_layers(design)
    layers = (*points, *_build_refit_layers(x, curves, get_run_color(run)), *true_curve_layers)
    plots = [Plot(x_axis, y_axis, layers, corner)]
    captions = [_format_sample_count(design, len(refits), request)]
    if failure_count := len(refits) - len(curves):
        captions.append(
            ngettext(
                "{count:,} failed refit omitted", "{count:,} failed refits omitted", failure_count
            )
        )
    if step_text:
        captions.append(step_text)
    if generator := find_sampling_generator(design):
        terms_toggle = settings.create_toggle("terms", gettext("Bias², variance and noise"), True)
        choices.append(terms_toggle)
        terms = None
        if len(curves) > 1:
            terms = decompose_error(curves, true_curve_layers[0].y, generator.noise)
            error_text = format_number(terms.expected_error, 3)
            captions.append(gettext("expected test MSE {error}", error=error_text))
        if terms_toggle.value:
            plots.append(_build_terms_plot(terms, get_run_color(run)))
    elif design.source.table.generated_sample is not None and design.family.loss.is_quadratic:
        captions.append(gettext("no error terms: the data is not as it was generated"))
    if len(design.variables) > 1:
        captions.append(gettext("other features at their means"))
    return Figure(" · ".join(captions), tuple(plots), tuple(choices))


def _locate_cursor(scene: Scene) -> tuple[int | None, str]:
    """Return the row of `Refit.predictions` at the cursor and its label; None for the result."""
    if scene.is_at_final_step:
        return None, ""
    if isinstance(scene.run, PathRun):
        penalty = format_number(scene.run.penalties[scene.step], 3)
        return scene.step, gettext("penalty {penalty}", penalty=penalty)
    index = int(SAMPLED_STEPS.searchsorted(scene.step, side="right")) - 1
    return index, gettext("step {step:,}", step=int(SAMPLED_STEPS[index]))


def choose_refit_count(estimator: Estimator[Any]) -> int:
    """Return the default count. It does not depend on timing, so that exports are repeatable."""
    has_robust_path = isinstance(estimator, HasPenalty) and not estimator.minimizes_squared_error
    is_slow = estimator.is_slow_to_predict or estimator.min_chunk_seconds > 0 or has_robust_path
    is_large = estimator.design.X.size > _LARGE_CELL_COUNT
    # Cross-validation and iterative solvers other than descent make several fits in each refit.
    has_search = isinstance(estimator, HasPenalty) or (estimator.step_limit and not estimator.plan)
    is_long = has_search or estimator.expected_step_count > _LARGE_STEP_COUNT
    return 10 if is_slow or (is_large and is_long) else 30 if is_large or is_long else 100


def _create_count_choice(estimator: Estimator[Any], settings: PaneSettings) -> Choice:
    default_count = choose_refit_count(estimator)
    labels = {str(count): str(count) for count in _REFIT_COUNTS}
    return settings.create_choice("refits", gettext("Refits"), labels, str(default_count))


def _create_pause_toggle(settings: PaneSettings) -> Choice:
    return replace(
        settings.create_toggle("paused", gettext("Pause refitting"), False), is_saved=False
    )


def _complete_refits(
    scene: Scene, settings: PaneSettings, on_progress: Callable[[float], None]
) -> Scene:
    """Return `scene` with every refit that `settings` request, reusing those that it has."""
    if scene.run is None or scene.is_preview:
        return scene
    request, refits_by_key = create_refit_request(scene, settings), scene.refits or {}
    refits = _compute_refits(request, refits_by_key.get(request.key, ()), on_progress)
    return replace(scene, refits={**refits_by_key, request.key: refits})


def _compute_refits(
    request: RefitRequest,
    known_refits: tuple[Refit, ...] = (),
    on_progress: Callable[[float], None] = lambda fraction: None,
) -> tuple[Refit, ...]:
    cache = _get_refit_cache(request.spec.estimator, request.key)
    cache.update(enumerate(known_refits))
    for index in range(len(cache), request.refit_count):
        check_cancelled = partial(on_progress, index / request.refit_count)
        cache[index] = compute_refit(request.spec, request.X, index, check_cancelled)
    return tuple(cache[index] for index in range(request.refit_count))


@memoize
def _get_refit_cache(estimator: Estimator[Any], key: tuple[RefitSpec, int]) -> dict[int, Refit]:
    """Return the refits by index, which all counts and all frames of an animation share."""
    return {}


@memoize
def _build_grid(design: Design, index: int) -> tuple[Floats, Floats]:
    """Return axis coordinates for the feature at `index`, and their design matrix."""
    if generator := find_sampling_generator(design):
        x = encode_x_grid(design, generator)
    elif levels := design.variables[index].levels:
        x = np.arange(len(levels), dtype=float)
    else:
        values = get_feature_values(design, index, design.X[design.get_slice(Partition.TRAIN)])
        x = np.linspace(*compute_extent(values), GRID_POINT_COUNT)
    return x, build_feature_grid(design, index, x)


def _build_refit_layers(x: Floats, curves: Floats, color: str) -> list[Layer]:
    """Return the first `curves`, as one polyline with NaN separators, and the mean of all."""
    if not len(curves):
        return []
    drawn_curves = curves[:MAX_DRAWN_REFIT_COUNT]
    label = gettext("refits")
    if len(drawn_curves) < len(curves):
        label = ngettext("first {count:,} refit", "first {count:,} refits", len(drawn_curves))
    refit_lines = Line(
        np.tile(np.append(x, np.nan), len(drawn_curves)),
        np.pad(drawn_curves, ((0, 0), (0, 1)), constant_values=np.nan).ravel(),
        1,
        color=color,
        opacity=0.35,
        label=label,
        name="refits",
        tooltip=create_tooltip(label),
    )
    mean_line = replace(
        refit_lines,
        x=x,
        y=curves.mean(axis=0),
        width=3,
        opacity=1,
        label=gettext("mean"),
        name="mean",
        tooltip=create_tooltip(gettext("The mean of all refits")),
    )
    return [refit_lines, mean_line]


def _build_terms_plot(terms: ErrorDecomposition | None, variance_color: str) -> Plot:
    """Return a waterfall chart, whose last row is the sum. Without `terms` it has only axes."""
    labels = (gettext("bias²"), gettext("variance"), gettext("noise"), gettext("test MSE"))
    y_axis = Axis("", (-3.6, 0.6), ticks=tuple((-float(i), text) for i, text in enumerate(labels)))
    total = terms.expected_error if terms else 0.0
    x_axis = Axis(gettext("squared error"), (0, compute_limits(0.0, total, margin=0.04)[1]))
    if terms is None:
        return Plot(x_axis, y_axis, ())
    bars = (
        ("squared bias", 0.0, terms.squared_bias, "ink"),
        ("variance", terms.squared_bias, terms.variance, variance_color),
        ("noise", terms.squared_bias + terms.variance, terms.noise, "faint"),
        ("test error", 0.0, total, "test"),
    )
    layers: list[Layer] = []
    for index, (name, start, value, color) in enumerate(bars):
        x = start + value * np.array([[0.0, 1, 1, 0]])
        y = np.array([[-0.35, -0.35, 0.05, 0.05]]) - index
        tooltip = create_tooltip(f"{labels[index]}: {format_number(value)}")
        layers.append(Polygons(x, y, color=color, opacity=0.8, name=name, tooltip=tooltip))
        # Each value is above its bar, and extends toward the center so that it is not clipped.
        is_right_aligned = start > total / 2
        text_x = start + value if is_right_aligned else start + 0.02 * total
        anchor = (float(is_right_aligned), 0.0)
        layers.append(Text(text_x, 0.07 - index, format_number(value, 3), anchor))
    return Plot(x_axis, y_axis, tuple(layers))


def _format_sample_count(design: Design, count: int, request: RefitRequest) -> str:
    is_fresh, total = find_sampling_generator(design) is not None, request.refit_count
    if count == total and is_fresh:
        return ngettext("{count:,} fresh sample", "{count:,} fresh samples", count)
    if count == total:
        return ngettext("{count:,} bootstrap sample", "{count:,} bootstrap samples", count)
    if request.is_paused:
        return gettext("paused at {done:,} of {total:,} refits", done=count, total=total)
    return gettext("{done:,} of {total:,} refits", done=count, total=total)


def _has_error_terms(scene: Scene) -> bool:
    return find_sampling_generator(scene.design) is not None


def _is_in_report(scene: Scene) -> bool:
    """Refitting multiplies the training time, so it needs generated data or a user's request."""
    if scene.run is None:
        return False
    spec = RefitSpec.from_run(scene.run)
    return _has_error_terms(scene) or any(key[0] == spec for key in scene.refits or ())


PANE = Pane(
    "bias-variance",
    gettext("Bias and variance"),
    build_figure,
    is_in_report=_is_in_report,
    has_two_plots=_has_error_terms,
    complete_scene=_complete_refits,
    needs_features=True,
)
