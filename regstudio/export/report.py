"""Export a run as a self-contained, printable HTML file."""

import base64
import platform
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from regstudio import __version__
from regstudio.analysis.advice import compute_advice
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY, Comparison
from regstudio.analysis.diagnostics import compute_diagnostics
from regstudio.analysis.results import ResultTable, build_result_summary
from regstudio.analysis.sentences.coefficients import list_sentence_lines
from regstudio.data.computed import format_definition
from regstudio.data.encoding import Variable
from regstudio.data.fit_filter import compute_filter_mask, describe_filter
from regstudio.data.partitions import Partition
from regstudio.data.splitter import create_splitter
from regstudio.export.destination import Destination
from regstudio.export.figure import compute_figure_layout
from regstudio.export.markup import Html, build_element
from regstudio.export.page_layout import Card, require_run
from regstudio.export.style import Style
from regstudio.figures.catalog import PANES
from regstudio.figures.scene import PaneSettings, Scene
from regstudio.formatting import format_number
from regstudio.i18n import gettext, ngettext
from regstudio.models.family_options import get_inapplicable_defaults
from regstudio.options import Options, get_declared_options
from regstudio.resources import get_resource_path
from regstudio.training.run import Run

REPORT_SUFFIXES = (".html", ".htm")
_PLOT_STYLE = Style(width=9.5, height=6.8, font_size=8, headings=False)
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "tensorflow", "tensorflow-cpu", "matplotlib")
_ITERATIVE_PANE_NAMES = ("loss", "parameters", "surface", "slices")
"""The panes omitted for a run without iterations (`last_step` is 0)."""
_MAX_RANGE_COUNT = 200
_ROW_COUNT_LABELS = {
    Partition.TRAIN: gettext("Training rows"),
    Partition.VALIDATION: gettext("Validation rows"),
    Partition.TEST: gettext("Test rows"),
}
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(scene: Scene, destination: Destination) -> None:
    destination.validate_path(REPORT_SUFFIXES)
    run = require_run(scene)
    # Report `final_step`, regardless of the cursor position.
    scene = _drop_stale_comparisons(replace(scene, step=run.final_step, overlay_step=None))
    design, summary = run.design, build_result_summary(run, includes_slow_tables=True)
    title = gettext(
        "{model} model of {target}", model=run.estimator.label, target=design.target.column
    )
    subtitle = f"{design.source.table.name} · {run.title} · {date.today().isoformat()}"
    body = [
        build_element("h1", title),
        build_element("p", subtitle, class_="quiet"),
        build_element("p", summary.equation, class_="equation"),
        build_element("p", run.message),
        *_build_section(
            gettext("Results"), *map(_build_table, summary.tables), *_build_list(summary.notes)
        ),
        *_build_section(gettext("In words"), *_build_list(list_sentence_lines(run))),
        *_build_section(gettext("Comparison"), *_build_comparisons(scene)),
        *_build_section(gettext("Advice"), *_build_list(_collect_advice(scene))),
        *_build_section(
            gettext("Plots"),
            build_element("div", *_build_plots(scene, destination.on_progress), class_="plots"),
        ),
        *_build_section(
            gettext("Data"), _build_definition_list(_describe_data(run)), *_build_list(run.notes)
        ),
        *_build_section(gettext("Split"), _build_definition_list(_describe_split(run))),
        *_build_section(gettext("Settings"), _build_definition_list(_describe_settings(run))),
        *_build_section(gettext("Versions"), build_element("p", ", ".join(_list_versions()))),
    ]
    head = build_element(
        "head",
        Html('<meta charset="utf-8">'),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'),
        build_element("title", title),
        build_element("style", Html(get_resource_path("report.css").read_text("utf-8"))),
    )
    page = build_element("html", head, build_element("body", *body), lang="en")
    with destination.write_atomically() as temporary_path:
        temporary_path.write_text(f"<!DOCTYPE html>\n{page}", "utf-8", errors="replace")


def _build_section(title: str, *content: Html) -> list[Html]:
    return [build_element("h2", title), *content] if content else []


def _build_list(sentences: Sequence[str]) -> list[Html]:
    items = [build_element("li", sentence) for sentence in sentences]
    return [build_element("ul", *items)] if items else []


def _build_table(table: ResultTable) -> Html:
    rows = (
        build_element(
            "tr",
            build_element("th", name, scope="row"),
            *(build_element("td", cell) for cell in cells),
        )
        for name, *cells in table.format_rows()
    )
    header = build_element("tr", *(build_element("th", name, scope="col") for name in table.header))
    children = (
        build_element("caption", table.title),
        build_element("thead", header),
        build_element("tbody", *rows),
    )
    return build_element("div", build_element("table", *children), class_="table")


def _build_definition_list(entries: Iterable[tuple[str, str]]) -> Html:
    pairs = ((build_element("dt", name), build_element("dd", value)) for name, value in entries)
    return build_element("dl", *(element for pair in pairs for element in pair))


def _build_comparisons(scene: Scene) -> Iterator[Html]:
    for key in (RANKING_KEY, SWEEP_KEY):
        if key in scene.comparisons:
            yield _build_table(scene.comparisons[key].to_table())
            yield build_element("p", scene.comparisons[key].description, class_="quiet")
            if warning := scene.comparisons[key].warning:
                yield build_element("p", warning)


def _drop_stale_comparisons(scene: Scene) -> Scene:
    """Remove comparisons whose table, excluded rows or target differ from `scene.design`."""
    design = scene.design

    def is_current(comparison: Comparison) -> bool:
        return (
            comparison.data.table is design.source.table
            and np.array_equal(comparison.data.excluded_row_ids, design.source.excluded_row_ids)
            and comparison.data.setup.where == design.source.setup.where
            and comparison.target == design.target.column
        )

    current = {
        key: comparison for key, comparison in scene.comparisons.items() if is_current(comparison)
    }
    return replace(scene, comparisons=current)


def _collect_advice(scene: Scene) -> list[str]:
    run = require_run(scene)
    messages = [advice.text] if (advice := compute_advice(run)) else []
    messages += [finding.message for finding in compute_diagnostics(run)]
    return messages or [gettext("There is none for this run.")]


def _build_plots(scene: Scene, on_progress: Callable[[float], None]) -> Iterator[Html]:
    from regstudio.export.drawing.page import draw_page

    panes = [
        pane for pane in PANES.values() if pane.is_applicable(scene) and pane.is_in_report(scene)
    ]
    if not require_run(scene).last_step:
        panes = [pane for pane in panes if pane.name not in _ITERATIVE_PANE_NAMES]
    views = [(pane, values) for pane in panes for values in pane.list_report_values(scene)]

    def report_progress(view_index: int, view_fraction: float) -> None:
        on_progress((view_index + view_fraction) / len(views))

    for index, (pane, values) in enumerate(views):
        report_progress(index, 0)
        scene = pane.complete_scene(scene, PaneSettings(values), partial(report_progress, index))
        if (figure := pane.build_figure(scene, PaneSettings(values))).plots:
            svg, _ = draw_page(
                [Card("", figure)], compute_figure_layout(1, _PLOT_STYLE), _PLOT_STYLE, "svg"
            )
            source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
            caption = build_element("figcaption", build_element("b", pane.title), figure.caption)
            yield build_element("figure", caption, build_element("img", src=source, alt=pane.title))


def _describe_data(run: Run) -> Iterator[tuple[str, str]]:
    design, source = run.design, run.design.source
    table = source.table
    excluded_row_ids = table.row_ids[table.get_row_indices(source.excluded_row_ids)]
    row_count_label = ngettext("{count:,} row", "{count:,} rows", table.row_count)
    column_count_label = ngettext("{count:,} column", "{count:,} columns", len(table.columns))
    yield gettext("Table"), f"{table.name}: {row_count_label}, {column_count_label}"
    yield gettext("Target"), design.target.label
    if design.target.quantile is not None:
        yield gettext("Quantile"), f"{design.target.quantile:g}"
    elif not design.family.allows_target_scaling:
        yield gettext("Family"), design.family.label
        yield gettext("Link"), design.family.link.name
    yield gettext("Features"), ", ".join(map(_format_feature, design.variables))
    if source.setup.weight_column is not None:
        option = get_declared_options(type(source.setup))[source.setup.weight_option]
        yield option.label, source.setup.weight_column
    if source.setup.cluster is not None:
        yield gettext("Cluster"), source.setup.cluster
    for column in design.computed_columns:
        yield gettext("Computed column"), format_definition(column)
    if source.setup.where:
        yield gettext("Row filter"), describe_filter(source)
    yield gettext("Missing values"), _format_option(source.setup, "missing")
    yield gettext("Excluded rows"), _format_row_ranges(excluded_row_ids + 1)
    is_dropped = compute_filter_mask(source).copy()
    is_dropped[design.row_indices] = is_dropped[table.get_row_indices(excluded_row_ids)] = False
    yield gettext("Dropped rows"), _format_row_ranges(table.row_ids[is_dropped] + 1)


def _format_feature(variable: Variable) -> str:
    if variable.levels:
        return ngettext(
            "{name} ({count:,} level)",
            "{name} ({count:,} levels)",
            len(variable.levels),
            name=variable.label,
        )
    if variable.kind == "date":
        return gettext("{name} (date)", name=variable.label)
    return variable.label


def _format_row_ranges(row_numbers: np.typing.NDArray[np.integer]) -> str:
    """Format sorted `row_numbers` as ranges, such as "2 rows: 6, 9" or "11 rows: 3, 10–19"."""
    if not len(row_numbers):
        return gettext("none")
    breaks = np.flatnonzero(np.diff(row_numbers) > 1)
    firsts, lasts = row_numbers[np.r_[0, breaks + 1]], row_numbers[np.r_[breaks, -1]]
    pairs = zip(firsts[:_MAX_RANGE_COUNT].tolist(), lasts.tolist(), strict=False)
    ranges = ", ".join(str(first) if first == last else f"{first}–{last}" for first, last in pairs)
    if len(firsts) > _MAX_RANGE_COUNT:
        ranges += ", …"
    return ngettext(
        "{count:,} row: {ranges}", "{count:,} rows: {ranges}", len(row_numbers), ranges=ranges
    )


def _describe_split(run: Run) -> Iterator[tuple[str, str]]:
    design, setup = run.design, run.design.source.setup
    for partition in Partition:
        yield _ROW_COUNT_LABELS[partition], f"{design.row_counts[partition]:,}"
    if setup.split_column is not None:
        yield gettext("Split by"), setup.split_column
    if len(design.partitions) > 1 and (setup.split_column is None or setup.validation):
        if setup.split == "auto":
            is_ordered = create_splitter(design.source).is_ordered
            setup = setup.with_values(split="order" if is_ordered else "random")
        yield gettext("Held out"), _format_option(setup, "split")
        if setup.is_applicable("split_seed"):
            yield gettext("Split seed"), str(setup.split_seed)


def _describe_settings(run: Run) -> Iterator[tuple[str, str]]:
    options, plan = run.estimator.options, run.estimator.plan
    declared_options = get_declared_options(type(options))
    resolved_values = {}
    if plan is not None:
        resolved_values = {
            "optimizer": plan.label,
            "learning_rate": format_number(plan.learning_rate, 6),
            "schedule": plan.schedule,
        }
    yield gettext("Model"), run.estimator.label
    inapplicable_defaults = get_inapplicable_defaults(options, run.design.family)
    for name, option in declared_options.items():
        if not options.is_applicable(name) or name in inapplicable_defaults:
            continue
        if name in resolved_values and getattr(options, name) is None:
            yield option.label, gettext("{value} (automatic)", value=resolved_values[name])
        else:
            yield option.label, _format_option(options, name)
    for segment in run.segments:
        changes = [
            f"{option.label}: {_format_option(segment.estimator.options, name)}"
            for name, option in declared_options.items()
            if getattr(segment.estimator.options, name) != getattr(options, name)
        ]
        label = gettext("Up to step {step:,}", step=segment.last_step)
        yield label, ", ".join(changes) or gettext("the same settings")


def _format_option(options: Options, name: str) -> str:
    option, value = get_declared_options(type(options))[name], getattr(options, name)
    if isinstance(value, bool):
        return gettext("yes") if value else gettext("no")
    text = option.format_value(value)
    return (option.choices or {}).get(text, text) or option.placeholder


def _list_versions() -> Iterator[str]:
    yield f"regstudio {__version__}"
    yield f"Python {platform.python_version()}"
    for name in _LIBRARIES:
        try:
            yield f"{name} {version(name)}"
        except PackageNotFoundError:
            continue
