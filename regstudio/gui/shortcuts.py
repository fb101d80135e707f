"""Key bindings, and their platform-specific names in interface text."""

import re

from PySide6.QtGui import QKeySequence

type Binding = str | QKeySequence.StandardKey
type Shortcut = Binding | tuple[Binding, ...]

_KEY_COMBINATION = re.compile(
    r"\b(?P<modifiers>(?:(?:Ctrl|Alt|Shift)\+)+)"
    r"(?:(?P<key>(?:F\d+|Left|Right|Up|Down|[A-Z\d])\b|[-+=])|(?=click|drag|arrow))"
)


def list_key_sequences(shortcut: Shortcut) -> list[QKeySequence]:
    """Return the distinct sequences of `shortcut`, with every binding of each standard key."""
    sequences: list[QKeySequence] = []
    for binding in shortcut if isinstance(shortcut, tuple) else (shortcut,):
        if isinstance(binding, str):
            sequences += [QKeySequence(binding)] if binding else []
        else:
            sequences += QKeySequence.keyBindings(binding)
    return list({sequence.toString(): sequence for sequence in sequences}.values())


def localize_key_names(text: str) -> str:
    """Replace each key combination in `text` with its native name: Ctrl+K is ⌘K on macOS."""
    return _KEY_COMBINATION.sub(_format_key_combination, text)


def _format_key_combination(match: re.Match[str]) -> str:
    # QKeySequence cannot format modifiers alone, as in Shift+drag, so A is a placeholder key.
    sequence = QKeySequence(match["modifiers"] + (match["key"] or "A"))
    name = sequence.toString(QKeySequence.SequenceFormat.NativeText)
    return name if match["key"] else name.removesuffix("A")
