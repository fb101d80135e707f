"""A paged grid of plots of the target against each feature, by descending correlation."""

from functools import partial

from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from regstudio.data.design import Design
from regstudio.figures.overview import build_feature_figure, rank_features
from regstudio.figures.scene import Pane, PaneSettings, Scene
from regstudio.figures.spec import Figure
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.card import CardContainer, PaneCard
from regstudio.gui.session_state import SessionState
from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.widgets import (
    SPACING,
    ElidedLabel,
    create_hbox,
    create_icon_button,
    create_label,
    create_vbox,
    set_label_text,
)
from regstudio.i18n import gettext, ngettext

_MIN_TILE_SIZE_LINES = (15, 11)
"""The minimum width and height, in multiples of the line height."""
_MAX_TILE_COUNT = 8
_MAX_POINT_COUNT = 2_000_000
"""The limit per page, which bounds the redraw time."""


def _build_feature_figure(feature_name: str, scene: Scene, settings: PaneSettings) -> Figure:
    names = [variable.column for variable in scene.design.variables]
    if feature_name not in names:
        return Figure("")
    return build_feature_figure(scene, names.index(feature_name), show_legend=False)


class FeaturePlotGrid(CardContainer):
    def __init__(self, session: SessionState) -> None:
        super().__init__()
        self._session = session
        self._feature_names_by_card: dict[PaneCard, str] = {}
        self._design: Design | None = None
        self._ranked_names: list[str] = []
        self._visible_names: list[str] = []
        self._first_index, self._grid_shape, self._is_maximized = 0, (1, 1), False
        self._ranking_job = LatestJobRunner(session.jobs, self)
        self._ranking_job.succeeded.connect(self._on_ranking_ready)
        self.caption_label = ElidedLabel("muted")
        self.message_label = create_label(role="muted", word_wrap=True)
        self.previous_button = create_icon_button(
            "back", gettext("The features before"), partial(self._change_page, -1)
        )
        self.next_button = create_icon_button(
            "forward", gettext("The next features"), partial(self._change_page, 1)
        )
        self._page, self._grid = QWidget(), QGridLayout()
        self._page.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._page.setMinimumHeight(9 * self.fontMetrics().height())
        self._page.setLayout(self._grid)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(SPACING)
        header = create_hbox(
            create_label(gettext("Overview"), "heading"),
            (self.caption_label, 1),
            self.previous_button,
            self.next_button,
            spacing=6,
        )
        self.setLayout(create_vbox(header, self.message_label, (self._page, 1), spacing=4))
        session.frame_scheduler.frame_started.connect(self._update_view)
        session.project_opened.connect(self._reset_state)

    @qt_override
    def showEvent(self, event: QShowEvent) -> None:
        self._session.frame_scheduler.request_frame()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._session.frame_scheduler.request_frame()

    def _reset_state(self) -> None:
        self._ranking_job.cancel_tasks()
        self._first_index, self._is_maximized, self._ranked_names, self._design = 0, False, [], None

    def _update_view(self) -> None:
        if not self.isVisible():
            return
        scene = self._session.build_scene()
        design = scene.design if scene else None
        if design is None:
            message = str(self._session.preparation_error or gettext("Preparing the data…"))
        else:
            message = "" if design.variables else gettext("Tick a feature to plot it here.")
        set_label_text(self.message_label, message)
        if design is not self._design:
            self._design = design
            if design is None:
                self._ranking_job.cancel_tasks()
                self._ranked_names = []
            else:
                self._ranking_job.submit_task(lambda _: _rank_feature_names(design))
        self._update_layout()

    def _on_ranking_ready(self, names: list[str]) -> None:
        self._ranked_names = names
        self._session.frame_scheduler.request_frame()

    def _compute_grid_shape(self) -> tuple[int, int]:
        """Return the row count and column count of the tile grid."""
        min_width, min_height = (
            size * self.fontMetrics().height() for size in _MIN_TILE_SIZE_LINES
        )
        point_count = len(self._design.y) if self._design else 1
        tile_count = min(len(self._ranked_names), _MAX_TILE_COUNT, _MAX_POINT_COUNT // point_count)
        tile_count = 1 if self._is_maximized else max(tile_count, 1)
        column_count = max(min(self._page.width() // min_width, tile_count), 1)
        row_count = min(
            self._page.height() // min_height,
            -(-tile_count // column_count),
            _MAX_TILE_COUNT // column_count,
        )
        return max(row_count, 1), column_count

    def _update_layout(self) -> None:
        shape, feature_count = self._compute_grid_shape(), len(self._ranked_names)
        self._first_index = max(min(self._first_index, feature_count - 1), 0)
        names = self._ranked_names[self._first_index : self._first_index + shape[0] * shape[1]]
        caption = (
            _format_caption(self._first_index, len(names), feature_count) if feature_count else ""
        )
        self.caption_label.set_text(caption)
        self.previous_button.setEnabled(self._first_index > 0)
        self.next_button.setEnabled(self._first_index + len(names) < feature_count)
        if len(self.all_cards) < len(names):
            # Create at most one card per frame, because construction is slow.
            self.add_card(self._create_card())
            names = names[: len(self.all_cards)]
            self._session.frame_scheduler.request_frame()
        if (names, shape) == (self._visible_names, self._grid_shape):
            return
        for index, card in enumerate(self.all_cards):
            self._grid.removeWidget(card)
            if index < len(names):
                if self._feature_names_by_card.get(card) != names[index]:
                    self._feature_names_by_card[card] = names[index]
                    card.set_pane(
                        Pane("overview", names[index], partial(_build_feature_figure, names[index]))
                    )
                self._grid.addWidget(card, *divmod(index, shape[1]))
            card.update_maximize_icon(self._is_maximized)
            card.setVisible(index < len(names))
        for index in range(max(*shape, *self._grid_shape)):
            self._grid.setRowStretch(index, int(index < shape[0]))
            self._grid.setColumnStretch(index, int(index < shape[1]))
        self._visible_names, self._grid_shape = names, shape

    def _create_card(self) -> PaneCard:
        card = PaneCard(self._session, Pane("overview", "", partial(_build_feature_figure, "")))
        card.setParent(self._page)
        card.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        card.title_button.hide()
        card.maximize_toggled.connect(self._toggle_maximized)
        return card

    def _change_page(self, page_offset: int) -> None:
        self._first_index += page_offset * self._grid_shape[0] * self._grid_shape[1]
        self._session.frame_scheduler.request_frame()

    def _toggle_maximized(self) -> None:
        card = self.sender()
        assert isinstance(card, PaneCard)
        self._is_maximized = not self._is_maximized
        self._first_index += self.all_cards.index(card)
        row_count, column_count = self._compute_grid_shape()
        self._first_index -= self._first_index % (row_count * column_count)
        self._session.frame_scheduler.request_frame()


def _format_caption(first_index: int, visible_count: int, feature_count: int) -> str:
    hint = localize_key_names(gettext("correlations of training rows · Shift+drag selects"))
    if visible_count == feature_count:
        return hint
    numbers = f"{first_index + visible_count:,}"
    if visible_count > 1:
        numbers = f"{first_index + 1:,}–{numbers}"
    page_text = ngettext(
        "{numbers} of {count:,} feature",
        "{numbers} of {count:,} features",
        feature_count,
        numbers=numbers,
    )
    return f"{page_text} · {hint}"


def _rank_feature_names(design: Design) -> list[str]:
    return [design.variables[index].column for index in rank_features(design)]
