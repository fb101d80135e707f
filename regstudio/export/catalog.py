"""The exportable documents, other than figures. CLI flags and menu entries derive from them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from regstudio.analysis.adjusted_means import get_means_column
from regstudio.analysis.compare.results import RANKING_KEY, SWEEP_KEY
from regstudio.analysis.ratios import get_coefficient_ratio_kind
from regstudio.data.table import Column
from regstudio.export import tables
from regstudio.export.destination import Destination
from regstudio.export.equation import NOTATIONS, format_equation
from regstudio.export.page_layout import require_run
from regstudio.export.report import REPORT_SUFFIXES, write_report
from regstudio.export.script.document import choose_table_path, write_script
from regstudio.export.spreadsheet import TABLE_SUFFIXES, write_table
from regstudio.export.writers import get_writers
from regstudio.expression.operation import Notation
from regstudio.families.links import IDENTITY_LINK
from regstudio.figures.scene import Scene
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS
from regstudio.models.polynomial import TermOptions
from regstudio.training.linearization import InferenceOptions
from regstudio.training.run import Run

_NOTATION_BY_SUFFIX = {suffix: notation for notation, (_, suffix) in NOTATIONS.items()}


@dataclass(frozen=True)
class Document:
    name: str
    title: str
    help: str
    suffixes: tuple[str, ...]
    write: Callable[[Scene, Destination], None]
    is_applicable: Callable[[str], object] = lambda model: True
    """Model name -> whether that model supports this document."""
    uses_cursor_step: bool = False
    """Whether the cursor's step is exported. If false, the run must have ended."""
    get_sidecar_paths: Callable[[Path], tuple[Path, ...]] = lambda path: ()
    """Destination path -> the additional files written to its directory."""
    comparison_key: str = ""
    """The key of the source data in `Scene.comparisons`; empty if the source is the run."""
    has_content: Callable[[Run], object] = lambda run: True
    """Run -> whether the window offers this document for it."""


def format_scene_equation(scene: Scene, notation: Notation) -> str:
    run = require_run(scene)
    format_rhs = get_writers(run.estimator.name).equation
    assert format_rhs is not None
    return format_equation(run, scene.step, format_rhs, notation)


def _supports_term_tests(model: str) -> bool:
    options_type = MODELS[model].options_type
    return issubclass(options_type, TermOptions) and issubclass(options_type, InferenceOptions)


def _create_table_writer(
    build_columns: Callable[[Scene], list[Column]],
) -> Callable[[Scene, Destination], None]:
    return lambda scene, destination: write_table(build_columns(scene), destination)


def _export_equation(scene: Scene, destination: Destination) -> None:
    notation = _NOTATION_BY_SUFFIX[destination.validate_path(_NOTATION_BY_SUFFIX)]
    text = format_scene_equation(scene, notation)
    with destination.write_atomically() as temporary_path:
        temporary_path.write_text(text.rstrip("\n") + "\n", "utf-8")


def _export_script(scene: Scene, destination: Destination) -> None:
    generator = get_writers(scene.estimator.name).script
    assert generator is not None
    write_script(require_run(scene), generator, destination)


def _export_keras(scene: Scene, destination: Destination) -> None:
    write = get_writers(scene.estimator.name).keras
    assert write is not None
    write(require_run(scene), scene.step, destination)


_ALL_DOCUMENTS = (
    Document(
        "report",
        gettext("Report"),
        gettext("One page with the data, the settings, the results, the plots and the advice."),
        REPORT_SUFFIXES,
        write_report,
    ),
    Document(
        "script",
        gettext("Python script"),
        gettext("A script that repeats the run without regstudio. Its table is saved beside it."),
        (".py",),
        _export_script,
        lambda model: get_writers(model).script,
        get_sidecar_paths=lambda path: (choose_table_path(path),),
    ),
    Document(
        "keras",
        gettext("Keras model"),
        gettext("A network that takes raw columns and answers in the target's units."),
        (".keras",),
        _export_keras,
        lambda model: get_writers(model).keras,
        uses_cursor_step=True,
    ),
    Document(
        "equation",
        gettext("Equation"),
        gettext(
            "The equation with all its digits: plain text, LaTeX, a spreadsheet formula or Python."
        ),
        tuple(_NOTATION_BY_SUFFIX),
        _export_equation,
        lambda model: get_writers(model).equation,
        uses_cursor_step=True,
    ),
    Document(
        "history",
        gettext("History"),
        gettext("The loss and the coefficients at every step."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_history_columns),
    ),
    Document(
        "coefficients",
        gettext("Coefficients"),
        gettext("Each coefficient, with its standard error and interval where it has them."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_coefficient_columns),
        lambda model: get_writers(model).equation,
    ),
    Document(
        "anova",
        gettext("Term tests"),
        gettext("A type II test for each term."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_term_test_columns),
        _supports_term_tests,
    ),
    Document(
        "ratio-table",
        gettext("Odds or rate ratios"),
        gettext(
            "The exponential of each coefficient under a logit or log link, with its interval."
        ),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_ratio_columns),
        lambda model: issubclass(MODELS[model].options_type, TermOptions),
        has_content=get_coefficient_ratio_kind,
    ),
    Document(
        "marginal-effects",
        gettext("Marginal effects"),
        gettext("The average effect of each column on the probability, count or mean."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_marginal_effect_columns),
        _supports_term_tests,
        has_content=lambda run: run.design.family.link is not IDENTITY_LINK,
    ),
    Document(
        "adjusted-means",
        gettext("Adjusted means"),
        gettext("The adjusted mean of each level of a category."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_means_columns),
        _supports_term_tests,
        has_content=get_means_column,
    ),
    Document(
        "contrasts",
        gettext("Contrasts"),
        gettext("Tukey's comparison of each pair of adjusted means."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_contrast_columns),
        _supports_term_tests,
        has_content=get_means_column,
    ),
    Document(
        "predictions",
        gettext("Data with predictions"),
        gettext("Every row with its part, prediction and residual."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_prediction_columns),
        uses_cursor_step=True,
    ),
    Document(
        "comparison",
        gettext("Comparison"),
        gettext("Every kind of model, ranked by cross-validation."),
        TABLE_SUFFIXES,
        _create_table_writer(tables.build_comparison_columns),
        comparison_key=RANKING_KEY,
    ),
)
DOCUMENTS = {document.name: document for document in _ALL_DOCUMENTS}
SWEEP_TABLE = Document(
    "sweep",
    gettext("Sweep"),
    gettext("The scores at each value of the swept setting."),
    TABLE_SUFFIXES,
    _create_table_writer(tables.build_sweep_columns),
    comparison_key=SWEEP_KEY,
)
"""Not in `DOCUMENTS`: it has no CLI flag, because only the GUI configures sweeps."""
