"""The menu of a pane: its options, its layers, and the names of its legend entries and axes."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from regstudio.figures.layer_titles import get_layer_title
from regstudio.figures.log import find_log_table
from regstudio.figures.overrides import (
    get_axis_key,
    get_layer_key,
    get_legend_key,
    is_override,
    list_layers,
)
from regstudio.figures.row_points import truncate_label
from regstudio.figures.spec import Axis, Choice, Figure, Layer
from regstudio.gui.widgets import escape_mnemonics
from regstudio.i18n import gettext
from regstudio.project.pane_values import HIDE_PREFIX, LABEL_PREFIX, TITLE_PREFIX

_MAX_NAME_LENGTH = 40


@dataclass(frozen=True)
class _Edit:
    description: str
    changes: Mapping[str, str | None]


@dataclass(frozen=True)
class _Rename:
    setting_key: str
    text: str


def has_menu_edits(figure: Figure, saved_values: Mapping[str, str]) -> bool:
    """Return whether `saved_values` has a setting that only the menu can revert."""
    menu_keys = {choice.key for choice in figure.choices if choice.is_menu_only}
    return any(key in menu_keys or is_override(key) for key in saved_values)


class PaneMenu(QMenu):
    values_edited = Signal(str, object)
    """Carries a description, and the new value of each setting, or None for its default."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._commands: dict[QAction, _Edit | _Rename] = {}
        self._submenus: list[QMenu] = []
        self._renamed_key = ""

    def populate_actions(
        self, figure: Figure, saved_values: Mapping[str, str], target: Layer | Axis | None
    ) -> None:
        """Rebuild the menu for `figure`, starting with the actions for the clicked `target`."""
        self.clear()
        for submenu in self._submenus:
            submenu.deleteLater()
        self._commands, self._submenus = {}, []
        self._add_target_actions(target)
        self.addSeparator()
        for choice in figure.choices:
            if choice.has_control and (choice.values is None or choice.is_menu_only):
                self._add_choice(choice, saved_values)
        self.addSeparator()
        if figure.plots and find_log_table(figure) is None:
            self._add_layer_menu(figure, saved_values)
            self._add_rename_menu(figure, saved_values)
        if saved_values:
            edit = _Edit(gettext("Reset a figure"), dict.fromkeys(saved_values))
            self._add_command(self, gettext("Reset this figure"), "reset", edit)

    def _add_target_actions(self, target: Layer | Axis | None) -> None:
        if isinstance(target, Axis) and target.is_visible and target.label:
            rename = _Rename(TITLE_PREFIX + get_axis_key(target), target.label)
            self._add_command(self, gettext("Rename the axis…"), "rename", rename)
        elif isinstance(target, Layer):
            key = get_legend_key(target)
            name = target.label or (target.level_key and target.name) or get_layer_title(target)
            text = gettext("Hide “{name}”", name=truncate_label(name, _MAX_NAME_LENGTH))
            edit = _Edit(gettext("Hide a layer"), {HIDE_PREFIX + key: "on"})
            self._add_command(self, text, "hide", edit)
            if target.label:
                rename = _Rename(LABEL_PREFIX + key, target.label)
                self._add_command(self, gettext("Rename…"), "rename", rename)
                edit = _Edit(gettext("Remove a legend entry"), {LABEL_PREFIX + key: ""})
                self._add_command(self, gettext("Remove from the legend"), "unlabel", edit)

    def _add_choice(self, choice: Choice, values: Mapping[str, str]) -> None:
        description = gettext("Change a figure")
        if choice.values is None:
            # A toggle that adds a layer has that layer's key, and also shows it if it is hidden.
            hide_key = HIDE_PREFIX + choice.key
            is_checked = bool(choice.value) and not values.get(hide_key)
            edit = _Edit(description, {choice.key: "" if is_checked else "on", hide_key: None})
            self._add_command(self, choice.label, choice.key, edit, is_checked)
            return
        submenu = self._add_submenu(choice.label, choice.key)
        group = QActionGroup(submenu)
        for value, label in choice.values.items():
            edit = _Edit(description, {choice.key: value})
            group.addAction(self._add_command(submenu, label, value, edit, value == choice.value))

    def _add_layer_menu(self, figure: Figure, values: Mapping[str, str]) -> None:
        submenu = self._add_submenu(gettext("Layers"), "layers")
        titles: dict[str, str] = {}
        level_names: dict[str, str] = {}
        layers = list_layers(figure)
        for layer in layers:
            titles[get_layer_key(layer)] = get_layer_title(layer)
            if layer.level_key and layer.name:
                level_names[layer.level_key] = (
                    values.get(LABEL_PREFIX + layer.level_key) or layer.name
                )
        for layer in layers:
            if layer.label and not layer.level_key:
                titles[get_layer_key(layer)] = layer.label
        for names in (titles, level_names):
            for key, name in names.items():
                is_visible = not values.get(HIDE_PREFIX + key)
                description = gettext("Hide a layer") if is_visible else gettext("Show a layer")
                edit = _Edit(description, {HIDE_PREFIX + key: "on" if is_visible else None})
                self._add_command(submenu, name, key, edit, is_visible)
            submenu.addSeparator()
        if hidden_keys := [key for key in values if key.startswith(HIDE_PREFIX)]:
            edit = _Edit(gettext("Show all layers"), dict.fromkeys(hidden_keys))
            self._add_command(self, edit.description, "show_all", edit)

    def _add_rename_menu(self, figure: Figure, values: Mapping[str, str]) -> None:
        texts: dict[str, str] = {}
        for plot in figure.plots:
            axes = (axis for axis in (plot.x, plot.y) if axis.is_visible and axis.label)
            texts |= {TITLE_PREFIX + get_axis_key(axis): axis.label for axis in axes}
            layers = (layer for layer in plot.layers if layer.label)
            texts |= {LABEL_PREFIX + get_legend_key(layer): layer.label for layer in layers}
        renamed_keys = [key for key in values if key.startswith((LABEL_PREFIX, TITLE_PREFIX))]
        if not (texts or renamed_keys):
            return
        submenu = self._add_submenu(gettext("Rename"), "names")
        for key, text in texts.items():
            text_label = truncate_label(text, _MAX_NAME_LENGTH - 1) + "…"
            self._add_command(submenu, text_label, key, _Rename(key, text))
        if renamed_keys:
            submenu.addSeparator()
            edit = _Edit(gettext("Restore all names"), dict.fromkeys(renamed_keys))
            self._add_command(submenu, edit.description, "restore_names", edit)

    def _add_submenu(self, title: str, key: str) -> QMenu:
        submenu = QMenu(escape_mnemonics(title), self)
        submenu.setObjectName(key)
        self.addMenu(submenu).setData(key)
        self._submenus.append(submenu)
        return submenu

    def _add_command(
        self,
        menu: QMenu,
        text: str,
        key: str,
        command: _Edit | _Rename,
        is_checked: bool | None = None,
    ) -> QAction:
        action = menu.addAction(escape_mnemonics(truncate_label(text, 2 * _MAX_NAME_LENGTH)))
        action.setData(key)
        action.setCheckable(is_checked is not None)
        action.setChecked(bool(is_checked))
        action.triggered.connect(self._run_command)
        self._commands[action] = command
        return action

    def _run_command(self) -> None:
        action = self.sender()
        assert isinstance(action, QAction)
        match self._commands[action]:
            case _Edit(description, changes):
                self.values_edited.emit(description, changes)
            case _Rename() as rename:
                self._open_rename_dialog(rename)

    def _open_rename_dialog(self, rename: _Rename) -> None:
        self._renamed_key = rename.setting_key
        dialog = QInputDialog(self.parentWidget())
        dialog.setObjectName("rename_dialog")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle(gettext("Rename"))
        dialog.setLabelText(gettext("New name, or nothing to restore the default:"))
        dialog.setTextValue(rename.text)
        dialog.textValueSelected.connect(self._apply_name)
        dialog.open()

    def _apply_name(self, text: str) -> None:
        changes = {self._renamed_key: " ".join(text.split()) or None}
        self.values_edited.emit(gettext("Rename in a figure"), changes)
