"""Run regstudio with every message altered, to expose untranslated text and logic that reads text.

python -m tests.pseudo_locale fit --example line    # any command line
python -m tests.pseudo_locale tour                  # print the window's untranslated text
"""

import math
import re
import sys
import time
from gettext import NullTranslations

from regstudio.i18n import install_translations

_PRESERVED_PATTERN = re.compile(r"(\{[^{}]*\}|--[a-z-]+|\*\.\w+)")


class PseudoTranslations(NullTranslations):
    """Swaps the case of all but fields, flags and file patterns, and adds brackets."""

    def gettext(self, message):
        pieces = _PRESERVED_PATTERN.split(message)
        pieces[::2] = map(str.swapcase, pieces[::2])
        return f"⟦{''.join(pieces)}⟧"

    def ngettext(self, singular, plural, count):
        return self.gettext(singular if count == 1 else plural)


def tour_window():
    """Train each model but the network, visit each view, and print the texts without brackets."""
    from PySide6.QtGui import QAction
    from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QWidget

    from regstudio.gui.features import build_window
    from regstudio.gui.opening.opener import FileOpener
    from regstudio.models.catalog import MODELS
    from regstudio.training.playback_speed import PlaybackSpeed

    application, texts = QApplication(["regstudio-tests"]), set()
    window = build_window()
    window.close_guards.clear()
    window.show()

    def wait_until_idle():
        deadline = time.monotonic() + 60
        while window.trainer.is_busy or not window.session.is_idle:
            assert time.monotonic() < deadline
            application.processEvents()
            time.sleep(0.002)

    window.findChild(FileOpener).open_example("line")
    wait_until_idle()
    window.player.set_pace(PlaybackSpeed(math.inf))
    for model in sorted(MODELS.keys() - {"network"}):
        window.session.apply_edit(model, window.session.project.with_model(model))
        wait_until_idle()
        window.trainer.start_run()
        wait_until_idle()
        assert window.session.run.estimator.name == model
        for index in range(window.view_tabs.count()):
            window.view_tabs.setCurrentIndex(index)
            wait_until_idle()
            for widget in filter(QWidget.isVisible, window.findChildren(QWidget)):
                texts.add(widget.toolTip())
                if isinstance(widget, QLabel | QAbstractButton):
                    texts.add(widget.text())
    texts |= {action.text() for action in window.findChildren(QAction)}
    window.close()
    print(*sorted(text for text in texts if "⟦" not in text), sep="\n")


if __name__ == "__main__":
    install_translations(PseudoTranslations())
    if sys.argv[1:] == ["tour"]:
        tour_window()
    else:
        from regstudio.__main__ import main

        sys.exit(main())
