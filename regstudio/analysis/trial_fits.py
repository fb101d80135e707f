"""Whether a suggested likelihood fit would converge, checked on a sample where that suffices."""

from contextlib import suppress

from regstudio.analysis.advice.leave_one_out import sample_training_rows
from regstudio.data.design import Design
from regstudio.data.terms import TermSpec
from regstudio.errors import InputError
from regstudio.families.links import IDENTITY_LINK
from regstudio.models.maximum_likelihood import solve_likelihood


def can_fit_terms(design: Design, term_spec: TermSpec, firth: bool = False) -> bool:
    """Return whether the likelihood of the training rows has a finite maximum."""
    # It has one if a sample's has, unless the link lets another row's mean leave its range.
    if design.family.link is not IDENTITY_LINK:
        with suppress(InputError):
            solution = solve_likelihood(sample_training_rows(design), term_spec, False)
            if solution.path.has_converged and solution.is_independent.all():
                return True
    try:
        return solve_likelihood(design, term_spec, firth).path.has_converged
    except InputError:
        return False
