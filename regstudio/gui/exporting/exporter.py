"""The Export menu, the Copy entries, and each pane's export button."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPoint
from PySide6.QtGui import QGuiApplication, QImage

from regstudio.export.catalog import DOCUMENTS, SWEEP_TABLE, Document, format_scene_equation
from regstudio.export.destination import Destination
from regstudio.export.equation import NOTATIONS
from regstudio.export.page_layout import View
from regstudio.export.spreadsheet import TABLE_SUFFIXES, write_table
from regstudio.expression.operation import Notation
from regstudio.figures.scene import Scene
from regstudio.formatting import format_number, join_items
from regstudio.gui.exporting.dialog import FigureDialog
from regstudio.gui.exporting.job_manager import ExportJobManager
from regstudio.gui.exporting.preview import ExportRequest
from regstudio.gui.exporting.save_dialog import SaveDialog
from regstudio.gui.plots.card import PaneCard
from regstudio.gui.results.paper_dialog import has_paper_runs, open_paper_dialog
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.training.path_run import PathRun


class Exporter(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._session = window.session
        self.job_manager = ExportJobManager(window)
        self._title: str | None = None
        """The title last entered in the figure dialog. It describes the open project only."""
        window.session.project_opened.connect(self._clear_title)
        add_action = window.menus.add_action
        menu = window.menus.add_submenu("export", "export", gettext("E&xport"))
        menu.setToolTipsVisible(True)
        tooltip = gettext("The panes on screen as a picture, a drawing or a film.")
        add_action(
            menu,
            "export_figure",
            gettext("Figure or film…"),
            self.export_figure,
            "Ctrl+E",
            window.has_project,
            tooltip,
        )
        menu.addSeparator()
        for document in (*DOCUMENTS.values(), SWEEP_TABLE):
            on_triggered = partial(self.export_document, document)
            is_enabled = partial(self._can_export, document)
            add_action(
                menu,
                f"export_{document.name}",
                gettext("{title}…", title=document.title),
                on_triggered,
                is_enabled=is_enabled,
                tooltip=document.help,
            )
        add_action(
            menu,
            "export_paper_table",
            gettext("Paper table…"),
            partial(open_paper_dialog, self._session, window, ()),
            is_enabled=partial(has_paper_runs, self._session),
            tooltip=gettext("Several runs side by side, for a word processor or LaTeX."),
        )
        tooltip = gettext("The table as it now stands, with your edits.")
        add_action(
            menu,
            "export_table",
            gettext("Data table…"),
            self.export_table,
            is_enabled=window.has_project,
            tooltip=tooltip,
        )
        menu = window.menus.add_submenu(
            "clipboard", "copy_equation", gettext("Copy the e&quation as")
        )
        for notation, (title, _) in NOTATIONS.items():
            is_enabled = partial(self._can_export, DOCUMENTS["equation"])
            add_action(
                menu,
                f"copy_equation_{notation}",
                title,
                partial(self.copy_equation, notation),
                is_enabled=is_enabled,
            )
        window.export_requested.connect(self.export_figure)

    def export_figure(self, card: PaneCard | None = None) -> None:
        """Open the figure dialog for `card`, or for all visible panes if `card` is None."""
        window = self._window
        cards = [card for card in window.list_visible_cards() if card.figure.plots]
        cards.sort(key=lambda card: ((origin := card.mapTo(window, QPoint())).y(), origin.x()))
        scene = self._session.build_scene()
        if scene is None or not cards:
            self._session.messages.show_message(gettext("There is no plot on screen to export."))
            return
        views = [View(card.pane, card.pane_state) for card in cards]
        initial_index = cards.index(card) if card in cards else None
        dialog = FigureDialog(self._window, self._session, scene, views, initial_index, self._title)
        dialog.title_changed.connect(self._set_title)
        dialog.save_requested.connect(self._save_figure)
        dialog.copy_requested.connect(self._copy_figure)
        dialog.open()

    def export_document(self, document: Document) -> None:
        session, project = self._session, self._session.project
        scene = session.build_scene() if document.uses_cursor_step else session.build_stored_scene()
        assert scene is not None and project is not None
        on_selected = partial(self._save_document, document, scene)
        SaveDialog(self._window, project, document.name, document.suffixes, on_selected).open()

    def export_table(self) -> None:
        project = self._session.project
        assert project is not None
        on_selected = partial(self._save_file, write=partial(write_table, project.table.columns))
        SaveDialog(self._window, project, "table", TABLE_SUFFIXES, on_selected).open()

    def copy_equation(self, notation: Notation) -> None:
        scene = self._session.build_scene()
        assert scene is not None
        if (step := _get_intermediate_step(scene)) is None:
            message = gettext("Copied the equation.")
        elif penalty := _format_path_penalty(scene):
            message = gettext("Copied the equation as at penalty {penalty}.", penalty=penalty)
        else:
            message = gettext("Copied the equation as at step {step:,}.", step=step)
        if notation == "spreadsheet":
            message += " " + gettext("Paste it into row 2, beside the table's columns.")
        on_success = partial(self._set_clipboard_text, message)
        self.job_manager.start_export(
            gettext("Copying the equation…"),
            lambda _: format_scene_equation(scene, notation),
            on_success,
        )

    def _set_title(self, title: str | None) -> None:
        self._title = title

    def _clear_title(self) -> None:
        self._title = None

    def _set_clipboard_text(self, message: str, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self._session.messages.show_message(message)

    def _can_export(self, document: Document) -> bool:
        if document.comparison_key:
            return (
                document.comparison_key in self._session.comparisons
                and self._session.build_scene() is not None
            )
        run = self._session.run
        return bool(
            run
            and document.is_applicable(run.estimator.name)
            and document.has_content(run)
            and (run.has_ended or document.uses_cursor_step)
        )

    def _save_figure(self, request: ExportRequest, path: Path) -> None:
        self._save_file(path, request.write_file)

    def _save_document(self, document: Document, scene: Scene, path: Path) -> None:
        sidecar_names = [sidecar.name for sidecar in document.get_sidecar_paths(path)]
        step = _get_intermediate_step(scene) if document.uses_cursor_step else None
        if step is not None and (penalty := _format_path_penalty(scene)):
            message = gettext("Saved {path} as at penalty {penalty}.", path=path, penalty=penalty)
        else:
            message = _format_saved_message(path, step, join_items(sidecar_names))
        self._save_file(path, partial(document.write, scene), message)

    def _save_file(
        self, path: Path, write: Callable[[Destination], str | None], message: str = ""
    ) -> None:
        assert self._session.project is not None
        protected_paths = self._session.project.protected_paths

        def run_export(on_progress: Callable[[float], None]) -> str:
            note = write(Destination(path, protected_paths, on_progress))
            return f"{message or _format_saved_message(path)} {note or ''}".strip()

        self.job_manager.write_file(path, run_export)

    def _copy_figure(self, request: ExportRequest) -> None:
        self.job_manager.start_export(
            gettext("Copying the picture…"),
            request.render_image,
            self._set_clipboard_image,
        )

    def _set_clipboard_image(self, image: QImage) -> None:
        QGuiApplication.clipboard().setImage(image)
        self._session.messages.show_message(gettext("Copied the picture."))


def _get_intermediate_step(scene: Scene) -> int | None:
    """Return the snapshot step at the cursor, or None without a run or at its final step."""
    if scene.run is None or scene.is_at_final_step:
        return None
    return scene.run.find_snapshot_step(scene.step)


def _format_path_penalty(scene: Scene) -> str:
    """Return the penalty at the cursor; empty unless the cursor is on a regularization path."""
    run = scene.run
    return format_number(run.penalties[scene.step]) if isinstance(run, PathRun) else ""


def _format_saved_message(path: Path, step: int | None = None, sidecars: str = "") -> str:
    if step is not None and sidecars:
        return gettext(
            "Saved {path} as at step {step:,}, and {sidecars} beside it.",
            path=path,
            step=step,
            sidecars=sidecars,
        )
    if step is not None:
        return gettext("Saved {path} as at step {step:,}.", path=path, step=step)
    if sidecars:
        return gettext("Saved {path}, and {sidecars} beside it.", path=path, sidecars=sidecars)
    return gettext("Saved {path}.", path=path)
