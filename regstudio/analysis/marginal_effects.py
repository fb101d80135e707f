"""Average marginal effects of a generalized linear model, with errors by the delta method.

The effect of a numeric column is the derivative of the mean with respect to it, through every
term that uses it. That of a level, or of a 0/1 column, is the difference from the reference. Each
is averaged over the weighted training rows.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regstudio.analysis.directions import compute_directions, get_likelihood_solution
from regstudio.analysis.fit_result import FitResult
from regstudio.analysis.inference import compute_p_values
from regstudio.analysis.influence import is_exact_fit
from regstudio.analysis.term_tests import ESTIMABILITY_TOLERANCE
from regstudio.arrays import Floats
from regstudio.data.computed import list_stored_sources
from regstudio.data.design import Design
from regstudio.data.encoding import Variable, compute_input_slices
from regstudio.data.factors import Factor, evaluate_on_inputs
from regstudio.data.partitions import Partition
from regstudio.data.terms import Basis
from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.compiled import CompiledExpression
from regstudio.expression.tree import Parameter, iterate_postfix
from regstudio.families.links import IDENTITY_LINK, Link
from regstudio.formatting import quote_names
from regstudio.i18n import gettext
from regstudio.memo import memoize
from regstudio.models.blocked_qr import PARALLEL_BLOCK_THRESHOLD, split_row_blocks
from regstudio.models.least_squares import compute_total_weight
from regstudio.parallel import map_in_parallel

_DIFFERENCE_STEP = 1e-5
"""Of central differences: in eta, or as a fraction of a spline's shortest interval."""
_MIN_BLOCK_ROW_COUNT = 8_192


@dataclass(frozen=True)
class MarginalEffect:
    """What is undefined is NaN."""

    name: str
    value: float
    standard_error: float
    t: float
    p: float
    lower: float
    upper: float


def has_marginal_effects(result: FitResult) -> bool:
    return (
        result.design.family.link is not IDENTITY_LINK
        and bool(result.design.variables)
        and result.inference is not None
        and get_likelihood_solution(result.run.estimator) is not None
    )


@memoize
def compute_marginal_effects(result: FitResult) -> tuple[MarginalEffect, ...]:
    """Return an effect per numeric column and non-reference level, if `has_marginal_effects`."""
    if not has_marginal_effects(result):
        return ()
    design, inference, directions = result.design, result.inference, compute_directions(result)
    solution = get_likelihood_solution(result.run.estimator)
    assert inference is not None and solution is not None
    model = _Model(solution.basis, solution.parameters, design.family.link)
    columns = _list_columns(design)

    def sum_block(rows: slice) -> Floats:
        X = design.X[rows]
        weights = np.ones(len(X)) if design.weights is None else design.weights[rows]
        block = _Block(model, X, weights)
        return np.vstack([row for column in columns for row in block.iterate_sums(column)])

    rows, term_count = design.get_slice(Partition.TRAIN), len(model.parameters)
    blocks = split_row_blocks(rows, term_count, _MIN_BLOCK_ROW_COUNT)
    with np.errstate(all="ignore"):
        sums = sum(map_in_parallel(sum_block, blocks, len(blocks) > PARALLEL_BLOCK_THRESHOLD))
        means = np.asarray(sums) / compute_total_weight(design)
        values, gradients = means[:, 0], means[:, 1:]
        tolerances = ESTIMABILITY_TOLERANCE * np.abs(gradients).max(axis=1, keepdims=True)
        is_defined = (np.abs(gradients @ directions.null_space) <= tolerances).all(axis=1)
        is_defined &= [column.is_separable for column in columns for _ in column.names]
        is_defined &= np.isfinite(means).all(axis=1)
        values = np.where(is_defined, values, np.nan)
        errors = inference.compute_direction_errors(gradients @ directions.inverse_factor)
        # The scores of a cluster with its own intercept sum to 0, whatever their variance.
        cluster = design.source.setup.cluster
        is_cluster = [
            c.variable.column == cluster and c.is_discrete for c in columns for _ in c.names
        ]
        errors[~is_defined | is_cluster] = np.nan
        t = values / np.where((errors > 0) & (not is_exact_fit(inference)), errors, np.nan)
    p, margins = compute_p_values(t, inference.degrees_of_freedom), inference.critical_t * errors
    arrays = values, errors, t, p, values - margins, values + margins
    names = [name for column in columns for name in column.names]
    return tuple(map(MarginalEffect, names, *(array.tolist() for array in arrays), strict=True))


def list_marginal_effect_notes(result: FitResult) -> list[str]:
    if not (effects := compute_marginal_effects(result)):
        return []
    notes = [
        gettext(
            "A marginal effect is the difference in {mean} per unit of a column, or from the "
            "reference level, averaged over the training rows.",
            mean=result.design.target.mean_label,
        )
    ]
    if names := [effect.name for effect in effects if np.isnan(effect.value)]:
        notes.append(
            gettext(
                "There is no marginal effect for {names}: a column must be able to change alone, "
                "and have a finite slope. State functions of a column as terms rather than as "
                "computed columns.",
                names=quote_names(names),
            )
        )
    return notes


@dataclass(frozen=True, eq=False)
class _Model:
    basis: Basis
    parameters: Floats
    link: Link

    @cached_property
    def factors_by_input(self) -> dict[int, list[int]]:
        """For each column of `X`, the indices of the factors that depend on it."""
        indices: dict[int, list[int]] = {}
        for index, factor in enumerate(self.basis.factors):
            for node in set(iterate_postfix(factor.argument)):
                if isinstance(node, Parameter):
                    indices.setdefault(int(node.name), []).append(index)
        return indices

    @cached_property
    def terms_by_factor(self) -> dict[int, list[int]]:
        indices: dict[int, list[int]] = {}
        for index, product in enumerate(self.basis.factor_indices):
            for factor_index in set(product):
                indices.setdefault(factor_index, []).append(index)
        return indices

    def find_dependents(self, input_indices: list[int]) -> tuple[list[int], list[int]]:
        """Return the indices of the factors, and of the terms, that depend on these inputs."""
        factors = {i for index in input_indices for i in self.factors_by_input.get(index, ())}
        terms = {i for index in factors for i in self.terms_by_factor.get(index, ())}
        return sorted(factors), sorted(terms)


@dataclass(frozen=True, eq=False)
class _Column:
    variable: Variable
    inputs: slice
    names: tuple[str, ...]
    """One for each of its effects."""
    is_discrete: bool
    is_separable: bool
    """Whether it can change while the other features do not."""


def _list_columns(design: Design) -> list[_Column]:
    variables, X = design.variables, design.X[design.get_slice(Partition.TRAIN)]
    sources = [list_stored_sources(design.source.table, [v.column]) for v in variables]
    # The parts of a date, such as its year and its month, can change separately.
    use_counts = Counter(c.name for group in sources for c in group if c.kind != "date")
    columns = []
    for variable, inputs, group in zip(
        variables, compute_input_slices(variables), sources, strict=True
    ):
        is_separable = all(use_counts[column.name] <= 1 for column in group)
        if variable.levels:
            names = tuple(f"{variable.column}={level}" for level in variable.levels[1:])
            columns.append(_Column(variable, inputs, names, True, is_separable))
            continue
        values = X[:, inputs.start]
        is_binary = not variable.transform and bool(((values == 0) | (values == 1)).all())
        columns.append(_Column(variable, inputs, (variable.column,), is_binary, is_separable))
    return columns


class _Block:
    """Some training rows. An effect's sums are its value, then its gradient in the parameters."""

    def __init__(self, model: _Model, X: Floats, weights: Floats) -> None:
        self._model, self._X, self._weights = model, X, weights
        basis, compute_slope = model.basis, model.link.compute_slope
        self._matrix = basis.build_matrix(X)
        self._factors = basis.factor_scaler.transform(basis.factors.compute_values(X))
        eta = self._matrix @ model.parameters
        self._slopes = weights * compute_slope(eta)
        differences = compute_slope(eta + _DIFFERENCE_STEP) - compute_slope(eta - _DIFFERENCE_STEP)
        self._curvatures = weights * differences / (2 * _DIFFERENCE_STEP)

    def iterate_sums(self, column: _Column) -> Iterator[Floats]:
        if column.is_discrete:
            yield from self._iterate_differences(column)
        else:
            yield self._sum_derivatives(column)

    def _sum_derivatives(self, column: _Column) -> Floats:
        model, basis, input_index = self._model, self._model.basis, column.inputs.start
        factor_indices, term_indices = model.find_dependents([input_index])
        derivatives = np.zeros((len(term_indices), len(self._X)))
        for index in factor_indices:
            slopes = _differentiate_factor(basis.factors[index], self._X, input_index)
            slopes = slopes / basis.factor_scaler.scale[index]
            for row, term_index in zip(derivatives, term_indices, strict=True):
                if exponent := (others := list(basis.factor_indices[term_index])).count(index):
                    others.remove(index)
                    row += exponent * slopes * (self._factors[:, others].prod(1) if others else 1)
        derivatives /= basis.power_scaler.scale[term_indices, None]
        if transform := column.variable.transform:
            inputs, (differentiate,) = self._X[:, input_index], OPERATIONS[transform].derivatives
            derivatives *= differentiate(inputs, column.variable.inverse_transform(inputs))
        eta_slopes = model.parameters[term_indices] @ derivatives
        gradient = (self._curvatures * eta_slopes) @ self._matrix
        gradient[term_indices] += derivatives @ self._slopes
        return np.append(self._slopes @ eta_slopes, gradient)

    def _iterate_differences(self, column: _Column) -> Iterator[Floats]:
        """Yield the sums with every row at each level in turn, less those at the first level."""
        model, basis, X = self._model, self._model.basis, np.array(self._X, order="F")
        start, level_count = column.inputs.start, len(column.names) + 1
        settings = np.empty((level_count, column.inputs.stop - start))
        column.variable.write_inputs(np.arange(level_count, dtype=float), settings)
        X[:, column.inputs] = settings[0]
        matrix = basis.build_matrix(X)
        factors = basis.factor_scaler.transform(basis.factors.compute_values(X))
        reference_eta = matrix @ model.parameters

        def sum_means(term_indices: list[int], changes: Floats) -> Floats:
            eta = reference_eta + model.parameters[term_indices] @ changes
            slopes = self._weights * model.link.compute_slope(eta)
            gradient = slopes @ matrix
            gradient[term_indices] += changes @ slopes
            return np.append(self._weights @ model.link.compute_mean(eta), gradient)

        reference_sums = sum_means([], np.empty((0, len(X))))
        for setting in settings[1:]:
            # Only the terms of one or two inputs differ from those at the first level.
            offsets = np.flatnonzero(setting != settings[0])
            factor_indices, term_indices = model.find_dependents((start + offsets).tolist())
            X[:, start + offsets] = setting[offsets]
            changed = {index: self._scale_factor(index, X) for index in factor_indices}
            X[:, start + offsets] = settings[0, offsets]
            changes = np.empty((len(term_indices), len(X)))
            for row, index in zip(changes, term_indices, strict=True):
                product = list(basis.factor_indices[index])
                values = np.prod([changed.get(i, factors[:, i]) for i in product], axis=0)
                row[:] = (values - factors[:, product].prod(1)) / basis.power_scaler.scale[index]
            yield sum_means(term_indices, changes) - reference_sums

    def _scale_factor(self, index: int, X: Floats) -> Floats:
        factor, scaler = self._model.basis.factors[index], self._model.basis.factor_scaler
        values = evaluate_on_inputs(factor.definition, X)
        return np.asarray((values - scaler.center[index]) / scaler.scale[index])


def _differentiate_factor(factor: Factor, X: Floats, input_index: int) -> Floats | float:
    """Return the derivative of `factor` with respect to column `input_index` of `X`."""
    slopes: Floats | float = 1.0
    if not isinstance(factor.argument, Parameter):
        argument = CompiledExpression.from_tree(factor.argument)
        indices = [int(name) for name in argument.parameters]
        # Each row is a vector of the expression's parameters.
        _, jacobian = argument.compute_derivatives(
            X[:, indices], np.empty((1, 0)), [indices.index(input_index)]
        )
        slopes = jacobian.ravel()
    if (spline := factor.spline) is None:
        return slopes
    x, step = evaluate_on_inputs(factor.argument, X), _DIFFERENCE_STEP * np.diff(spline.knots).min()
    upper, lower = x + step, x - step
    differences = spline.compute_basis(upper) - spline.compute_basis(lower)
    return np.asarray(slopes * differences[:, factor.spline_index] / (upper - lower))
