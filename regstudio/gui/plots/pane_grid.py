"""A grid that shows the first applicable panes, except where the user selected others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched

from PySide6.QtCore import QSize
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout

from regstudio.figures.catalog import PANES
from regstudio.figures.scene import Scene
from regstudio.gui.overrides import qt_override
from regstudio.gui.plots.card import CardContainer, PaneCard
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import SPACING, create_button, create_vbox, escape_mnemonics
from regstudio.i18n import gettext

_MIN_CARD_WIDTH = 160
_LEGIBLE_CARD_WIDTH, _LEGIBLE_CARD_HEIGHT = 11, 13.3
"""The card size below which the grid is paginated, in multiples of the font height."""
_TWO_PLOT_CARD_SIDE = 26
"""The width or height at which two plots in one card are legible, in the same unit."""
_FALLBACK_SHAPES = ((2, 2), (1, 2), (2, 1))
"""The row and column counts of a page, in descending priority."""
PanePreference = Callable[[Scene], Sequence[str]]
"""Returns the names of the preferred panes for a scene, in descending priority."""


@dataclass(frozen=True)
class PaneGridState:
    selected_panes: dict[int, str]
    maximized_card: PaneCard | None
    first_card_index: int


class PaneGrid(CardContainer):
    """Panes that would be too small to read are divided into pages."""

    def __init__(
        self,
        session: SessionState,
        preference: PanePreference,
        pane_count: int = 4,
        paired_panes: Sequence[str] = (),
        page_shapes: Sequence[tuple[int, int]] = _FALLBACK_SHAPES,
    ) -> None:
        """On pages of two, the first default pane in `paired_panes` accompanies the first pane."""
        super().__init__()
        self._session, self._preference, self.pane_count = session, preference, pane_count
        self.selected_panes: dict[int, str] = {}
        """The names of the panes that the user selected, by grid index."""
        self._maximized_card: PaneCard | None = None
        self._pane_names: list[str] = []
        self._two_plot_indices: set[int] = set()
        self._single_card_indices: set[int] = set()
        """The grid indices of the cards that have a page of their own."""
        self._paired_panes, self._paired_card_index = paired_panes, 1
        self._page_shapes = page_shapes
        self._page_size_limit: int | None = None
        self._page_shape = (1, 1)
        """The row and column counts."""
        self._first_card_index = 0
        """The grid index of a card that the current page must contain."""
        self._is_laying_out = False
        self._grid = QGridLayout()
        self._grid.setSpacing(SPACING)
        self.next_page_button = create_button(
            gettext("Next panes"),
            gettext("Show the panes for which there is no room (F4)."),
            self.show_next_page,
            "link",
        )
        self.next_page_button.setObjectName("next_page_button")
        self.next_page_button.setMinimumWidth(_MIN_CARD_WIDTH)
        self.setLayout(create_vbox((self._grid, 1), self.next_page_button, spacing=0))
        self.next_page_button.hide()
        session.frame_scheduler.frame_started.connect(self._update_cards)
        get_theme().changed.connect(self._update_page_shape)

    @property
    def cards(self) -> list[PaneCard]:
        """The visible cards."""
        if self._maximized_card:
            return [self._maximized_card]
        return [self.all_cards[index] for index in self._get_page(0)]

    def find_card(self, name: str) -> PaneCard | None:
        return next((card for card in self.cards if card.pane.name == name), None)

    def set_page_size_limit(self, max_card_count: int | None) -> None:
        self._page_size_limit = max_card_count
        self._update_page_shape()

    def show_next_page(self) -> None:
        if next_page := self._get_page(1):
            self._first_card_index, self._maximized_card = next_page[0], None
            self._lay_out_cards()

    def save_state(self) -> PaneGridState:
        return PaneGridState(
            dict(self.selected_panes), self._maximized_card, self._first_card_index
        )

    def restore_state(self, state: PaneGridState) -> None:
        self.selected_panes = dict(state.selected_panes)
        self._maximized_card, self._first_card_index = state.maximized_card, state.first_card_index
        self._rebuild_grid()

    def set_pane_count(self, pane_count: int) -> None:
        self.pane_count, self._maximized_card = pane_count, None
        self._first_card_index = 0
        self._rebuild_grid()

    def show_pane(self, name: str, grid_index: int = -1) -> None:
        """Show the pane `name` at `grid_index`, unless it is already visible."""
        if self.find_card(name) is not None:
            return
        if name in self._pane_names:
            self._first_card_index = self._pane_names.index(name)
        else:
            self._first_card_index = grid_index % self.pane_count
            self.selected_panes[self._first_card_index] = name
        self._maximized_card = None
        self._rebuild_grid()

    def reset_panes(self) -> None:
        self.selected_panes, self._maximized_card, self._first_card_index = {}, None, 0
        self._rebuild_grid()

    @qt_override
    def showEvent(self, event: object) -> None:
        self._session.frame_scheduler.request_frame()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_page_shape()

    @qt_override
    def minimumSizeHint(self) -> QSize:
        """Require the size of one card only, since further cards move to another page."""
        line_height = self.fontMetrics().height()
        card_size = QSize(
            _LEGIBLE_CARD_WIDTH * line_height, round(_LEGIBLE_CARD_HEIGHT * line_height)
        )
        return super().minimumSizeHint().boundedTo(card_size)

    def _compute_page_shape(self) -> tuple[int, int]:
        """Return the row and column counts of the largest page whose cards are legible."""
        pane_count, line_height = len(self._pane_names), self.fontMetrics().height()
        max_row_count = max(
            (self.height() + SPACING) // round(_LEGIBLE_CARD_HEIGHT * line_height + SPACING), 1
        )
        max_column_count = (self.width() + SPACING) // (_LEGIBLE_CARD_WIDTH * line_height + SPACING)
        shapes = [(2, 3)] if pane_count > 4 else [(2, 2), (1, 3)] if pane_count == 3 else []
        shapes += [shape for shape in self._page_shapes if shape[0] * shape[1] <= pane_count]
        for row_count, column_count in shapes:
            card_count = min(row_count * column_count, pane_count)
            if (
                row_count <= max_row_count
                and column_count <= max_column_count
                and card_count <= (self._page_size_limit or card_count)
            ):
                return row_count, column_count
        return 1, 1

    def _find_single_card_indices(self) -> set[int]:
        """Return the cards with two plots if half of a page is too small for them."""
        row_count, column_count = self._compute_page_shape()
        card_side = max(self.width() / column_count, self.height() / row_count)
        is_too_small = card_side < _TWO_PLOT_CARD_SIDE * self.fontMetrics().height()
        return self._two_plot_indices if row_count * column_count == 2 and is_too_small else set()

    def _update_page_shape(self) -> None:
        layout_key = self._compute_page_shape(), self._find_single_card_indices()
        if layout_key != (self._page_shape, self._single_card_indices):
            self._lay_out_cards()

    def _get_page(self, offset: int) -> list[int]:
        """Return the grid indices on the page at `offset` from the current page, cyclically."""
        indices = list(range(len(self._pane_names)))
        page_size = self._page_shape[0] * self._page_shape[1]
        if page_size == 2 and self._paired_card_index in indices:
            indices.insert(1, indices.pop(self._paired_card_index))
        shared_indices = (index for index in indices if index not in self._single_card_indices)
        pages = [list(page) for page in batched(shared_indices, page_size, strict=False)]
        pages += [[index] for index in indices if index in self._single_card_indices]
        pages.sort(key=lambda page: indices.index(page[0]))
        page_index = next(
            (index for index, page in enumerate(pages) if self._first_card_index in page), 0
        )
        return pages[(page_index + offset) % len(pages)] if pages else []

    def _find_paired_card_index(self, scene: Scene | None) -> int:
        """Use the default panes, so that selecting another pane does not reorder the cards."""
        if scene is None or len(self.selected_panes) >= self.pane_count:
            return 1
        defaults = self._list_default_panes(scene)[: self.pane_count]
        return next(
            (index for index, name in enumerate(defaults) if index and name in self._paired_panes),
            1,
        )

    def _list_default_panes(self, scene: Scene) -> list[str]:
        return [name for name in self._preference(scene) if PANES[name].is_applicable(scene)]

    def _rebuild_grid(self) -> None:
        self._pane_names = []
        self._update_cards()
        self._session.frame_scheduler.request_frame()

    def _update_cards(self) -> None:
        if not self.isVisible():
            return
        scene = self._session.build_scene()
        names = self._resolve_pane_names(scene)
        two_plot_indices = self._two_plot_indices
        if scene is not None:
            two_plot_indices = {
                index for index, name in enumerate(names) if PANES[name].has_two_plots(scene)
            }
        if (names, two_plot_indices) == (self._pane_names, self._two_plot_indices):
            return
        self._two_plot_indices = two_plot_indices
        self._pane_names, self._paired_card_index = names, self._find_paired_card_index(scene)
        for index, name in enumerate(names):
            if index == len(self.all_cards):
                self.add_card(self._create_card(name))
            elif self.all_cards[index].pane.name != name:
                self.all_cards[index].set_pane(PANES[name])
        if self._maximized_card not in self.all_cards[: len(names)]:
            self._maximized_card = None
        self._lay_out_cards()

    def _resolve_pane_names(self, scene: Scene | None) -> list[str]:
        if scene is None:
            return self._pane_names or [next(iter(PANES))]
        selected = {
            index: name
            for index, name in self.selected_panes.items()
            if PANES[name].is_applicable(scene)
        }
        defaults = self._list_default_panes(scene)
        fallbacks = (
            name for name in defaults[self.pane_count :] + defaults if name not in selected.values()
        )
        names: list[str] = []
        for index in range(self.pane_count):
            name = selected.get(index) or (defaults[index] if index < len(defaults) else "")
            while name and index not in selected and name in (*selected.values(), *names):
                name = next(fallbacks, "")
            names.append(name)
        return [name for name in names if name]

    def _create_card(self, name: str) -> PaneCard:
        card = PaneCard(self._session, PANES[name])
        card.setParent(self)
        card.pane_selected.connect(self._on_pane_selected)
        card.maximize_toggled.connect(self._toggle_maximized)
        return card

    def _lay_out_cards(self) -> None:
        """Lay out the current page, and repeat if that changes the page shape.

        Showing a card activates pending layouts, which can resize the grid synchronously. The
        outer call would overwrite the result of a nested one with its outdated list of cards.
        """
        if self._is_laying_out:
            return
        self._is_laying_out = True
        try:
            self._lay_out_page()
        finally:
            self._is_laying_out = False
        self._update_page_shape()

    def _lay_out_page(self) -> None:
        self._page_shape = self._compute_page_shape()
        self._single_card_indices = self._find_single_card_indices()
        cards = self.cards
        column_count = min(self._page_shape[1], max(len(cards), 1))
        for card in self.all_cards:
            self._grid.removeWidget(card)
            card.update_maximize_icon(card is self._maximized_card)
            if card in cards:
                index = cards.index(card)
                column_span = column_count - index % column_count if card is cards[-1] else 1
                self._grid.addWidget(card, *divmod(index, column_count), 1, column_span)
            card.setVisible(card in cards)
            # Let 3 columns shrink, so that the window still fits a small screen.
            card.setMinimumWidth(_MIN_CARD_WIDTH if column_count == 3 else 0)
        for index in range(3):
            self._grid.setColumnStretch(index, int(index < column_count))
            self._grid.setRowStretch(index, int(index * column_count < len(cards)))
        next_page = self._get_page(1)
        titles = ", ".join(self.all_cards[index].pane.title for index in next_page)
        self.next_page_button.setText(escape_mnemonics(gettext("Show {titles}", titles=titles)))
        self.next_page_button.setVisible(
            next_page != self._get_page(0) and not self._maximized_card
        )

    def _on_pane_selected(self, name: str) -> None:
        card = self.sender()
        assert isinstance(card, PaneCard)
        if name in self._pane_names:
            self.selected_panes[self._pane_names.index(name)] = card.pane.name
        self._first_card_index = self.all_cards.index(card)
        self.selected_panes[self._first_card_index] = name
        self._rebuild_grid()

    def _toggle_maximized(self) -> None:
        card = self.sender()
        assert isinstance(card, PaneCard)
        self._maximized_card = None if self._maximized_card else card
        self._lay_out_cards()
