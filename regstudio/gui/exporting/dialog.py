"""The dialog with the options and the preview of a figure or animation export."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtGui import QImage, QResizeEvent
from PySide6.QtWidgets import QDialog, QWidget

from regstudio.errors import InputError
from regstudio.export.animation import Timing, get_last_step
from regstudio.export.figure import FIGURE_SUFFIXES
from regstudio.export.page_layout import View
from regstudio.export.style import PRESETS, Style, apply_preset, convert_unit
from regstudio.figures.scene import Scene
from regstudio.gui.exporting.preview import ExportRequest, FigurePreview
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.gui.forms import FieldLabel, OptionsForm, create_form_layout
from regstudio.gui.jobs import LatestJobRunner
from regstudio.gui.overrides import qt_override
from regstudio.gui.session_state import SessionState
from regstudio.gui.widgets import (
    Card,
    ValueComboBox,
    create_button,
    create_hbox,
    create_label,
    create_scroll_area,
    create_vbox,
    set_style_role,
)
from regstudio.i18n import gettext

_IMAGE_FORMATS = {
    ".png": gettext("PNG picture"),
    ".svg": gettext("SVG drawing"),
    ".pdf": gettext("PDF drawing"),
}
_ANIMATION_FORMATS = {".gif": gettext("GIF film"), ".mp4": gettext("MP4 film")}
_PRESET_TITLES = {
    "usual": gettext("Usual"),
    **{name: title for name, (title, _) in PRESETS.items()},
}
_STYLE_SETTINGS_KEY = "export/style"


class FigureDialog(QDialog):
    copy_requested = Signal(object)
    save_requested = Signal(object, object)
    """Emitted with the `ExportRequest` and the output path."""
    title_changed = Signal(object)
    """Emitted with the new `Style.title`."""

    def __init__(
        self,
        parent: QWidget,
        session: SessionState,
        scene: Scene,
        views: Sequence[View],
        initial_index: int | None,
        title: str | None = None,
    ) -> None:
        """Preselect `views[initial_index]`, or a sheet of all views if `initial_index` is None."""
        super().__init__(parent)
        self.setWindowTitle(gettext("Export a figure or a film"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        assert session.project is not None
        self._project, self._views = session.project, tuple(views)
        style = Style.from_json(json.loads(str(QSettings().value(_STYLE_SETTINGS_KEY, "{}"))))
        style = style.with_values(
            title=title, show_equation=style.show_equation and scene.run is not None
        )
        self.request = ExportRequest(self._views, scene, style, Timing(), ".png")
        self._preview_job = LatestJobRunner(session.jobs, self)
        self._preview_job.succeeded.connect(self._show_preview)
        self._preview_job.rejected.connect(self._show_error)

        self.pane_picker = ValueComboBox(
            gettext("Panes"), gettext("One pane, or all that are on screen as a sheet.")
        )
        titles: dict[int | None, str] = {index: view.pane.title for index, view in enumerate(views)}
        titles |= {None: gettext("All panes, as a sheet")} if len(views) > 1 else {}
        self.pane_picker.set_items(titles, initial_index if initial_index in titles else 0)
        self.format_picker = ValueComboBox(
            gettext("Format"),
            gettext("SVG and PDF stay sharp at any size. A film replays the run."),
        )
        self.format_picker.set_items(
            _IMAGE_FORMATS | (_ANIMATION_FORMATS if scene.run and get_last_step(scene) else {}),
            ".png",
        )
        self.preset_picker = ValueComboBox(
            gettext("Preset"), gettext("A size, resolution and font size that go together.")
        )
        self.preset_picker.setPlaceholderText(gettext("Your own"))
        picker_form = create_form_layout()
        picker_form.addRow(FieldLabel(gettext("Panes")), self.pane_picker)
        picker_form.addRow(FieldLabel(gettext("Format")), self.format_picker)
        picker_form.addRow(FieldLabel(gettext("Preset")), self.preset_picker)
        self.pane_picker.activated.connect(self._update_view)
        self.format_picker.activated.connect(self._update_view)
        self.preset_picker.activated.connect(self._on_preset_selected)
        self.style_form, self.animation_form = OptionsForm(["more"]), OptionsForm(["more"])
        self.style_form.edited.connect(self._set_style)
        self.animation_form.edited.connect(self._set_timing)

        self.preview = FigurePreview()
        self.status_label = create_label(role="muted", word_wrap=True)
        self.copy_button = create_button(
            gettext("Copy"), gettext("Put the picture on the clipboard."), self._request_copy
        )
        self.save_button = create_button(
            gettext("Save…"),
            gettext("Choose a file, and write it."),
            self._prompt_for_path,
            "primary",
        )
        close_button = create_button(
            gettext("Close"), gettext("Close without exporting."), self.reject
        )
        for button in (self.copy_button, self.save_button, close_button):
            # Enter commits a field's text, and must not also activate a button.
            button.setAutoDefault(False)
        settings_card = Card()
        field_layout = create_vbox(
            picker_form, self.animation_form, self.style_form, None, spacing=5, margin=10
        )
        settings_card.setLayout(create_vbox(create_scroll_area(field_layout), margin=2))
        settings_card.setFixedWidth(24 * self.fontMetrics().height() * 4 // 5)
        button_row = create_hbox(
            (self.status_label, 1), close_button, self.copy_button, self.save_button
        )
        self.setLayout(
            create_vbox((create_hbox((self.preview, 1), settings_card), 1), button_row, margin=10)
        )
        self.resize(1040, 600)
        self._update_view()

    @qt_override
    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_view()

    @qt_override
    def done(self, result: int) -> None:
        self._preview_job.cancel_tasks()
        super().done(result)

    def _set_style(self, style: Style) -> None:
        previous_style = self.request.style
        converted_style = (
            style if style.unit == previous_style.unit else convert_unit(previous_style, style.unit)
        )
        self.request = replace(self.request, style=converted_style)
        if converted_style.title != previous_style.title:
            self.title_changed.emit(converted_style.title)
        self._update_view()

    def _set_timing(self, timing: Timing) -> None:
        self.request = replace(self.request, timing=timing)
        self._update_view()

    def _on_preset_selected(self) -> None:
        self._set_style(_apply_size_preset(self.preset_picker.value, self.request.style))

    def _update_view(self) -> None:
        view_index = self.pane_picker.value
        views = self._views if view_index is None else (self._views[view_index],)
        request = self.request = replace(self.request, views=views, suffix=self.format_picker.value)
        matching_presets = (
            name
            for name in _PRESET_TITLES
            if _apply_size_preset(name, request.style) == request.style
        )
        self.preset_picker.set_items(_PRESET_TITLES, next(matching_presets, None))
        self.style_form.show_options(request.style)
        self.animation_form.show_options(request.timing)
        self.animation_form.setVisible(request.is_animation)
        self.copy_button.setVisible(not request.is_animation)
        for name in ("x_label", "y_label"):
            self.style_form.editors[name].setEnabled(view_index is not None)
        # An animation with headings has the equation anyway, unless a sheet's title replaces it.
        has_sheet_title = view_index is None and bool(request.style.title)
        is_implied = request.is_animation and request.style.headings and not has_sheet_title
        self.style_form.editors["show_equation"].setEnabled(
            request.scene.run is not None and not is_implied
        )
        # Render at twice the widget's resolution, so that small text stays legible.
        preview_size = self.preview.size() * 2
        self._preview_job.submit_task(
            lambda _: request.render_preview(preview_size.width(), preview_size.height()), True
        )

    def _show_preview(self, result: tuple[QImage, str]) -> None:
        self.preview.show_image(result[0])
        self._set_status(result[1], "muted")

    def _show_error(self, error: InputError) -> None:
        self._set_status(str(error), "error")

    def _set_status(self, text: str, role: str) -> None:
        set_style_role(self.status_label, role).setText(text)
        for control in (self.preview, self.copy_button, self.save_button):
            control.setEnabled(role != "error")

    def _commit_settings(self) -> bool:
        """Commit pending input and return whether it is valid. If so, persist the style."""
        if not (
            self.style_form.commit_input()
            and (not self.request.is_animation or self.animation_form.commit_input())
        ):
            return False
        persistent_style = self.request.style.with_values(title=None, x_label=None, y_label=None)
        QSettings().setValue(_STYLE_SETTINGS_KEY, json.dumps(persistent_style.to_json()))
        return True

    def _request_copy(self) -> None:
        if self._commit_settings():
            self.copy_requested.emit(self.request)
            self.accept()

    def _prompt_for_path(self) -> None:
        if self._commit_settings():
            request = self.request
            export_name = request.views[0].pane.name if len(request.views) == 1 else "sheet"
            suffixes = dict.fromkeys(
                [request.suffix, *(_ANIMATION_FORMATS if request.is_animation else FIGURE_SUFFIXES)]
            )
            SaveDialog(self, self._project, export_name, list(suffixes), self._request_save).open()

    def _request_save(self, path: Path) -> None:
        self.save_requested.emit(self.request, path)
        self.accept()


def _apply_size_preset(preset_name: str, style: Style) -> Style:
    if preset_name in PRESETS:
        return apply_preset(preset_name, style)
    return style.with_values(width=None, height=None, dpi=None, font_size=Style().font_size)
