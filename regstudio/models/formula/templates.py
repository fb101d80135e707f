"""Templates of common curves."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from regstudio.expression.tokens import quote_column_name
from regstudio.i18n import gettext
from regstudio.models.formula.parser import SymbolTable

_MAX_SLOPE_COUNT = 12


@dataclass(frozen=True)
class CurveTemplate:
    title: str
    formula: str
    """A function of x, with single-letter parameters."""

    def format_for_column(self, column: str, reserved_names: Collection[str]) -> str:
        """Return the formula for `column`, renaming parameters that are in `reserved_names`."""

        def substitute_name(match: re.Match[str]) -> str:
            if match[0] == "x":
                return quote_column_name(column)
            return make_unique_name(match[0], reserved_names)

        return re.sub(r"\b[a-z]\b", substitute_name, self.formula)


CURVE_TEMPLATES = (
    CurveTemplate(gettext("Exponential decay"), "a*exp(-b*x) + c"),
    CurveTemplate(gettext("Exponential growth"), "a*exp(b*x)"),
    CurveTemplate(gettext("Power"), "a*x^b"),
    CurveTemplate(gettext("Logarithm"), "a*log(x) + b"),
    CurveTemplate(gettext("Logistic"), "a/(1 + exp(-k*(x - m)))"),
    CurveTemplate(gettext("Michaelis-Menten"), "v*x/(k + x)"),
    CurveTemplate(gettext("Gaussian"), "a*exp(-(x - m)^2/(2*s^2)) + c"),
    CurveTemplate(gettext("Sine"), "a*sin(w*x + p) + c"),
)


def build_linear_formula(symbols: SymbolTable) -> str:
    """Return a linear formula in the first `_MAX_SLOPE_COUNT` numeric features."""
    features = symbols.numeric_features
    if len(features) == 1:
        return CurveTemplate("", "a*x + b").format_for_column(features[0], symbols.columns)
    slopes = [
        f"{make_unique_name(f'w{number}', symbols.columns)}*{quote_column_name(feature)}"
        for number, feature in enumerate(features, 1)
    ]
    return " + ".join([*slopes[:_MAX_SLOPE_COUNT], make_unique_name("b", symbols.columns)])


def make_unique_name(name: str, reserved_names: Collection[str]) -> str:
    while name in reserved_names:
        name += "_"
    return name
