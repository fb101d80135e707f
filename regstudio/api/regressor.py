"""`Regressor`: every model as a scikit-learn estimator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from regstudio.api.fitting import FitError, fit_project
from regstudio.api.keywords import (
    FILE_KEYWORD_NAMES,
    KEYWORD_NAMES,
    build_read_options,
    check_keyword_names,
    cite_keywords,
    convert_keyword_value,
    declare_keywords,
    replace_column_labels,
)
from regstudio.api.result import FitResult
from regstudio.data.computed import parse_assignments
from regstudio.data.reading import ReadOptions
from regstudio.data.reading.frames import Frame, convert_frame, is_data_frame, read_frame
from regstudio.data.reading.names import make_unique_names
from regstudio.data.setup import Dataset
from regstudio.data.table import Table
from regstudio.errors import InputError
from regstudio.i18n import gettext
from regstudio.project.configuration import COMPUTE_OPTION
from regstudio.project.project import Project

_PARAMETER_NAMES = tuple(
    name for name in KEYWORD_NAMES if name not in ("target", "exclude_rows", *FILE_KEYWORD_NAMES)
)
_ROLE_PARAMETER_NAMES = ("weights", "errors", "split_column", "cluster", "trials", "exposure")
_FAMILY_PARAMETER_NAMES = ("family", "event", "trials", "exposure", "quantile")


class RegressorInputError(InputError, ValueError):
    """scikit-learn's tools expect a ValueError for invalid input."""


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn estimator that takes the keywords of `regstudio.fit` as parameters.

    `X` is a numeric array, whose columns are named x0, x1 and so on, or a data frame, which may
    have categories and dates. Every column is a feature unless `features` is given. Missing values
    are an error unless `missing` is given. The family is gaussian unless a parameter implies
    another, even if `y` is 0 or 1. `trials` and `exposure` name columns of `X`.

    Attributes
    ----------
    result_ : FitResult
        The coefficients, history, metrics and notes of the fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` has string column names.
    """

    result_: FitResult
    model: object
    missing: object
    family: object
    link: object
    trials: object

    def __init__(self, model: str | None = None, **options: object) -> None:
        with _raise_as_value_error():
            check_keyword_names(options, _PARAMETER_NAMES)
        options["model"] = model
        for name in _PARAMETER_NAMES:
            setattr(self, name, options.get(name))

    def set_params(self, **parameters: object) -> Self:
        with _raise_as_value_error():
            check_keyword_names(parameters, _PARAMETER_NAMES)
        super().set_params(**parameters)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `sample_weight` acts as `weights` does, and 0 excludes a row."""
        if hasattr(self, "result_"):
            del self.result_  # A failed refit must not leave the previous model.
        with _raise_as_value_error():
            target_name = getattr(y, "name", None)
            frame = self._convert_features(X, y, is_fitting=True)
            y = column_or_1d(_check_vector(y, "y"), warn=True)
            check_consistent_length(frame.columns[0], y)
            self._column_names = [column.name for column in frame.columns]
            keywords = replace_column_labels(self.get_params(deep=False), frame.names_by_label)
            if not _implies_family(keywords):
                keywords["family"] = "gaussian"
            role_names = [keywords[name] for name in _ROLE_PARAMETER_NAMES]
            if keywords["features"] is None:
                names = [*self._column_names, *_list_computed_names(keywords["compute"])]
                keywords["features"] = [name for name in names if name not in role_names]

            target_name = target_name if isinstance(target_name, str) and target_name else "y"
            frame, keywords["target"] = _append_column(frame, target_name, y)
            if sample_weight is not None:
                if keywords["weights"] is not None or keywords["errors"] is not None:
                    raise InputError(gettext("Give sample_weight or a weight column, not both."))
                weights = _check_sample_weight(sample_weight, len(y))
                frame, keywords["weights"] = _append_column(frame, "sample_weight", weights)
                keywords["exclude_rows"] = np.flatnonzero(weights == 0) + 1

            table = _read_table(frame, build_read_options(keywords, is_file=False))
            if self.missing is None:
                _check_complete(table, keywords["features"])
            self.result_ = fit_project(Project(Dataset(table)), keywords)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predict `X` in the units of `y`, so expected successes if there are `trials`.

        A row without a prediction is an error unless `missing` is "drop".
        """
        check_is_fitted(self, "result_")
        with _raise_as_value_error():
            frame = self._convert_features(X, "no_validation", is_fitting=False)
            columns = dict(zip(self._column_names, frame.columns, strict=True))
            if self.trials is None:
                predictions = self.result_.predict(columns)
            else:
                successes = self.result_.predict_frame(columns)["prediction_successes"]
                predictions = successes.to_numpy(writable=True)
            if self.missing != "drop" and (is_undefined := np.isnan(predictions)).any():
                row_index = int(is_undefined.argmax())
                message = gettext(
                    "The row at index {index} has no prediction: {flag}.",
                    index=row_index,
                    flag=self.result_.predict_frame(columns)["flag"][row_index]
                    or gettext("its trials are not above 0"),
                )
                raise InputError(message)
        return predictions

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "result_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing is not None
        tags.target_tags.positive_only = self.family not in (None, "gaussian") or self.link == "log"
        tags.regressor_tags.poor_score = self.model == "mean"
        return tags

    def _convert_features(self, X: Any, y: Any, is_fitting: bool) -> Frame:
        """Validate `X` and its feature names, and return its columns."""
        if not is_data_frame(X):
            X = check_array(
                X,
                dtype=np.float64,
                ensure_all_finite=True if self.missing is None else "allow-nan",
                ensure_min_samples=2 if is_fitting else 1,
                estimator=self,
                input_name="X",
            )
        validate_data(self, X, y, reset=is_fitting, skip_check_array=True)
        if is_data_frame(X):
            return convert_frame(X)
        return convert_frame({f"x{index}": values for index, values in enumerate(X.T)})


declare_keywords(Regressor.__init__, _PARAMETER_NAMES)


@contextmanager
def _raise_as_value_error() -> Iterator[None]:
    try:
        with cite_keywords():
            yield
    except FitError:
        raise
    except InputError as error:
        raise RegressorInputError(str(error), error.option_name) from error


def _implies_family(keywords: Mapping[str, object]) -> bool:
    """Return whether `keywords` name a family, or hold an option that the gaussian one lacks."""
    has_option = any(keywords[name] is not None for name in _FAMILY_PARAMETER_NAMES)
    return has_option or bool(keywords["firth"]) or keywords["link"] in ("logit", "probit")


def _check_vector(values: Any, name: str) -> Any:
    return check_array(values, dtype=np.float64, ensure_2d=False, input_name=name)


def _check_sample_weight(sample_weight: Any, row_count: int) -> NDArray[np.float64]:
    if np.isscalar(sample_weight):
        sample_weight = np.full(row_count, sample_weight)
    weights: NDArray[np.float64] = _check_vector(sample_weight, "sample_weight")
    if weights.shape != (row_count,):
        raise InputError(
            gettext(
                "sample_weight must have shape {expected}, not {actual}.",
                expected=(row_count,),
                actual=weights.shape,
            )
        )
    if weights.min() < 0 or not weights.any():
        raise InputError(gettext("sample_weight must be non-negative, and not all zero."))
    return weights


def _append_column(frame: Frame, name: str, values: NDArray[np.float64]) -> tuple[Frame, str]:
    """Return `frame` with a copy of `values` appended, and the new column's unique name."""
    name = make_unique_names([*(column.name for column in frame.columns), name], [])[-1]
    column = pl.Series(name, values.copy())
    return replace(frame, columns=(*frame.columns, column), labels=(*frame.labels, name)), name


def _read_table(frame: Frame, options: ReadOptions) -> Table:
    """Read integers as numbers and free text as categories, so that all folds get one type."""

    def read_with_types(column_types: list[str]) -> Table:
        all_types = (*column_types, *options.column_types)
        return read_frame(frame, options.with_values(column_types=all_types))

    number_types = [f"{c.name}=number" for c in frame.columns if c.dtype.is_integer()]
    table = read_with_types(number_types)
    category_types = [f"{c.name}=category" for c in table.columns if c.kind == "text"]
    return read_with_types(number_types + category_types) if category_types else table


def _list_computed_names(value: object) -> list[str]:
    """Return the names that the value of the parameter `compute` defines."""
    texts = () if value is None else convert_keyword_value(COMPUTE_OPTION, value)
    return list(parse_assignments(texts))


def _check_complete(table: Table, features: object) -> None:
    feature_names = features if isinstance(features, list) else [features]
    for column in table.columns:
        if column.missing_count and column.name in feature_names:
            message = gettext(
                "“{name}” has missing values (NaN or infinity). Set `missing` to 'impute' or "
                "'drop'.",
                name=column.name,
            )
            raise InputError(message, "missing")
