"""The notes on a model's data, in order of importance."""

from typing import Any

from regstudio.data.table import Table
from regstudio.data.term_editing import create_plain_effect
from regstudio.data.terms import Basis
from regstudio.formatting import join_items
from regstudio.i18n import gettext, ngettext
from regstudio.training.estimator import Estimator
from regstudio.training.protocols import HasCoefficients, HasTerms


def list_data_notes(estimator: Estimator[Any], table: Table | None = None) -> tuple[str, ...]:
    """Return dropped rows first, then what was inferred, and last how to read the coefficients.

    The reading notes are those of `table`; by default, of the estimator's own.
    """
    design = estimator.design
    return (
        *design.notes,
        *estimator.notes,
        *(design.source.table if table is None else table).notes,
        *list_encoding_notes(estimator),
    )


def list_encoding_notes(estimator: Estimator[Any]) -> list[str]:
    """Return the reference levels and the unit of dates; nothing without coefficients."""
    if not isinstance(estimator, HasCoefficients):
        return []
    variables = estimator.design.variables
    notes = _describe_categories(estimator.basis) if isinstance(estimator, HasTerms) else []
    if names := [f"“{variable.column}”" for variable in variables if variable.kind == "date"]:
        notes.append(
            ngettext(
                "{names} counts in days since 1970-01-01.",
                "{names} count in days since 1970-01-01.",
                len(names),
                names=join_items(names),
            )
        )
    return notes


def _describe_categories(basis: Basis) -> list[str]:
    notes, references = [], []
    for variable in basis.spec.variables:
        if len(variable.levels) < 2:
            continue
        name, first_level = variable.column, variable.without_imputation().level_conditions[0]
        # An effect without a term for the first level is a contrast with that level.
        has_first_level = {
            effect: any((first_level, 1) in basis.terms[index].powers for index in indices)
            for effect, indices in basis.effects.items()
            if name in effect.columns
        }
        if has_first_level.get(create_plain_effect(name)):
            notes.append(
                gettext("With no intercept, every level of “{name}” has a coefficient.", name=name)
            )
        elif not all(has_first_level.values()):
            references.append(
                gettext("“{level}” for “{name}”", level=variable.levels[0], name=name)
            )
    if references:
        notes.append(
            ngettext(
                "Reference level: {items}.",
                "Reference levels: {items}.",
                len(references),
                items=join_items(references),
            )
        )
    return notes
