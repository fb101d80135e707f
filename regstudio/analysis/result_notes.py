"""The notes on interpreting a run's result tables."""

from collections.abc import Iterator

import numpy as np

from regstudio.analysis.directions import get_likelihood_solution
from regstudio.analysis.fit_result import FitResult, get_fit_result
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.reference_grid import format_predictor_label
from regstudio.data.computed import format_definition
from regstudio.families.counts import PoissonFamily
from regstudio.families.links import IDENTITY_LINK
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.training.protocols import HasPenalty, HasTerms
from regstudio.training.run import Run


def list_result_notes(run: Run) -> tuple[str, ...]:
    design, estimator, result, notes = run.design, run.estimator, get_fit_result(run), []
    if definitions := [format_definition(column) for column in design.computed_columns]:
        notes.append(gettext("Computed: {definitions}.", definitions="; ".join(definitions)))
    if design.target.transform and design.target.quantile is None:
        notes.append(
            gettext(
                "The model describes {target}. Predictions and Scores are for the mean of "
                "“{column}”, which is above what inverting the transform gives.",
                target=design.target.label,
                column=design.target.column,
            )
        )
    if names := _list_expansion_only_terms(run):
        notes.append(
            gettext(
                "The penalty applies to powers and products of the centred features. It removes "
                "the centred form of {names}; what the table shows there comes from multiplying "
                "out the higher terms.",
                names=quote_names(names),
            )
        )
    if (inference := result.inference) is None:
        return (result.explain_missing_inference(), *notes)
    if is_exact_fit(inference):
        notes.append(
            gettext("The fit is exact to rounding, so there is no scatter to test against.")
        )
    notes += inference.covariance_notes
    if get_likelihood_solution(estimator) is not None:
        notes += _iterate_likelihood_notes(result)
    elif not isinstance(estimator, HasTerms):
        notes.append(
            gettext(
                "A formula's errors and bands are approximate: it is treated as locally linear."
            )
        )
    elif not estimator.has_constant:
        notes.append(
            gettext(
                "With no intercept, R², F, VIF and standardized values are measured from 0, not "
                "from the mean. The R² under Scores is measured from the mean."
            )
        )
    elif not estimator.term_spec.intercept:
        notes.append(gettext("With no intercept, VIF and standardized values are measured from 0."))
    if (setup := design.source.setup).errors is not None:
        notes.append(
            gettext(
                "The fit is weighted by 1/σ², with σ from “{column}”; Scores are not.",
                column=setup.errors,
            )
        )
    elif setup.weights is not None:
        notes.append(
            gettext("The fit is weighted by “{column}”; Scores are not.", column=setup.weights)
        )
    if len(design.partitions) > 1:
        notes.append(gettext("Coefficients and Fit come from the training rows alone."))
    return tuple(notes)


def _iterate_likelihood_notes(result: FitResult) -> Iterator[str]:
    design, estimator, inference = result.design, result.run.estimator, result.inference
    solution = get_likelihood_solution(estimator)
    assert solution is not None and inference is not None and isinstance(estimator, HasTerms)
    if design.family.link is not IDENTITY_LINK and estimator.basis.degree:
        yield gettext(
            "Coefficients are differences in {scale}; standardized ones are per standard "
            "deviation of the term.",
            scale=format_predictor_label(design),
        )
    if not inference.is_classical:
        yield gettext("The overall test and term tests are Wald's, with these standard errors.")
    elif solution.likelihood.firth:
        yield gettext(
            "The overall test and term tests are penalised likelihood-ratio tests. Prefer them to "
            "the coefficients' z tests, which are conservative near separation."
        )
    elif solution.likelihood.theta is not None:
        yield gettext("The null deviance and likelihood-ratio tests hold theta at its estimate.")
    if isinstance(design.family, PoissonFamily):
        yield gettext(
            "The deviance under Fit is a sum. That under Scores is the Poisson deviance per row "
            "or, with an exposure, per unit of it."
        )
    if not design.family.has_known_dispersion:
        yield gettext(
            "AIC and BIC count the dispersion as a parameter. Those of least squares do not: "
            "add 2 to its AIC to compare them."
        )
    if not estimator.has_constant:
        yield gettext("With no intercept, the null model has a linear predictor of 0.")
    if not estimator.term_spec.intercept:
        yield gettext("With no intercept, VIF and standardized values are measured from 0.")


def _list_expansion_only_terms(run: Run) -> list[str]:
    """Return the terms whose penalized parameter is 0 but whose coefficient is not."""
    estimator, step = run.estimator, run.final_step
    if not (isinstance(estimator, HasPenalty) and isinstance(estimator, HasTerms)):
        return []
    is_expansion_only = (run.get_parameters(step) == 0) & (run.compute_coefficients(step) != 0)
    names, terms = estimator.coefficient_names, estimator.basis.terms
    return [names[i] for i in np.flatnonzero(is_expansion_only) if terms[i]]
