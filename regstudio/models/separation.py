"""Separation: a direction in which the likelihood rises without end, so no estimate is finite."""

from dataclasses import dataclass, replace

import numpy as np

from regstudio.arrays import Bools, Floats
from regstudio.data.terms import Basis
from regstudio.families.binomial import BinomialFamily
from regstudio.formatting import quote_names
from regstudio.i18n import gettext, ngettext
from regstudio.models.blocked_qr import factorize_blocks
from regstudio.models.newton import Block, Iterate, Likelihood

_MAX_SLOPE = 1e-7
"""A row at a limit of the mean is predicted perfectly if its loss has at most this slope."""
_ROUNDING_ERROR = 1e-14
"""A bound on the rounding error of a standardized term."""
_MAX_RANK_TOLERANCE = 1e-7
_MIN_PROJECTION = 1e-5


@dataclass(frozen=True)
class Separation:
    term_names: tuple[str, ...]
    """The terms whose coefficients grow without bound."""
    row_count: int
    """The number of training rows that those terms predict perfectly."""
    is_complete: bool
    is_binomial: bool

    @property
    def description(self) -> str:
        names = quote_names(self.term_names)
        if self.is_complete:
            cause = gettext(
                "Complete separation: the outcomes of all training rows can be told apart "
                "by {names}.",
                names=names,
            )
        elif self.is_binomial:
            cause = ngettext(
                "Quasi-complete separation: the outcome of {count:,} training row is predicted "
                "perfectly by {names}.",
                "Quasi-complete separation: the outcomes of {count:,} training rows are predicted "
                "perfectly by {names}.",
                self.row_count,
                names=names,
            )
        else:
            cause = ngettext(
                "Separation: {count:,} training row with a count of 0 is singled out by {names}.",
                "Separation: {count:,} training rows with a count of 0 are singled out by {names}.",
                self.row_count,
                names=names,
            )
        effect = gettext("Those coefficients grow without bound, so they have no estimate.")
        return f"{cause} {effect}"


def find_separation(
    likelihood: Likelihood, iterate: Iterate, unit_weight: float
) -> Separation | None:
    """Return the separation, if only perfectly predicted rows determine some coefficients.

    The loss must have stopped falling at `iterate`. `unit_weight` is the weight of one observation.
    """
    family = likelihood.family

    def find_perfect_rows(block: Block) -> Bools:
        eta = block.matrix @ iterate.coordinates
        slopes = likelihood.loss.compute_derivative(block.y, eta, block.delta, np) * block.weights
        is_flat: Bools = np.abs(slopes) < _MAX_SLOPE * unit_weight
        return np.isin(block.y, family.mean_limits) & is_flat

    other_rows = likelihood.map_blocks(lambda block: block.matrix[~find_perfect_rows(block)])
    _, singular_values, axes = np.linalg.svd(factorize_blocks(other_rows, len(iterate.coordinates)))
    row_count = len(likelihood.design.y[likelihood.rows])
    amplification = 1.0 if likelihood.axes is None else float(np.linalg.norm(likelihood.axes))
    tolerance = min(_ROUNDING_ERROR * amplification, _MAX_RANK_TOLERANCE)
    null_space = axes[singular_values <= tolerance * np.sqrt(row_count)].T
    if not null_space.size:
        return None

    def count_separated_rows(block: Block) -> int:
        projections = np.abs(block.matrix @ null_space).max(axis=1)
        return int(np.count_nonzero(find_perfect_rows(block) & (projections > _MIN_PROJECTION)))

    separated_count = sum(likelihood.map_blocks(count_separated_rows))
    is_complete = separated_count == row_count
    is_named = _find_separating_terms(likelihood) if is_complete else np.zeros(1, bool)
    if not is_named.any():
        is_named = _find_unbounded_terms(likelihood, null_space)
    names = _name_terms(likelihood.basis, is_named)
    return Separation(names, separated_count, is_complete, isinstance(family, BinomialFamily))


def _name_terms(basis: Basis, mask: Bools) -> tuple[str, ...]:
    """Name the terms in `mask`, and an effect in place of all its terms."""
    names = []
    for effect, indices in basis.effects.items():
        if len(indices) > 1 and mask[list(indices)].all():
            names.append(basis.format_effect(effect))
        else:
            names += [basis.term_names[index] for index in indices if mask[index]]
    return tuple(names)


def _find_unbounded_terms(likelihood: Likelihood, null_space: Floats) -> Bools:
    """Return the mask of the coefficients that change along the columns of `null_space`."""
    unscaling = likelihood.basis.unscaling_matrix
    changes = np.abs(unscaling @ likelihood.to_parameters(null_space.T).T).max(axis=1)
    return np.asarray(changes > _MIN_PROJECTION * np.abs(unscaling).max(axis=1))


def _find_separating_terms(likelihood: Likelihood) -> Bools:
    """Return the mask of the terms that separate the outcomes alone."""

    def compute_limits(block: Block) -> Floats:
        is_event = block.y[:, None] > 0
        return np.array(
            [
                (sign * block.matrix).max(axis=0, where=mask, initial=-np.inf)
                for mask in (is_event, ~is_event)
                for sign in (1, -1)
            ]
        )

    blocks = replace(likelihood, axes=None).map_blocks(compute_limits)
    event_max, event_negated_min, other_max, other_negated_min = np.max(list(blocks), axis=0)
    return np.asarray((event_max < -other_negated_min) | (other_max < -event_negated_min))
