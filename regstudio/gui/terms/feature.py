"""Adds the terms' controls to the model panel, the table and the Data menu."""

from PySide6.QtCore import QObject, QTimer

from regstudio.gui.terms.column_actions import TermActions
from regstudio.gui.terms.panel import TermsPanel
from regstudio.gui.widgets import create_button
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.models.polynomial import TermOptions


class TermsFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._session, model_panel = window.session, window.model_panel
        self._model_panel, self._is_focus_pending = model_panel, False
        self.panel = TermsPanel(window.session)
        # The delay lets the layouts give the message its height.
        self._scroll_timer = QTimer(self, singleShot=True, interval=50)
        self._scroll_timer.timeout.connect(self._scroll_to_error)
        self.panel.error_shown.connect(self._scroll_timer.start)
        self.term_actions = TermActions(window.session, window.data_panel)
        tooltip = gettext("Type the model's terms: interactions, powers, functions and splines.")
        self.type_button = create_button(gettext("Type terms…"), tooltip, self._type_terms, "link")
        self.type_button.setObjectName("type_terms")
        self.type_button.hide()
        model_panel.heading_layout.addWidget(self.type_button)
        model_panel.terms_layout.addWidget(self.panel)
        model_panel.input_committers.append(self.panel.commit_input)
        window.menus.add_action(
            "columns",
            "type_terms",
            gettext("Type ter&ms…"),
            self._type_terms,
            is_enabled=self._takes_terms,
            tooltip=tooltip,
        )
        window.session.project_changed.connect(self._on_project_changed)

    def _scroll_to_error(self) -> None:
        self._model_panel.scroll_to_widget(self.panel.error_label)
        self._model_panel.scroll_to_widget(self.panel.text_edit)

    def _takes_terms(self) -> bool:
        project = self._session.project
        return project is not None and isinstance(project.options, TermOptions)

    def _type_terms(self) -> None:
        """Focus the text field, after writing out the current model if no terms are stated."""
        if self._session.project is not None and self._session.project.terms:
            self.panel.focus_text()
        else:
            self._is_focus_pending = True
            self.term_actions.submit_edit(gettext("State the terms"), tuple)

    def _on_project_changed(self) -> None:
        project = self._session.project
        assert project is not None
        has_several_candidates = len(self.term_actions.list_candidate_names()) > 1
        self.type_button.setVisible(bool(project.terms) or has_several_candidates)
        if self._is_focus_pending and project.terms:
            self.panel.focus_text()
        self._is_focus_pending = False
