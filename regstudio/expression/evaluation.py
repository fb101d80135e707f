"""Evaluation of an expression on NumPy arrays or on Keras tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regstudio.expression.catalog import OPERATIONS
from regstudio.expression.tree import Expression, Leaf, Number, Symbol, Text, fold_expression


def evaluate_expression(expression: Expression, get_value: Callable[[Symbol], Any]) -> Any:
    """Return the value of `expression`, which is not finite where it is undefined.

    `get_value` returns a symbol's number, array or `TextArray`.
    """

    def evaluate_leaf(leaf: Leaf) -> Any:
        if isinstance(leaf, Number):
            return np.float64(leaf.value)
        return leaf.value if isinstance(leaf, Text) else get_value(leaf)

    def evaluate_call(name: str, operands: list[Any]) -> Any:
        return OPERATIONS[name].compute_value(*operands)

    with np.errstate(all="ignore"):
        return fold_expression(expression, evaluate_leaf, evaluate_call)


def build_keras_tensor(expression: Expression, get_tensor: Callable[[Symbol], Any]) -> Any:
    """Return the Keras form of a numeric `expression`, given each symbol's float64 tensor."""
    from keras import ops

    def convert_leaf(leaf: Leaf) -> Any:
        if isinstance(leaf, Text):
            raise ValueError(f"keras.ops has no form for the text {leaf.value!r}.")
        # An array, because Keras rounds a Python float to float32.
        return np.array([leaf.value], float) if isinstance(leaf, Number) else get_tensor(leaf)

    def convert_call(name: str, operands: list[Any]) -> Any:
        if (build_tensor := OPERATIONS[name].keras) is None:
            raise ValueError(f"keras.ops has no form for the operation {name!r}.")
        return build_tensor(ops, *operands)

    return fold_expression(expression, convert_leaf, convert_call)
