"""The coordinates in which a loss surface is drawn: original or standardized coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regstudio.arrays import Floats
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis, build_basis
from regstudio.figures.row_points import sample_row_indices
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.training.estimator import Estimator
from regstudio.training.loss_surface import LossSurface
from regstudio.training.protocols import HasLossSurface, HasTerms, get_coefficient_symbols


@dataclass(frozen=True, eq=False)
class CoefficientSpace:
    surface: LossSurface
    """The loss, in the user's units, as a function of the coordinates."""
    labels: tuple[str, ...]
    scales: Floats | None
    """The change in each coordinate that increases the loss by that of a flat fit."""
    basis: Basis | None = None
    """The standardized basis, or None if the coordinates are the coefficients themselves."""

    @property
    def is_standardized(self) -> bool:
        return self.basis is not None

    def to_coordinates(self, coefficients: Floats) -> Floats:
        """Convert `coefficients` of shape (..., terms), which may have diverged."""
        if self.basis is None:
            return coefficients
        with np.errstate(all="ignore"):
            return self.basis.to_parameters(coefficients)

    def to_coefficients(self, coordinates: Floats) -> Floats:
        return coordinates if self.basis is None else self.basis.to_coefficients(coordinates)


@memoize
def build_coefficient_space(estimator: Estimator[Any], is_standardized: bool) -> CoefficientSpace:
    """Return the space of `estimator`, which must have terms if `is_standardized`."""
    assert isinstance(estimator, HasLossSurface)
    surface, design, basis = estimator.loss_surface, estimator.design, None
    labels, scales = get_coefficient_symbols(estimator), None
    if is_standardized:
        assert isinstance(estimator, HasTerms)
        basis = build_basis(design, estimator.term_spec, True)
        surface, scales = _standardize_surface(surface, basis), np.ones(len(labels))
        labels = tuple(gettext("standardized {symbol}", symbol=symbol) for symbol in labels)
    if surface.covariance_factor is not None:
        deviation = design.y[sample_row_indices(design, Partition.TRAIN)].std()
        if surface.null_loss is not None:
            deviation = np.sqrt(abs(surface.null_loss))
        scales = np.linalg.norm(surface.covariance_factor, axis=1) * deviation
    return CoefficientSpace(surface, labels, scales, basis)


def _standardize_surface(surface: LossSurface, basis: Basis) -> LossSurface:
    minimum, factor = surface.minimum, surface.covariance_factor
    return replace(
        surface,
        compute_losses=lambda points: surface.compute_losses(basis.to_coefficients(points)),
        minimum=None if minimum is None else basis.to_parameters(minimum),
        covariance_factor=None if factor is None else basis.scaling_matrix @ factor,
    )
