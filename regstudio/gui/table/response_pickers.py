"""The rows of the data panel for the event, family, link, trials, exposure and quantile."""

from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QFormLayout, QWidget

from regstudio.data import response_editing
from regstudio.data.role_editing import Role, with_role
from regstudio.data.setup import Dataset, Setup
from regstudio.data.table import Column
from regstudio.data.target_shape import suggests_other_family
from regstudio.errors import InputError
from regstudio.families.base import Family
from regstudio.families.binomial import BinomialFamily
from regstudio.families.catalog import FAMILIES
from regstudio.families.counts import PoissonFamily
from regstudio.families.gaussian import GaussianFamily
from regstudio.families.links import IDENTITY_LINK
from regstudio.families.quantile import QuantileFamily
from regstudio.gui.forms import create_default_editor
from regstudio.gui.session_state import SessionState
from regstudio.gui.table.editor import TableEditor
from regstudio.gui.table.model import TableModel
from regstudio.gui.widgets import (
    ElidedLabel,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    set_object_names,
)
from regstudio.i18n import gettext
from regstudio.options import get_declared_options
from regstudio.project import response_edits

_OPTIONS = get_declared_options(Setup)
_FAMILY_LABELS = {name: family.label for name, family in FAMILIES.items()} | {
    QuantileFamily.name: QuantileFamily.label
}
_MAX_LISTED_LABEL_COUNT = 200


class ResponsePickers(QObject):
    """Appends its rows to `layout`, and shows each only where the target or family calls for it."""

    def __init__(
        self, session: SessionState, model: TableModel, editor: TableEditor, layout: QFormLayout
    ) -> None:
        super().__init__(layout)
        self._session, self._model, self._editor, self._layout = session, model, editor, layout
        self._is_requested = False
        self._family: Family | None = None
        self._target: Column | None = None
        self._outcomes: list[str] = []
        self._shown_state: tuple[object, ...] = ()
        self.event_label = ElidedLabel()
        self.swap_button = create_button(
            gettext("Swap"),
            gettext("Predict the probability of the other value."),
            self._swap_event,
            "link",
        )
        self.level_picker = ValueComboBox(
            gettext("Event"),
            gettext("Add a computed yes/no column for one label against the rest, and predict it."),
        )
        self.family_picker, self.link_picker, self.trials_picker, self.exposure_picker = (
            ValueComboBox(_OPTIONS[name].label, _OPTIONS[name].help)
            for name in ("family", "link", "trials", "exposure")
        )
        self.quantile_editor = create_default_editor(_OPTIONS["quantile"])
        set_object_names(
            swap_button=self.swap_button,
            level_picker=self.level_picker,
            family_picker=self.family_picker,
            link_picker=self.link_picker,
            trials_picker=self.trials_picker,
            exposure_picker=self.exposure_picker,
        )
        self._event_row, self._family_row = QWidget(), QWidget()
        self._event_row.setLayout(create_hbox((self.event_label, 1), self.swap_button, spacing=4))
        self._family_row.setLayout(
            create_hbox(
                (self.family_picker, 1), self.link_picker, (self.quantile_editor, 1), spacing=4
            )
        )
        for option_name, widget in (
            ("event", self._event_row),
            ("event", self.level_picker),
            ("family", self._family_row),
            ("trials", self.trials_picker),
            ("exposure", self.exposure_picker),
        ):
            layout.addRow(create_label(_OPTIONS[option_name].label, "muted"), widget)
            layout.setRowVisible(widget, False)

        self.level_picker.activated.connect(self._on_level_selected)
        self.family_picker.activated.connect(self._on_family_selected)
        self.link_picker.activated.connect(self._on_link_selected)
        self.trials_picker.activated.connect(self._on_trials_selected)
        self.exposure_picker.activated.connect(self._on_exposure_selected)
        self.quantile_editor.edited.connect(self._on_quantile_edited)
        session.project_closing.connect(self._clear_request)
        session.project_changed.connect(self._on_project_changed)

    def request_family(self) -> None:
        """Show the family's row whatever the target, and open its list."""
        self._is_requested = True
        self._update_rows()
        if panel := self._layout.parentWidget():
            (panel.layout() or self._layout).activate()
        self.family_picker.setFocus()
        if self.family_picker.isVisible():
            self.family_picker.showPopup()

    @property
    def _dataset(self) -> Dataset:
        assert self._session.project is not None
        return self._session.project.data

    def _clear_request(self) -> None:
        self._is_requested, self._shown_state = False, ()

    def _on_project_changed(self) -> None:
        project = self._session.project
        assert project is not None
        if (state := (project.data, project.model, project.options)) != self._shown_state:
            self._shown_state = state
            self._update_rows()

    def _update_rows(self) -> None:
        project, data = self._session.project, self._dataset
        assert project is not None
        setup, table = data.setup, data.table
        target = self._target = next(
            (column for column in table.columns if self._model.roles.get(column.name) == "target"),
            None,
        )
        family = self._family = response_edits.find_next_family(project)
        is_binomial, has_labels = isinstance(family, BinomialFamily), False
        self._outcomes = []
        if target is not None:
            has_labels = target.labels is not None
            if has_labels or (is_binomial and setup.trials is None):
                self._outcomes = response_edits.list_target_outcomes(data, target.name)
        self._show_outcomes()
        self._show_family()

        size_names: dict[str | None, str] = {None: gettext("no column")}
        size_names |= {
            c.name: c.name for c in table.columns if c.kind == "number" and c is not target
        }
        self.trials_picker.set_items(size_names, setup.trials)
        self.exposure_picker.set_items(size_names, setup.exposure)
        is_binary = len(self._outcomes) == 2
        if family != GaussianFamily.from_link() and target is not None:
            # The row stays after a return to the gaussian family, so that the choice is reversible.
            self._is_requested |= setup.family is not None or setup.quantile is not None
        shows_family = self._is_requested or (
            target is not None
            and len(self._outcomes) <= 2
            and (
                has_labels or family != GaussianFamily.from_link() or suggests_other_family(target)
            )
        )
        for widget, is_visible in (
            (self._family_row, shows_family),
            (self.trials_picker, bool(setup.trials) or (is_binomial and not self._outcomes)),
            (self.exposure_picker, bool(setup.exposure) or isinstance(family, PoissonFamily)),
            (self._event_row, is_binary),
            (self.level_picker, len(self._outcomes) > 2),
        ):
            self._layout.setRowVisible(widget, is_visible)

    def _show_outcomes(self) -> None:
        if len(self._outcomes) == 2:
            other, event = self._outcomes
            self.event_label.set_text(gettext("{event}, not {other}", event=event, other=other))
        labels: dict[str | None, str] = {None: gettext("choose a label…")}
        for label in self._outcomes[:_MAX_LISTED_LABEL_COUNT]:
            labels[label] = gettext("{label}, against the rest", label=label[:60])
        self.level_picker.set_items(labels, None)

    def _show_family(self) -> None:
        family, setup = self._family, self._dataset.setup
        labels = _FAMILY_LABELS
        if self._target is not None and self._target.labels is not None:
            labels = {name: labels[name] for name in (BinomialFamily.name, GaussianFamily.name)}
        self.family_picker.set_items(labels, family.name if family else None)
        links = {link.name: link.name for link in (family.losses if family else ())}
        self.link_picker.set_items(links, family.link.name if family else None)
        # "identity" needs more width, which the longer family names need under other links.
        is_identity = family is not None and family.link is IDENTITY_LINK
        self.link_picker.setMinimumContentsLength(4 if is_identity else 3)
        self.link_picker.setVisible(bool(links))
        self.quantile_editor.show_value(setup.quantile)
        self.quantile_editor.setVisible(setup.quantile is not None)

    def _swap_event(self) -> None:
        setup = self._dataset.setup.with_values(event=self._outcomes[0])
        self._editor.apply_setup(gettext("Swap the event"), setup)

    def _on_level_selected(self) -> None:
        if self._target is not None and (label := self.level_picker.value) is not None:
            edit = partial(response_edits.compute_event_target, name=self._target.name, label=label)
            self._editor.submit_edit(gettext("Compute a yes/no target"), edit)

    def _on_family_selected(self) -> None:
        name = self.family_picker.value
        if self._family is None or name != self._family.name:
            setup = response_editing.with_family(self._dataset, name)
            self._editor.apply_setup(gettext("Change the family"), setup)

    def _on_link_selected(self) -> None:
        if self._family is not None and self.link_picker.value != self._family.link.name:
            setup = response_editing.with_link(
                self._dataset, self._family.name, self.link_picker.value
            )
            self._editor.apply_setup(gettext("Change the link"), setup)

    def _on_trials_selected(self) -> None:
        self._set_size_column("trials", self.trials_picker.value, gettext("Change the trials"))

    def _on_exposure_selected(self) -> None:
        label = gettext("Change the exposure")
        self._set_size_column("exposure", self.exposure_picker.value, label)

    def _set_size_column(self, role: Role, name: str | None, undo_label: str) -> None:
        data = self._dataset
        if name != (previous_name := getattr(data.setup, role)):
            setup = with_role(data, name or previous_name, role if name else "unused")
            self._editor.apply_setup(undo_label, setup)

    def _on_quantile_edited(self) -> None:
        # The editor also emits when it is hidden with the focus.
        if (setup := self._dataset.setup).quantile is None:
            return
        try:
            setup = setup.with_values(quantile=self.quantile_editor.get_value())
        except InputError as error:
            self.quantile_editor.show_value(setup.quantile)
            self._session.messages.show_error(error)
        else:
            self._editor.apply_setup(gettext("Change the quantile"), setup)
