from dataclasses import replace

import numpy as np
import pytest

from regstudio.data.design import build_design
from regstudio.data.model_spec import Term
from regstudio.data.setup import Dataset, Setup
from regstudio.data.terms import TermSpec, build_basis
from regstudio.expression.evaluation import evaluate_expression
from regstudio.expression.text_array import TextArray
from regstudio.expression.tree import ColumnReference
from tests.data.samples import FEATURES, frame_to_project, frame_to_table, make_housing_frame
from tests.factories import make_numeric_table


def build_housing_design(seed, **setup):
    frame = make_housing_frame(seed, missing_fraction=0.15)
    return build_design(frame_to_project(frame, log=("size",), **setup).data)


@pytest.mark.parametrize("missing", ["drop", "impute"])
@pytest.mark.parametrize("encodes_all_levels", [False, True])
def test_input_expressions_evaluate_to_design_matrix(missing, encodes_all_levels):
    source = build_housing_design(0, missing=missing, reference=("town=York",)).source
    design = build_design(replace(source, encodes_all_levels=encodes_all_levels))

    def get_value(symbol):
        column = source.table.get_column(symbol.name).take_rows(design.row_indices)
        return column.values if column.labels is None else TextArray(column.values, column.labels)

    inputs = [
        evaluate_expression(expression, get_value)
        for variable in design.variables
        for expression in variable.input_expressions
    ]
    np.testing.assert_array_equal(np.column_stack(inputs), design.X)


def test_spec_encodes_new_table_with_training_levels_and_fill_values():
    frame = make_housing_frame(0)
    frame.loc[:30, "town"] = "York"
    spec = build_design(frame_to_project(frame, missing="impute", log=("size",)).data).spec
    new_frame = frame[list(reversed(FEATURES))][:3].assign(
        size=[np.nan, 50, 50], town=[None, "Ely", "Wells"]
    )
    X = spec.encode_rows(frame_to_table(new_frame))
    assert spec.input_names == ("log(size)", "age", "town=Ely", "town=York", "day")
    assert X[:2, 0] == pytest.approx([np.log(frame["size"]).mean(), np.log(50)])
    assert X[:2, 2:4].tolist() == [[0, 1], [1, 0]]
    assert np.isnan(X[2]).all()


def test_term_identity_ignores_feature_order_and_fill_values():
    first, second = (
        build_basis(design, TermSpec(2, interactions=True), True).terms
        for design in (
            build_housing_design(0, missing="impute"),
            build_housing_design(1, missing="impute", features=FEATURES[::-1]),
        )
    )
    assert first != second
    assert set(first) == set(second)
    assert len(set(first)) == len(first)


def test_square_differs_from_column_named_like_square():
    x, z, y = np.random.default_rng(0).random((3, 10))
    design = build_design(Dataset(make_numeric_table(x=x, **{"x^2": z}, y=y), Setup(target="y")))
    basis = build_basis(design, TermSpec(2), True)
    names = dict(zip(basis.terms, basis.term_names, strict=True))
    assert names[Term.from_factors([ColumnReference("x")] * 2)] == "x^2"
    assert names[Term.from_factors([ColumnReference("x^2")])] == "`x^2`"
    assert names[Term()] == "intercept"
