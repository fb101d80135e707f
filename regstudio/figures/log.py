"""The log: a table of the coefficients and losses at each step or epoch."""

from dataclasses import dataclass, field

from regstudio.analysis.step_log import StepLog, get_step_log
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Axis, Figure, Layer, Plot
from regstudio.i18n import gettext
from regstudio.training.path_run import get_path_run

CURSOR_ROW_OPACITY = 0.16
_HIDDEN_AXIS = Axis("", (0, 1), is_visible=False)


@dataclass(frozen=True, eq=False)
class LogTable(Layer):
    """A table that fills its plot. A renderer requests from `log` only the rows that fit."""

    log: StepLog = field(repr=False)
    cursor_row: int


def find_log_table(figure: Figure) -> LogTable | None:
    layers = figure.plots[0].layers if figure.plots else ()
    return layers[0] if layers and isinstance(layers[0], LogTable) else None


def build_figure(scene: Scene, settings: PaneSettings) -> Figure:
    run = scene.run
    if run is None:
        return Figure(gettext("Each step of a run is listed here."))
    step = scene.step
    if (path_run := get_path_run(run)) is not None and path_run is not run:
        run, step = path_run, path_run.chosen_step
    estimator, plan = run.estimator, run.estimator.plan
    has_batches = plan is not None and not plan.is_full_batch
    row_choice = settings.create_choice(
        "rows", gettext("Rows"), {"epoch": gettext("Epochs"), "step": gettext("Steps")}
    )
    log = get_step_log(run, has_batches and row_choice.value == "epoch")
    loss_label = estimator.loss.label
    if estimator.design.target.transform:
        loss_label = gettext(
            "{loss} of {target}", loss=loss_label, target=estimator.design.target.label
        )
    table = LogTable(log, log.find_row(step), color="accent", name="log")
    return Figure(
        f"{run.title} · {loss_label}",
        (Plot(_HIDDEN_AXIS, _HIDDEN_AXIS, (table,)),),
        (row_choice,) if has_batches else (),
    )


PANE = Pane("log", gettext("Log"), build_figure, is_in_report=lambda scene: False)
