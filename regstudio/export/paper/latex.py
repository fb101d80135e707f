"""The paper table as a LaTeX float, which needs the booktabs package."""

import re
import unicodedata

from regstudio.analysis.paper.cells import PaperCell
from regstudio.analysis.paper.rows import PaperRow
from regstudio.analysis.paper.table import PaperTable
from regstudio.expression.printer import LATEX_ESCAPES

_GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"


def _spell_greek_letter(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return rf"$\{name.lower() if letter.islower() else name.capitalize()}$"


# pdfLaTeX has no input mapping for the mathematical characters.
_ESCAPES = LATEX_ESCAPES | str.maketrans(
    {
        **{letter: _spell_greek_letter(letter) for letter in _GREEK_LETTERS},
        **{chr(0x2080 + digit): rf"\textsubscript{{{digit}}}" for digit in range(10)},
        **{"−": "$-$", "·": r"$\cdot$", "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$"},
        **{"²": r"\textsuperscript{2}", "³": r"\textsuperscript{3}", "√": r"$\surd$"},
        **{"“": "``", "”": "''", "`": r"\textasciigrave{}", '"': "''"},
    }
)


def format_paper_latex(table: PaperTable) -> str:
    span = table.column_span
    titles = [rf"\multicolumn{{{span}}}{{c}}{{{_escape_text(title)}}}" for title in table.titles]
    starts = range(2, len(table.subheader) + 1, span)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}[htbp]",
        r"\centering",
        r"\sbox0{\begin{tabular}{l" + "c" * (len(table.subheader) - 1) + "}",
        r"\toprule",
        " & ".join(["", *titles]) + r" \\",
        " ".join(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" for start in starts),
        _format_row(table.subheader),
    ]
    for section in table.sections:
        lines += [r"\midrule", *map(_format_row, section)]
    lines += [
        r"\bottomrule",
        r"\end{tabular}}",
        r"\usebox0\par\smallskip",
        r"\parbox{\wd0}{\footnotesize\raggedright",
        *(_escape_text(note) + r"\par" for note in table.notes),
        "}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _format_row(row: PaperRow) -> str:
    text = " & ".join(map(_format_cell, row))
    # After \\ or a rule, a leading [ or * would be parsed as that command's argument.
    return "{}" * text.startswith(("[", "*")) + text + r" \\"


def _format_cell(cell: PaperCell) -> str:
    return _escape_text(cell.text) + (f"$^{{{cell.stars}}}$" if cell.stars else "")


def _escape_text(text: str) -> str:
    printable_text = "".join(filter(str.isprintable, " ".join(text.split())))
    # An empty group prevents the ligatures -- and ---.
    return re.sub("-(?=-)", "-{}", printable_text.translate(_ESCAPES))
