"""Changes to stated terms that let the fit curve along a column."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from regstudio.data import term_editing
from regstudio.data.design import Design
from regstudio.data.effects import Effect, format_effects
from regstudio.data.terms import TermSpec, build_basis, parse_effects
from regstudio.errors import InputError
from regstudio.i18n import gettext


@dataclass(frozen=True)
class TermSuggestion:
    label: str
    """The change as a command, such as "Add x^2"."""
    term_spec: TermSpec
    """All terms after the change."""


def iterate_term_suggestions(
    design: Design, term_spec: TermSpec, column_name: str, allows_square: bool = True
) -> Iterator[TermSuggestion]:
    """Yield a square and then a spline of `column_name`, if the terms lack and `design` allows it.

    For an existing spline, the suggestion has twice its degrees of freedom.
    """
    effects = parse_effects(design, term_spec.terms)
    labels = {variable.column: variable.label for variable in design.variables}
    component = term_editing.find_main_component(effects, column_name)
    square, edits = Effect(((component, 2),)), {}
    if allows_square and not component.spline_df and square not in effects:
        label = gettext("Add {term}", term=square.format_text(labels))
        edits[label] = term_editing.with_square(effects, column_name)
    spline = replace(component, spline_df=2 * component.spline_df or term_editing.DEFAULT_SPLINE_DF)
    label = gettext("Use {term}", term=spline.format_text(labels))
    edits[label] = term_editing.with_main_component(effects, spline)
    for label, edited_effects in edits.items():
        edited_spec = replace(term_spec, terms=format_effects(edited_effects))
        with suppress(InputError):
            build_basis(design, edited_spec, False)
            yield TermSuggestion(label, edited_spec)
