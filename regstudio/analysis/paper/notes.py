"""The notes below the paper table."""

from collections.abc import Sequence
from itertools import permutations

from regstudio.analysis.directions import get_likelihood_solution
from regstudio.analysis.fit_result import get_fit_result
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.paper.options import PaperTableOptions
from regstudio.analysis.ratios import get_coefficient_ratio_kind
from regstudio.families.quantile import QuantileFamily
from regstudio.formatting import format_number, join_items
from regstudio.i18n import gettext
from regstudio.training.notes import list_encoding_notes
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run


def list_paper_notes(
    runs: Sequence[Run], titles: Sequence[str], options: PaperTableOptions
) -> list[str]:
    """Return each distinct note once, preceded by its columns' titles unless it applies to all."""
    topics_by_run = [_list_notes_by_topic(run, options) for run in runs]
    titles_by_note: dict[str, list[str]] = {}
    for notes_by_run in zip(*topics_by_run, strict=True):
        for title, notes in zip(titles, notes_by_run, strict=True):
            for note in notes:
                titles_by_note.setdefault(note, []).append(title)
    return [
        note
        if len(note_titles) == len(runs)
        else gettext("{columns}: {note}", columns=", ".join(note_titles), note=note)
        for note, note_titles in titles_by_note.items()
    ]


def _list_notes_by_topic(run: Run, options: PaperTableOptions) -> list[Sequence[str]]:
    result = get_fit_result(run)
    legend: Sequence[str] = ()
    covariance_notes: Sequence[str]
    if (inference := result.inference) is None:
        covariance_notes = [result.explain_missing_inference()]
    elif is_exact_fit(inference):
        covariance_notes = [gettext("The fit is exact to rounding, so it has no standard errors.")]
    else:
        covariance_notes = inference.covariance_notes or [gettext("Standard errors are classical.")]
        if not isinstance(run.estimator, HasTerms):
            note = gettext("Standard errors treat the formula as locally linear.")
            covariance_notes = [*covariance_notes, note]
        legend = [
            gettext("Standard errors are in round brackets.")
            if options.uncertainty == "errors"
            else gettext(
                "{level} confidence intervals are in square brackets.",
                level=inference.confidence_label,
            )
        ]
    encoding_notes = [*list_encoding_notes(run.estimator), *_list_knot_notes(run)]
    return [
        _list_scale_notes(run, options),
        legend,
        covariance_notes,
        _list_sample_notes(run),
        encoding_notes,
    ]


def _list_scale_notes(run: Run, options: PaperTableOptions) -> list[str]:
    """Return the family and the scale of the coefficients, unless the fit is by least squares."""
    family, notes = run.design.family, []
    if isinstance(family, QuantileFamily):
        return [gettext("Quantile regression, at {quantile}.", quantile=f"{family.quantile:g}")]
    if not family.allows_target_scaling:
        template = gettext("{family} family, with the {link} link.")
        notes.append(template.format(family=family.label, link=family.link.name))
    if (solution := get_likelihood_solution(run.estimator)) and solution.likelihood.firth:
        notes.append(gettext("Estimates have Firth's correction."))
    if options.ratios and (kind := get_coefficient_ratio_kind(run)):
        template = gettext("{ratios} are shown, and the intercept is exponentiated too.")
        notes.append(template.format(ratios=kind.title))
    return notes


def list_likelihood_notes(runs: Sequence[Run]) -> list[str]:
    """Return why the AIC and BIC of `runs` with the same target column may not compare."""
    notes = {}
    designs = [run.design for run in runs if get_fit_result(run).inference is not None]
    for first, second in permutations(designs, 2):
        families = first.family, second.family
        if first.target.column != second.target.column or QuantileFamily in map(type, families):
            continue
        if first.family.has_known_dispersion != second.family.has_known_dispersion:
            notes[0] = gettext("AIC and BIC do not compare a discrete with a continuous family.")
        elif first.family.allows_target_scaling and not second.family.allows_target_scaling:
            notes[1] = gettext("AIC and BIC count the dispersion, except for least squares.")
    return list(notes.values())


def _list_knot_notes(run: Run) -> list[str]:
    """Return each spline's knots, on which the meaning of its coefficients depends."""
    if not isinstance(run.estimator, HasTerms):
        return []
    labels = {variable.column: variable.label for variable in run.design.variables}
    return [
        gettext(
            "The knots of {name} are {knots}.",
            name=factor.component.format_text(labels),
            knots=join_items([format_number(knot, 6) for knot in factor.spline.knots]),
        )
        for factor in run.estimator.basis.factors
        if factor.spline is not None and not factor.spline_index
    ]


def _list_sample_notes(run: Run) -> list[str]:
    setup, notes = run.design.source.setup, []
    if setup.where:
        notes.append(gettext("Only rows where {condition}.", condition=setup.where))
    if setup.errors is not None:
        notes.append(gettext("Weighted by 1/σ², with σ from “{column}”.", column=setup.errors))
    elif setup.weights is not None:
        notes.append(gettext("Weighted by “{column}”.", column=setup.weights))
    if len(run.design.partitions) > 1:
        notes.append(gettext("Fitted to the training rows alone."))
    return notes
