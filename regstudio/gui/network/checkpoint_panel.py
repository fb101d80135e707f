"""The scores of an ended run's best epoch, its last epoch and the linear baseline."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QGridLayout, QLabel

from regstudio.analysis.checkpoint_comparison import (
    CheckpointScores,
    can_compare_checkpoints,
    can_continue_training,
    compare_checkpoints,
    continue_training,
    get_baseline_label,
)
from regstudio.data.partitions import Partition
from regstudio.errors import InputError
from regstudio.formatting import format_number
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.widgets import (
    Card,
    create_button,
    create_hbox,
    create_label,
    format_tooltip,
    set_label_text,
    set_style_role,
)
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.training.run import Run

_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class CheckpointComparisonFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window, self._session = window, window.session
        self._run: Run | None = None
        self._checkpoints: tuple[CheckpointScores, ...] = ()
        self._scoring_job = LatestJobRunner(self._session.jobs, self)

        self.best_button = create_button(
            gettext("Best"),
            gettext("Show the best epoch in the panes."),
            self._seek_best_epoch,
            "link",
        )
        self.last_button = create_button(
            gettext("Last"),
            gettext("Show the last epoch in the panes."),
            self._seek_last_epoch,
            "link",
        )
        self.baseline_label = create_label()
        self.baseline_label.setToolTip(
            format_tooltip(gettext("The exact linear fit to the same training rows."))
        )
        self.continue_button = create_button(
            gettext("Continue past the stop"),
            gettext("Train on as a new run, to see what would have happened."),
            self._continue_training,
            "link",
        )
        self.score_labels = {
            partition: [create_label("", "muted"), create_label(), create_label(), create_label()]
            for partition in Partition
        }
        """For each partition: a heading label, then one score label per checkpoint."""
        self.error_label = create_label(role="muted", word_wrap=True)
        self.card = Card()
        self.card.setLayout(
            create_hbox(self._build_score_grid(), (self.error_label, 1), None, spacing=12)
        )
        self.card.layout().setContentsMargins(11, 3, 11, 3)  # type: ignore[union-attr]
        self.card.hide()
        self.continue_button.hide()
        window.run_list.status_panel.body_layout.addWidget(self.continue_button)
        view = window.train_view
        view.body_layout.insertWidget(view.body_layout.indexOf(view.timeline), self.card)
        window.menus.add_action(
            "experiment",
            "continue_training",
            gettext("&Continue past the stop"),
            self._continue_training,
            is_enabled=self._can_continue_training,
        )

        self._scoring_job.succeeded.connect(self._show_scores)
        self._scoring_job.rejected.connect(self._show_error)
        self._session.runs_changed.connect(self._on_runs_changed)

    def _build_score_grid(self) -> QGridLayout:
        grid = QGridLayout()
        grid.setVerticalSpacing(0)
        grid.setHorizontalSpacing(18)
        for row_index, heading in enumerate(
            (self.best_button, self.last_button, self.baseline_label), 1
        ):
            heading.setStyleSheet("padding: 0; border: none")
            grid.addWidget(heading, row_index, 0)
        for partition, labels in self.score_labels.items():
            for row_index, label in enumerate(labels):
                label.setAlignment(_ALIGN_RIGHT)
                grid.addWidget(label, row_index, 1 + partition)
        return grid

    def _on_runs_changed(self) -> None:
        run = self._session.run
        run = run if run is not None and can_compare_checkpoints(run) else None
        if run is self._run:
            return
        self._run = run
        self.card.setVisible(run is not None)
        self.continue_button.setVisible(self._can_continue_training())
        self._show_scores(())
        if run is None:
            self._scoring_job.cancel_tasks()
        else:
            self._scoring_job.submit_task(lambda _: compare_checkpoints(run))

    def _show_scores(self, checkpoints: tuple[CheckpointScores, ...]) -> None:
        self._checkpoints = checkpoints
        self.error_label.hide()
        self.best_button.setText(checkpoints[0].label if checkpoints else gettext("Best"))
        self.last_button.setText(checkpoints[1].label if checkpoints else gettext("Last"))
        if self._run is None:
            return
        target, family = self._run.design.target, self._run.design.family
        metric = family.error_label
        if self._run.design.source.setup.weight_column is not None:
            metric = gettext("weighted {metric}", metric=metric)
        self.baseline_label.setText(
            checkpoints[2].label if checkpoints else get_baseline_label(family)
        )
        for partition, labels in self.score_labels.items():
            heading = gettext("{partition} {metric}", partition=partition.label, metric=metric)
            if target.transform:
                heading = gettext("{metric} of {target}", metric=heading, target=target.column)
            labels[0].setText(heading)
            has_partition = partition in self._run.design.partitions
            for label in labels:
                label.setVisible(has_partition)
            for index, label in enumerate(labels[1:]):
                _set_score_label(label, checkpoints if has_partition else (), index, partition)

    def _show_error(self, error: InputError) -> None:
        set_label_text(self.error_label, str(error))

    def _seek_best_epoch(self) -> None:
        self._seek_checkpoint(0)

    def _seek_last_epoch(self) -> None:
        self._seek_checkpoint(1)

    def _seek_checkpoint(self, index: int) -> None:
        if self._checkpoints and (step := self._checkpoints[index].step) is not None:
            self._window.player.seek_step(step)

    def _can_continue_training(self) -> bool:
        run = self._session.run
        return run is not None and can_continue_training(run)

    def _continue_training(self) -> None:
        if (run := self._session.run) is not None:
            run_number = self._session.allocate_run_number()
            self._window.trainer.start_group(lambda: [continue_training(run, run_number)])


def _set_score_label(
    label: QLabel, checkpoints: tuple[CheckpointScores, ...], index: int, partition: Partition
) -> None:
    """Show the score of `checkpoints[index]` on `partition`, in bold if it is the lowest."""
    if not checkpoints:
        label.setText("…")
        label.setToolTip("")
        return
    scores = checkpoints[index].scores[partition]
    label.setText(format_number(scores.error))
    min_error = min(checkpoint.scores[partition].error for checkpoint in checkpoints)
    set_style_role(label, "heading" if scores.error <= min_error else "")
    other_metrics = list(scores.labeled_values.items())[1:]
    label.setToolTip(
        format_tooltip("\n".join(f"{name} {format_number(value)}" for name, value in other_metrics))
    )
