"""The run list. Clicking a row selects its run; clicking its dot toggles the run's visibility."""

from collections.abc import Callable
from itertools import accumulate
from weakref import WeakKeyDictionary

from PySide6.QtCore import (
    QCoreApplication,
    QEvent,
    QItemSelectionModel,
    QPoint,
    QSignalBlocker,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QIcon, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QToolButton, QTreeWidget, QTreeWidgetItem

from regstudio.analysis.run_diff import RunScore, compute_run_score
from regstudio.figures.palette import get_run_color
from regstudio.gui.jobs import LatestJobRunner, ProgressReporter
from regstudio.gui.overrides import qt_override
from regstudio.gui.runs.actions import RunMenu, create_dot_icon
from regstudio.gui.runs.list_entries import RunListEntry, build_run_entries
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_theme
from regstudio.gui.training.run_status import RunStatusPanel
from regstudio.gui.training.trainer import Trainer
from regstudio.gui.widgets import (
    Card,
    create_hbox,
    create_icon_button,
    create_label,
    create_vbox,
    describe_widget,
    format_tooltip,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.training.recording import Recording
from regstudio.training.run import Run

_RUN_NUMBER_ROLE = Qt.ItemDataRole.UserRole
_NAME_COLUMN, _METHOD_COLUMN, _ERROR_COLUMN = range(3)
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_DOT_WIDTH, _SCROLL_BAR_WIDTH = 20, 14
_MIN_VISIBLE_ROW_COUNT = 3
_PREFERRED_STATUS_LINE_COUNT = 5
_RUN_ITEM_FLAGS = (
    Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable | Qt.ItemFlag.ItemIsEditable
)


class _RunTree(QTreeWidget):
    dot_clicked = Signal(object)

    @qt_override
    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self._handle_dot_click(event):
            super().mousePressEvent(event)

    @qt_override
    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self._handle_dot_click(event):
            super().mouseDoubleClickEvent(event)

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.scrollTo(self.currentIndex())

    @qt_override
    def keyboardSearch(self, search: str) -> None:
        """Disable type-ahead search: letters are menu shortcuts, even for disabled actions."""

    def _handle_dot_click(self, event: QMouseEvent) -> bool:
        item, left_button = self.itemAt(event.position().toPoint()), Qt.MouseButton.LeftButton
        if item is None or event.button() != left_button or event.position().x() > _DOT_WIDTH:
            return False
        self.dot_clicked.emit(item)
        return True


class RunList(Card):
    def __init__(
        self, session: SessionState, trainer: Trainer, get_height_limit: Callable[[], int]
    ) -> None:
        """`get_height_limit` returns the height beyond which the rows and the status scroll."""
        super().__init__()
        self._session, self._get_height_limit = session, get_height_limit
        self._run_scores: WeakKeyDictionary[Recording, RunScore] = WeakKeyDictionary()
        self._scoring_runner = LatestJobRunner(session.jobs, self)
        self.tree = tree = describe_widget(
            _RunTree(), gettext("Runs"), gettext("Click a run to see it, or its dot to hide it.")
        )
        tree.setRootIsDecorated(False)
        tree.setAllColumnsShowFocus(True)
        tree.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        tree.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        tree.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        tree.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        tree.setHeaderLabels([gettext("run"), gettext("method"), gettext("MSE")])
        tree.headerItem().setTextAlignment(_ERROR_COLUMN, _ALIGN_RIGHT)
        tree.headerItem().setToolTip(_NAME_COLUMN, gettext("Click to list the newest first."))
        tree.headerItem().setToolTip(
            _ERROR_COLUMN, gettext("Click to rank runs that were scored on the same rows.")
        )
        header = tree.header()
        header.setStretchLastSection(False)
        header.setSectionsClickable(True)
        header.setSectionsMovable(False)
        header.setTextElideMode(Qt.TextElideMode.ElideRight)
        header.setSectionResizeMode(_METHOD_COLUMN, QHeaderView.ResizeMode.Stretch)
        header.setSectionResizeMode(_ERROR_COLUMN, QHeaderView.ResizeMode.ResizeToContents)
        self.menu = RunMenu(session, tree, self.get_selected_runs, self._edit_run_name)
        self.rank_action = self.menu.addAction(gettext("Ran&k by error"))
        self.rank_action.setObjectName("rank_by_error")
        self.rank_action.setCheckable(True)
        self.menu_button = create_icon_button(
            "options", gettext("Rename, recolour, hide, compare or delete runs")
        )
        set_object_names(run_tree=tree, run_menu_button=self.menu_button)
        self.menu_button.setMenu(self.menu)
        self.menu_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.empty_label = create_label(
            gettext("Each run that you train is listed here."), "muted", word_wrap=True
        )
        self.empty_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._heading_layout = create_hbox(
            create_label(gettext("Runs"), "heading"), None, self.menu_button
        )
        self.status_panel = RunStatusPanel(session, trainer)
        self._body_layout = create_vbox(
            self._heading_layout, (self.empty_label, 1), (tree, 1), self.status_panel, spacing=2
        )
        self._body_layout.setContentsMargins(10, 5, 10, 8)
        self.setLayout(self._body_layout)

        tree.itemSelectionChanged.connect(self._on_selection_changed)
        tree.itemDoubleClicked.connect(self._edit_run_name)
        tree.itemChanged.connect(self._commit_run_name)
        tree.itemDelegate().closeEditor.connect(
            self._update_tree, Qt.ConnectionType.QueuedConnection
        )
        tree.dot_clicked.connect(self._toggle_run_visibility)
        tree.customContextMenuRequested.connect(self._show_context_menu)
        header.sectionClicked.connect(self._on_header_clicked)
        self.rank_action.toggled.connect(self._update_tree)
        self._scoring_runner.succeeded.connect(self._on_scores_computed)
        session.runs_changed.connect(self._on_runs_changed)
        session.next_estimator_changed.connect(self._request_relayout)
        get_theme().changed.connect(self._update_tree)
        self._update_tree()

    def get_selected_runs(self) -> list[Run]:
        """Return the selected runs that have ended, since live runs cannot be edited."""
        numbers = {item.data(_NAME_COLUMN, _RUN_NUMBER_ROLE) for item in self.tree.selectedItems()}
        return [run for run in self._session.runs if run.number in numbers and run.has_ended]

    def find_item(self, run_number: int) -> QTreeWidgetItem | None:
        items = map(self.tree.topLevelItem, range(self.tree.topLevelItemCount()))
        for item in filter(None, items):
            if item.data(_NAME_COLUMN, _RUN_NUMBER_ROLE) == run_number:
                return item
        return None

    def _request_relayout(self) -> None:
        """Reevaluate the height limit after the pending layout changes."""
        QCoreApplication.postEvent(self, QEvent(QEvent.Type.LayoutRequest))

    @qt_override
    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest) and self.isVisible():
            self._update_height_limits()
            self._resize_columns()
        return super().event(event)

    def _update_height_limits(self) -> None:
        """Divide the height limit: one row, some status lines, further rows, the other lines."""
        tree, status, layout = self.tree, self.status_panel, self._body_layout
        limit, width, margins = self._get_height_limit(), self.width(), layout.contentsMargins()
        row_count = min(tree.topLevelItemCount(), _MIN_VISIBLE_ROW_COUNT)
        header_height = tree.header().sizeHint().height()
        tree_heights = list(
            accumulate(map(tree.sizeHintForRow, range(row_count)), initial=header_height)
        )
        min_tree_height = tree_heights[min(row_count, 1)]
        heading_height = self._heading_layout.sizeHint().height() + 2 * layout.spacing()
        free_height = (
            limit - heading_height - margins.top() - margins.bottom() - 2 * self.frameWidth()
        )
        if status.isVisible():
            buttons_height = (
                status.body_layout.minimumSize().height() - status.text_area.minimumHeight()
            )
            text_height = free_height - buttons_height
            preferred_height = _PREFERRED_STATUS_LINE_COUNT * self.fontMetrics().lineSpacing()
            status.limit_text_height(
                width - margins.left() - margins.right() - 2 * self.frameWidth(),
                max(
                    text_height - tree_heights[-1],
                    min(text_height - min_tree_height, preferred_height),
                ),
            )
            free_height -= buttons_height + status.text_area.minimumHeight()
        tree.setMinimumHeight(
            max([min_tree_height, *(height for height in tree_heights if height <= free_height)])
        )
        # `QSplitter` ignores `heightForWidth`, which wrapped text requires.
        min_height = max(
            layout.totalMinimumHeightForWidth(width), layout.totalMinimumSize().height()
        )
        self.setMinimumHeight(min_height)

    def _find_run(self, item: QTreeWidgetItem | None) -> Run | None:
        number = item.data(_NAME_COLUMN, _RUN_NUMBER_ROLE) if item else None
        return next((run for run in self._session.runs if run.number == number), None)

    def _on_selection_changed(self) -> None:
        run, selected_items = self._session.run, self.tree.selectedItems()
        current_item = self.find_item(run.number) if run else None
        if selected_items and current_item not in selected_items:
            self._session.show_run(selected_items[-1].data(_NAME_COLUMN, _RUN_NUMBER_ROLE))
        self.menu.update_actions()

    def _toggle_run_visibility(self, item: QTreeWidgetItem) -> None:
        if (run := self._find_run(item)) is not None and run.has_ended:
            self.menu.toggle_visibility([run])

    def _edit_run_name(self) -> None:
        if len(runs := self.get_selected_runs()) == 1 and (item := self.find_item(runs[0].number)):
            self.tree.setColumnWidth(_NAME_COLUMN, self.tree.viewport().width() // 2)
            self.tree.editItem(item, _NAME_COLUMN)

    def _commit_run_name(self, item: QTreeWidgetItem) -> None:
        if (run := self._find_run(item)) is not None:
            self.menu.rename_run(run, item.text(_NAME_COLUMN))

    def _show_context_menu(self, position: QPoint) -> None:
        self.menu.popup(self.tree.viewport().mapToGlobal(position))

    def _on_header_clicked(self, column_index: int) -> None:
        self.rank_action.setChecked(
            column_index == _ERROR_COLUMN and not self.rank_action.isChecked()
        )

    def _on_runs_changed(self) -> None:
        """Score new runs in a job, since a loaded run needs a pass over all its rows."""
        runs = self._session.runs
        unscored = [run for run in runs if run.has_ended and run.recording not in self._run_scores]
        if unscored:
            self._scoring_runner.submit_task(
                lambda on_progress: _compute_run_scores(unscored, on_progress), keep_current=True
            )
        self._update_tree()

    def _on_scores_computed(self, run_scores: dict[Recording, RunScore]) -> None:
        self._run_scores.update(run_scores)
        self._update_tree()

    def _update_tree(self) -> None:
        session, tree, runs = self._session, self.tree, self._session.runs
        if tree.state() == QTreeWidget.State.EditingState:
            self.menu.update_actions()
            return
        scores = {
            run.number: self._run_scores[run.recording]
            for run in runs
            if run.recording in self._run_scores
        }
        stale_numbers = {run.number for run in runs if session.is_stale(run)}
        heading, entries = build_run_entries(
            runs, scores, stale_numbers, self.rank_action.isChecked()
        )
        selected_numbers = {
            item.data(_NAME_COLUMN, _RUN_NUMBER_ROLE) for item in tree.selectedItems()
        }
        focused_run = self._find_run(tree.currentItem())
        if session.run is None or session.run.number not in selected_numbers:
            selected_numbers = {session.run.number} if session.run else set()
            focused_run = session.run
        with QSignalBlocker(tree):
            tree.headerItem().setText(_ERROR_COLUMN, heading + " ▴" * self.rank_action.isChecked())
            while tree.topLevelItemCount() > len(entries):
                tree.takeTopLevelItem(len(entries))
            for index, entry in enumerate(entries):
                item = tree.topLevelItem(index) or QTreeWidgetItem(tree)
                self._populate_item(item, entry)
                item.setSelected(entry.run is not None and entry.run.number in selected_numbers)
                if entry.run and focused_run and entry.run.number == focused_run.number:
                    tree.setCurrentItem(
                        item, _NAME_COLUMN, QItemSelectionModel.SelectionFlag.NoUpdate
                    )
                    if index == 1:
                        tree.scrollToTop()
        self._request_relayout()
        self._resize_columns()
        for widget in (tree, self.menu_button):
            widget.setVisible(bool(runs))
        self.empty_label.setVisible(not runs)
        self.menu.update_actions()

    def _populate_item(self, item: QTreeWidgetItem, entry: RunListEntry) -> None:
        run, font = entry.run, self.tree.font()
        is_muted = run is None or run.is_hidden or entry.is_stale
        item.setData(_NAME_COLUMN, _RUN_NUMBER_ROLE, run.number if run else None)
        item.setFirstColumnSpanned(run is None)
        item.setIcon(
            _NAME_COLUMN, create_dot_icon(get_run_color(run), run.is_hidden) if run else QIcon()
        )
        item.setFlags(_RUN_ITEM_FLAGS if run else Qt.ItemFlag.NoItemFlags)
        item.setSizeHint(
            _NAME_COLUMN, QSize(0, self.tree.fontMetrics().height() + (10 if run else 6))
        )
        item.setTextAlignment(_ERROR_COLUMN, _ALIGN_RIGHT)
        for index, text in enumerate(entry.cell_texts):
            item.setText(index, text)
            item.setToolTip(index, format_tooltip(entry.tooltip))
            item.setForeground(index, get_theme().get_color("muted" if is_muted else "ink"))
        if run is not None and run.outcome in ("diverged", "failed"):
            item.setForeground(_ERROR_COLUMN, get_theme().get_color("error"))
        font.setBold(entry.is_best)
        item.setFont(_ERROR_COLUMN, font)

    def _resize_columns(self) -> None:
        metrics, runs = self.tree.fontMetrics(), self._session.runs
        names = [gettext("run"), *(run.name or str(run.number) for run in runs)]
        content_width = max(map(metrics.horizontalAdvance, names)) + _DOT_WIDTH + 12
        # A truncated score reads as a different number, so the method column is hidden first.
        available_width = (
            self.width() - 2 * self._body_layout.contentsMargins().left() - _SCROLL_BAR_WIDTH
        )
        available_width -= self.tree.header().sectionSizeHint(_ERROR_COLUMN)
        name_width = min(content_width, round(0.4 * self.width()))
        is_narrow = available_width - name_width < 4 * metrics.height()
        self.tree.setColumnHidden(_METHOD_COLUMN, is_narrow)
        self.tree.setColumnWidth(_NAME_COLUMN, available_width if is_narrow else name_width)


def _compute_run_scores(
    runs: list[Run], on_progress: ProgressReporter
) -> dict[Recording, RunScore]:
    scores = {}
    for run in runs:
        on_progress(None)
        scores[run.recording] = compute_run_score(run)
    return scores
