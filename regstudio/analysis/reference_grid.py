"""A linear model's predictions at chosen values of some columns, with the others held constant.

As in R's emmeans, other numeric columns are at their training means, and other categories and 0/1
columns are averaged with equal weights. All values are on the scale of the linear predictor until
`convert_to_response` is applied.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from regstudio.analysis.directions import compute_directions
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import Inference
from regstudio.analysis.term_tests import ESTIMABILITY_TOLERANCE
from regstudio.arrays import Floats, Ints
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.partitions import Partition
from regstudio.families.links import IDENTITY_LINK
from regstudio.memo import memoize
from regstudio.training.protocols import HasTerms
from regstudio.training.run import Run


def build_reference_rows(design: Design, values: Mapping[int, Floats]) -> Floats:
    """Return design rows with the encoded `values`, whose keys index `design.variables`."""
    row_count, slices = len(next(iter(values.values()))), compute_input_slices(design.variables)
    X = np.tile(_compute_reference_row(design), (row_count, 1))
    for index, encoded_values in values.items():
        design.variables[index].write_inputs(encoded_values, X[:, slices[index]])
    return X


@memoize
def _compute_reference_row(design: Design) -> Floats:
    # A term is linear in each category's indicators, so indicators of 1/levels give the average
    # over all combinations of levels, without enumerating them.
    X, row = design.X[design.get_slice(Partition.TRAIN)], np.empty(design.X.shape[1])
    for levels, inputs in zip(
        list_factor_levels(design), compute_input_slices(design.variables), strict=True
    ):
        row[inputs] = 1 / len(levels) if levels else X[:, inputs].mean()
    return row


@memoize
def list_factor_levels(design: Design) -> tuple[tuple[str, ...], ...]:
    """Return each variable's levels: a category's own, "0" and "1" for a 0/1 column, or none."""
    X, slices = design.X[design.get_slice(Partition.TRAIN)], compute_input_slices(design.variables)

    def is_indicator(variable: Variable, values: Floats) -> bool:
        if variable.kind != "number" or variable.transform or values[0] not in (0, 1):
            return False
        one_count = np.count_nonzero(values == 1)
        return bool(0 < one_count == np.count_nonzero(values) < len(values))

    return tuple(
        variable.levels or (("0", "1") if is_indicator(variable, X[:, inputs.start]) else ())
        for variable, inputs in zip(design.variables, slices, strict=True)
    )


def compute_linear_predictor(run: Run, step: int, X: Floats) -> Floats:
    predictor = run.estimator.build_predictor(run.get_parameters(step), run.recording.series)
    with np.errstate(all="ignore"):
        return predictor(X)


def convert_to_response(design: Design, eta: Floats) -> Floats:
    """Apply the inverse of the link, and then of the target's transform."""
    with np.errstate(over="ignore"):
        return design.target.inverse_transform(design.family.link.compute_mean(eta))


def format_predictor_label(design: Design) -> str:
    """Return the name of the linear predictor's scale, such as log(price)."""
    return design.family.link.format_response(design.target.mean_label)


def list_scale_functions(design: Design) -> list[str]:
    """Return the names of the functions that `convert_to_response` inverts."""
    link = design.family.link
    return list(
        filter(None, [None if link is IDENTITY_LINK else link.name, design.target.transform])
    )


@dataclass(frozen=True, eq=False)
class LinearEstimates:
    """Linear functions of the coefficients, with an entry or a row for each."""

    values: Floats
    inference: Inference | None
    covariance_root: Floats
    """C such that C·Cᵀ is the covariance of `values`. It has no columns without `inference`."""
    null_components: Floats
    """The components along the design's null space, in units of the estimability tolerance."""

    @classmethod
    def from_rows(
        cls, result: FitResult, X: Floats, uses_inference: bool = True
    ) -> LinearEstimates:
        """Return the linear predictor at the design rows `X`."""
        estimator, inference = result.run.estimator, result.inference if uses_inference else None
        assert isinstance(estimator, HasTerms)
        values = compute_linear_predictor(result.run, result.step, X)
        if inference is None:
            return cls(values, None, X[:, :0], X[:, :0])
        solution = compute_directions(result)
        with np.errstate(all="ignore"):
            matrix, root = solution.basis.build_matrix(X), inference.compute_prediction_root(X)
            scale = np.abs(matrix[np.isfinite(matrix)]).max(initial=1) * ESTIMABILITY_TOLERANCE
            return cls(values, inference, root, matrix @ solution.null_space / scale)

    @property
    def estimable_values(self) -> Floats:
        """`values`, with NaN where they depend on which redundant term was left out."""
        return np.where((np.abs(self.null_components) > 1).any(axis=1), np.nan, self.values)

    @property
    def standard_errors(self) -> Floats:
        """NaN without inference, and for a value that is not estimable."""
        is_valid = ~np.isnan(self.estimable_values) & (self.inference is not None)
        return np.where(is_valid, np.hypot.reduce(self.covariance_root, axis=1, initial=0), np.nan)

    @property
    def margins(self) -> Floats:
        """The half-widths of the pointwise confidence intervals."""
        return self.standard_errors * (self.inference.critical_t if self.inference else np.nan)

    def compute_differences(self, first: Ints, second: Ints) -> LinearEstimates:
        """Return the estimates at the indices `first` minus those at `second`."""
        values, root, null_components = (
            array[first] - array[second]
            for array in (self.values, self.covariance_root, self.null_components)
        )
        return LinearEstimates(values, self.inference, root, null_components)
