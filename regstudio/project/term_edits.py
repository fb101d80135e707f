"""Edits of a project's stated terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from regstudio.data.design import Design
from regstudio.data.effects import Effect, format_effects
from regstudio.data.roles import get_current_roles
from regstudio.data.setup import Dataset
from regstudio.data.term_editing import create_plain_effect, with_effects
from regstudio.data.term_parser import parse_terms
from regstudio.errors import InputError
from regstudio.expression.tokens import ExpressionError
from regstudio.i18n import gettext
from regstudio.models.polynomial import PolynomialEstimator, TermOptions
from regstudio.project.project import Project

type EffectsEdit = Callable[[Sequence[Effect]], Sequence[Effect]]


def parse_project_terms(project: Project, text: str) -> tuple[Effect, ...]:
    """Parse `text` for the columns and the current target of `project`."""
    data = _resolve_target(project.data)
    return parse_terms(text, data.table, data.setup)


def list_model_effects(project: Project, design: Design | None = None) -> tuple[Effect, ...]:
    """Return the stated effects, or else those that equal the features, degree and interactions.

    Only the design shows which inputs are constant or binary, so `design` is reused or rebuilt.
    """
    options = project.options
    assert isinstance(options, TermOptions)
    if options.terms:
        return parse_project_terms(project, options.terms)
    try:
        estimator = project.build_estimator(design)
        assert isinstance(estimator, PolynomialEstimator)
        return with_effects(list(estimator.basis.effects), ())
    except InputError:
        if options.degree > 1:
            raise
    return tuple(map(create_plain_effect, get_current_roles(project.table, project.data.setup)[1]))


def set_terms(project: Project, text: str) -> Project:
    """State the terms `text`, or return to plain features if it is empty.

    An inferred target becomes explicit, or the new features could change the inference.
    """
    if text == project.terms:
        return project
    if text:
        parse_project_terms(project, text)
    options = project.options.with_implied_values(terms=text)
    return replace(project, data=_resolve_target(project.data)).with_model(project.model, options)


def edit_effects(project: Project, edit: EffectsEdit, design: Design | None = None) -> Project:
    """State the terms that `edit` returns for the effects of the current model."""
    if not isinstance(project.options, TermOptions):
        return project
    try:
        effects = list_model_effects(project, design)
        edited = tuple(edit(effects))
        if project.terms and edited == effects:
            return project
        return set_terms(project, format_effects(edited))
    except ExpressionError as error:
        message = gettext("The terms are unchanged. {reason}", reason=error.reason)
        raise InputError(message, "terms") from error


def _resolve_target(data: Dataset) -> Dataset:
    if data.setup.target is not None:
        return data
    target = get_current_roles(data.table, data.setup)[0]
    return replace(data, setup=data.setup.with_values(target=target))
