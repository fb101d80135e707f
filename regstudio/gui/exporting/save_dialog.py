"""The file dialog that selects an export's output path."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from regstudio.gui.opening.recent_files import get_recent_directory
from regstudio.i18n import gettext
from regstudio.project.project import Project

_DIRECTORY_SETTINGS_KEY = "export/folder"


class SaveDialog(QFileDialog):
    """Appends the selected filter's suffix to a bare name before the overwrite check."""

    def __init__(
        self,
        parent: QWidget,
        project: Project,
        export_name: str,
        suffixes: Sequence[str],
        on_selected: Callable[[Path], None],
    ) -> None:
        super().__init__(parent, gettext("Export"))
        self._on_selected = on_selected
        self._suffixes_by_filter = {
            f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in suffixes
        }
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        self.setNameFilters(list(self._suffixes_by_filter))
        self.setDefaultSuffix(suffixes[0])
        source = project.source
        source_directory = source.path.parent if source and not project.description else None
        default_directory = source_directory or get_recent_directory() or Path.home()
        self.setDirectory(str(QSettings().value(_DIRECTORY_SETTINGS_KEY, str(default_directory))))
        self.selectFile(f"{Path(project.table.name).stem}-{export_name}{suffixes[0]}")
        self.filterSelected.connect(self._on_filter_selected)
        self.fileSelected.connect(self._on_file_selected)

    def _on_filter_selected(self, name_filter: str) -> None:
        self.setDefaultSuffix(self._suffixes_by_filter[name_filter])

    def _on_file_selected(self, file_name: str) -> None:
        QSettings().setValue(_DIRECTORY_SETTINGS_KEY, str(Path(file_name).parent))
        self._on_selected(Path(file_name))
