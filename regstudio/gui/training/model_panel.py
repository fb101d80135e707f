"""The panel with the model selector, the option forms, the Train button and its status."""

from collections.abc import Callable

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractItemView, QProgressBar, QWidget

from regstudio.data.roles import get_current_roles
from regstudio.expression.tokens import ExpressionError
from regstudio.families.gaussian import GaussianFamily
from regstudio.gui.forms import FieldLabel, OptionEditor, OptionsForm, create_default_editor
from regstudio.gui.option_slider import OptionSlider
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.theme import get_icon
from regstudio.gui.training.trainer import Trainer
from regstudio.gui.widgets import (
    Card,
    CollapsibleSection,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    describe_widget,
    set_label_text,
    set_object_names,
    set_style_role,
)
from regstudio.i18n import gettext
from regstudio.models.catalog import MODELS, find_estimator_type
from regstudio.models.family_options import get_inapplicable_defaults
from regstudio.models.polynomial import TermOptions
from regstudio.models.unpenalized import LinearOptions
from regstudio.options import Option
from regstudio.project.project import Project
from regstudio.project.response_edits import find_next_family
from regstudio.training.settings import ModelOptions

_NEWTON_LABEL = gettext("Newton's method")


class ModelPanel(Card):
    slider_created = Signal(object)

    def __init__(self, session: SessionState, trainer: Trainer) -> None:
        super().__init__()
        self._session, self._trainer = session, trainer
        self._drag_status = "", False
        self.editor_factories: dict[str, Callable[[Option], OptionEditor]] = {}
        """Custom editor factories by option name."""
        self.model_selector = ValueComboBox(gettext("Model"), gettext("The kind of model to fit."))
        self._model_labels = {
            name: gettext("{model} (unavailable)", model=model.label)
            if model.get_unavailable_reason()
            else model.label
            for name, model in MODELS.items()
        }
        self.forms = [
            OptionsForm(groups, self._create_editor)
            for groups in (["model", "firth"], ["training"], ["more"])
        ]
        self.summary_label = create_label(role="muted", word_wrap=True)
        self._training_heading = create_label(gettext("Training"), "heading")
        self.advanced_section = CollapsibleSection(gettext("More settings"), self.forms[2])
        self.train_button = create_button(
            gettext("Train"),
            gettext("Start a run, or stop it (F5)."),
            self.toggle_training,
            "primary",
        )
        self.progress_bar = describe_widget(
            QProgressBar(textVisible=False), gettext("Progress of the run")
        )
        set_object_names(model_selector=self.model_selector, train_button=self.train_button)
        self.status_label = create_label(role="notice", word_wrap=True)
        self.button_layout = create_hbox((self.train_button, 1), spacing=4)
        """The row of the Train button. Features add their buttons to it."""

        selector_row = create_hbox(FieldLabel(gettext("Kind")), (self.model_selector, 1), spacing=6)
        self.heading_layout = create_hbox(create_label(gettext("Model"), "heading"), None)
        self.terms_layout = create_vbox()
        self.input_committers: list[Callable[[], bool]] = []
        """Functions like `commit_input`, for the fields that features add."""
        options_layout = create_vbox(
            self.heading_layout,
            selector_row,
            self.terms_layout,
            self.forms[0],
            self.summary_label,
            self._training_heading,
            self.forms[1],
            self.advanced_section,
            None,
            spacing=6,
        )
        options_layout.setContentsMargins(10, 8, 10, 0)
        # Only the options scroll, so that the Train button stays fixed and visible.
        footer_layout = create_vbox(
            self.status_label, self.progress_bar, self.button_layout, spacing=4
        )
        footer_layout.setContentsMargins(10, 2, 10, 8)
        self._options_area = create_scroll_area(options_layout)
        self.setLayout(create_vbox((self._options_area, 1), footer_layout, spacing=0, margin=1))

        self.model_selector.activated.connect(self._on_model_selected)
        for form in self.forms:
            form.edited.connect(self._set_options)
        session.project_changed.connect(self._show_project)
        session.next_estimator_changed.connect(self._show_state)
        session.runs_changed.connect(self._show_state)
        trainer.state_changed.connect(self._show_state)
        session.frame_scheduler.frame_started.connect(self._show_progress)

    def build_default_forms(self) -> None:
        """Build the editors ahead of the first project, whose opening would otherwise stall."""
        if self._session.project is None:
            for form in self.forms:
                form.show_options(MODELS[Project.model].options_type())

    def get_editor(self, name: str) -> OptionEditor:
        return next(form.editors[name] for form in self.forms if name in form.editors)

    def list_sliders(self) -> list[OptionSlider]:
        editors = (editor for form in self.forms for editor in form.editors.values())
        return [editor.slider for editor in editors if editor.slider is not None]

    def show_drag_status(self, text: str, is_warning: bool = False) -> None:
        """Show `text` in place of the training status, until it is set to the empty string."""
        self._drag_status = text, is_warning
        self._show_progress()

    def scroll_to_widget(self, widget: QWidget) -> None:
        self._options_area.ensureWidgetVisible(widget, 0, 4)

    def compute_required_height(self) -> int:
        """Return the height at which the learning rate, if shown, is visible without scrolling."""
        editor = self.forms[1].editors.get("learning_rate")
        last_widget = editor if editor and editor.isVisibleTo(self) else self.model_selector
        area, content = self._options_area, self._options_area.widget()
        assert content is not None
        bottom = last_widget.mapTo(content, last_widget.rect().bottomLeft()).y()
        return bottom + 4 + self.minimumSizeHint().height() - area.minimumSizeHint().height()

    def commit_input(self) -> bool:
        """Commit the pending input of every form, and return whether all of it is valid."""
        are_valid = [form.commit_input() for form in self.forms]
        if not are_valid[2]:
            self.advanced_section.toggle_button.setChecked(True)
        are_valid += [commit_input() for commit_input in self.input_committers]
        return all(are_valid)

    def toggle_training(self) -> None:
        if self._trainer.is_busy:
            self._trainer.stop_training()
        else:
            self.start_run()

    def start_run(self) -> None:
        if self._session.project is not None and self.commit_input():
            self._trainer.start_run()
            self._focus_train_button()

    @qt_override
    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._trainer.is_busy and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._focus_train_button()
        super().keyPressEvent(event)

    def _focus_train_button(self) -> None:
        """Move the focus out of text fields, which consume the timeline's shortcut keys."""
        if not isinstance(self.window().focusWidget(), QAbstractItemView):
            self.train_button.setFocus()

    def _create_editor(self, option: Option) -> OptionEditor:
        editor = self.editor_factories.get(option.name, create_default_editor)(option)
        if option.slider is not None:
            self.slider_created.emit(editor.add_slider())
        return editor

    def _on_model_selected(self) -> None:
        project = self._session.project
        if project is not None and self.model_selector.value != project.model:
            self._session.apply_edit(
                gettext("Change the model"), project.with_model(self.model_selector.value)
            )

    def _set_options(self, options: ModelOptions, option_label: str) -> None:
        if (project := self._session.project) is not None:
            description = gettext("Change “{option}”", option=option_label)
            self._session.apply_edit(
                description, project.with_model(project.model, options), merge=True
            )

    def _show_project(self) -> None:
        project = self._session.project
        assert project is not None
        family, options = find_next_family(project) or GaussianFamily.from_link(), project.options
        labels = {
            name: label
            if find_estimator_type(name, family)
            else gettext("{model} (not for this family)", model=MODELS[name].label)
            for name, label in self._model_labels.items()
        }
        self.model_selector.set_items(labels, project.model)
        # An inapplicable option stays visible while it is set, so that it can be corrected.
        hidden_names = [
            name
            for name, default in get_inapplicable_defaults(options, family).items()
            if getattr(options, name) == default
        ]
        if (
            isinstance(options, TermOptions)
            and options.is_applicable("interactions")
            and not options.interactions
            and len(get_current_roles(project.table, project.data.setup)[1]) < 2
        ):
            hidden_names.append("interactions")
        if not MODELS[project.model].get_unavailable_reason():
            MODELS[project.model].preload_backend()
        for form in self.forms:
            form.show_options(options, hidden_names)
            if form is not self.advanced_section.content:
                form.setVisible(not form.is_empty)
        if isinstance(options, LinearOptions):
            solver_labels = {} if family.allows_target_scaling else {"exact": _NEWTON_LABEL}
            self.get_editor("solver").relabel_choices(solver_labels)
        self._training_heading.setVisible(not self.forms[1].is_empty)
        self.advanced_section.setVisible(not self.forms[2].is_empty)

    def _show_state(self) -> None:
        session, is_busy = self._session, self._trainer.is_busy
        set_label_text(
            self.summary_label, session.next_estimator.summary if session.next_estimator else ""
        )
        self.train_button.setText(gettext("Stop") if is_busy else gettext("Train   F5"))
        self.train_button.setIcon(get_icon("stop" if is_busy else "play", "on_accent"))
        self.progress_bar.setVisible(is_busy)
        self._show_progress()

    def _show_progress(self) -> None:
        text, is_warning = self._get_status()
        set_label_text(self.status_label, text)
        set_style_role(self.status_label, "warning" if is_warning else "notice")
        fractions = (
            run.last_step / max(run.estimator.expected_step_count, 1)
            for run in self._session.live_runs
        )
        percent = round(100 * min(max(min(fractions, default=0), 0), 0.99))
        if percent != self.progress_bar.value():
            # `setValue` repaints synchronously unless updates are disabled.
            self.progress_bar.setUpdatesEnabled(False)
            self.progress_bar.setValue(percent)
            self.progress_bar.setUpdatesEnabled(True)

    def _get_status(self) -> tuple[str, bool]:
        """Return the text of `status_label`, and whether it is a warning."""
        session = self._session
        if self._drag_status[0]:
            return self._drag_status
        if self._trainer.is_busy:
            return next((run.message for run in session.live_runs if run.message), ""), False
        unavailable_reason = (
            MODELS[session.project.model].get_unavailable_reason() if session.project else ""
        )
        error = unavailable_reason or session.preparation_error or self._trainer.input_error
        if (
            isinstance(error, ExpressionError)
            and error is session.preparation_error
            and error.option_name == "terms"
        ):
            return gettext("Correct the underlined term."), True
        return str(error or ""), True
