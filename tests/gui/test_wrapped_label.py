"""Wrapping of the equation and the update line."""

from PySide6.QtGui import QFontMetrics

from regstudio.gui.wrapped_label import wrap_parts


def test_wrapping_keeps_every_part_intact_or_ends_with_an_ellipsis(qapp):
    metrics, parts = QFontMetrics(qapp.font()), [f"+ {index}.25·x^{index} " for index in range(12)]
    for width in range(150, 700, 50):
        lines, is_complete = wrap_parts(parts, metrics, [width] * 3)
        assert all(metrics.horizontalAdvance(line) <= width for line in lines)
        assert all(line.startswith("+ ") for line in lines)
        text = " ".join(lines).removesuffix("…").rstrip()
        assert text == "".join(parts[: text.count("+")]).rstrip()
        assert is_complete == (text.count("+") == len(parts)) != lines[-1].endswith("…")
