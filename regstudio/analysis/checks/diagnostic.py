"""A finding about a fit, with the change that would address it."""

from dataclasses import dataclass

from regstudio.analysis.error_choice import ErrorChoice
from regstudio.analysis.family_suggestions import (
    FamilySuggestion,
)
from regstudio.analysis.term_suggestions import TermSuggestion

SIGNIFICANCE_LEVEL = 0.005


@dataclass(frozen=True)
class Diagnostic:
    kind: str
    """"influence", "exposure", "family", "curvature", "variance", "overdispersion", "zeros",
    "clustering", "autocorrelation" or "collinearity"."""
    message: str
    error_choice: ErrorChoice | None = None
    """The standard errors that allow for this finding."""
    term_suggestion: TermSuggestion | None = None
    """The change to the terms that fits this curvature."""
    family_suggestion: FamilySuggestion | None = None
