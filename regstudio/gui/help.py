"""The Help menu: the manual dialog and the version message."""

from PySide6.QtCore import QObject, QSize, Qt, QUrl
from PySide6.QtGui import QKeySequence, QTextCursor, QTextFormat, QTextTable, QTextTableFormat
from PySide6.QtWidgets import QDialog, QLineEdit, QListWidget, QTextBrowser, QWidget

from regstudio import __version__
from regstudio.gui.shortcuts import localize_key_names
from regstudio.gui.theme import get_theme
from regstudio.gui.widgets import Card, create_hbox, create_vbox, describe_widget
from regstudio.gui.window import MainWindow
from regstudio.i18n import gettext
from regstudio.resources import get_resource_path

CONTENTS_FILE_NAME = "README.md"
_PARAGRAPH_SPACING = 10


def _load_pages() -> dict[str, str]:
    """Return the text of each page by file name, ordered as on the contents page."""
    paths = get_resource_path("manual").glob("*.md")
    texts = {path.name: localize_key_names(path.read_text("utf-8")) for path in paths}
    return dict(
        sorted(texts.items(), key=lambda page: texts[CONTENTS_FILE_NAME].find(f"({page[0]})"))
    )


def _format_paragraph(cursor: QTextCursor) -> None:
    """Add paragraph margins and wrap code blocks, which Qt's Markdown import does not do."""
    block_format = cursor.blockFormat()
    if block_format.hasProperty(QTextFormat.Property.BlockCodeLanguage):
        block_format.setBackground(get_theme().get_color("window"))
        block_format.setNonBreakableLines(False)
    elif cursor.currentTable() is None:
        block_format.setTopMargin(
            _PARAGRAPH_SPACING * (2 if block_format.headingLevel() > 1 else 0)
        )
        block_format.setBottomMargin(_PARAGRAPH_SPACING // (2 if cursor.currentList() else 1))
    cursor.setBlockFormat(block_format)


class ManualDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle(gettext("regstudio manual"))
        self._pages = _load_pages()
        self.search_field = describe_widget(
            QLineEdit(placeholderText=gettext("Search")), gettext("Search the manual")
        )
        self.title_list = describe_widget(
            QListWidget(), gettext("Pages"), gettext("Choose a page of the manual.")
        )
        self.title_list.addItems(
            [text.split("\n")[0].lstrip("# ") for text in self._pages.values()]
        )
        self.title_list.setSpacing(2)
        self.title_list.setWordWrap(True)
        self.page_browser = QTextBrowser(openLinks=False)
        self.page_browser.setAccessibleName(gettext("Page"))
        self.page_browser.document().setDocumentMargin(12)
        contents_card, page_card = Card(), Card()
        contents_card.setLayout(create_vbox(self.search_field, self.title_list, margin=8))
        page_card.setLayout(create_vbox(self.page_browser, margin=4))
        self.setLayout(create_hbox((contents_card, 1), (page_card, 3), margin=8))
        self.resize(QSize(1000, 680).boundedTo(parent.size() * 0.85))
        self.title_list.currentRowChanged.connect(self._show_page)
        self.page_browser.anchorClicked.connect(self._follow_link)
        self.search_field.textChanged.connect(self._filter_pages)
        self.search_field.returnPressed.connect(self._find_next_match)
        self.title_list.setCurrentRow(0)

    def _show_page(self, index: int) -> None:
        self.page_browser.setMarkdown(list(self._pages.values())[index])
        for frame in self.page_browser.document().rootFrame().childFrames():
            if isinstance(frame, QTextTable):
                table_format = frame.format()
                table_format.setCellPadding(4)
                table_format.setBorderBrush(get_theme().get_color("border"))
                table_format.setBorderStyle(QTextTableFormat.BorderStyle.BorderStyle_Solid)
                table_format.setTopMargin(_PARAGRAPH_SPACING)
                table_format.setBottomMargin(_PARAGRAPH_SPACING)
                frame.setFormat(table_format)
        block = self.page_browser.document().begin()
        while block.isValid():
            _format_paragraph(QTextCursor(block))
            block = block.next()
        self._find_next_match()

    def _follow_link(self, link: QUrl) -> None:
        if link.path() in self._pages:
            self.search_field.clear()
            self.title_list.setCurrentRow(list(self._pages).index(link.path()))

    def _filter_pages(self, query: str) -> None:
        matches = [query.casefold() in text.casefold() for text in self._pages.values()]
        for index, is_match in enumerate(matches):
            self.title_list.setRowHidden(index, not is_match)
        if any(matches) and not matches[self.title_list.currentRow()]:
            self.title_list.setCurrentRow(matches.index(True))
        self.page_browser.moveCursor(QTextCursor.MoveOperation.Start)
        self._find_next_match()

    def _find_next_match(self) -> None:
        if not self.page_browser.find(self.search_field.text()):
            self.page_browser.moveCursor(QTextCursor.MoveOperation.Start)
            self.page_browser.find(self.search_field.text())


class HelpFeature(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self._window = window
        self._manual: ManualDialog | None = None
        shortcut = ("F1", QKeySequence.StandardKey.HelpContents)
        window.menus.add_action("learn", "manual", gettext("&Manual"), self._show_manual, shortcut)
        window.menus.add_action("about", "about", gettext("&About regstudio"), self._show_version)

    def _show_manual(self) -> None:
        self._manual = self._manual or ManualDialog(self._window)
        self._manual.show()
        self._manual.activateWindow()

    def _show_version(self) -> None:
        self._window.session.messages.show_message(
            gettext("regstudio {version}, a desktop studio for regression.", version=__version__)
        )
