"""The stated terms, which all models with `TermOptions` share and which define the features."""

from collections.abc import Mapping
from dataclasses import replace

from regstudio.data.effects import Effect, format_effects
from regstudio.data.setup import Dataset
from regstudio.data.term_editing import list_effect_columns, restrict_effects
from regstudio.data.term_parser import parse_terms
from regstudio.expression.tokens import ExpressionError
from regstudio.models.polynomial import TermOptions
from regstudio.training.settings import ModelOptions

type OptionsByModel = Mapping[str, ModelOptions]


def get_shared_terms(options_by_model: OptionsByModel) -> str:
    texts = (o.terms for o in options_by_model.values() if isinstance(o, TermOptions))
    return next(filter(None, texts), "")


def with_terms_option(options: ModelOptions, terms: str) -> ModelOptions:
    """Return `options` with `terms`, if their model takes terms."""
    if isinstance(options, TermOptions) and options.terms != terms:
        return options.with_implied_values(terms=terms)
    return options


def share_terms(options_by_model: OptionsByModel, terms: str) -> dict[str, ModelOptions]:
    return {model: with_terms_option(options, terms) for model, options in options_by_model.items()}


def parse_valid_terms(terms: str, data: Dataset) -> tuple[Effect, ...] | None:
    """Return the effects of `terms`; None if the text is empty or invalid for `data`."""
    try:
        return parse_terms(terms, data.table, data.setup) if terms else None
    except ExpressionError:
        return None


def with_term_features(data: Dataset, terms: str) -> Dataset:
    """Return `data` with the columns of `terms` as its features."""
    features = _list_term_features(data, terms)
    if features == data.setup.features:
        return data
    return replace(data, setup=data.setup.with_values(features=features))


def _list_term_features(data: Dataset, terms: str) -> tuple[str, ...] | None:
    effects, features = parse_valid_terms(terms, data), data.setup.features
    if effects is None:
        # Only the terms `1` have no features; without terms, they are inferred again.
        return features if terms else features or None
    columns = list_effect_columns(effects)
    return features if features is not None and set(features) == set(columns) else columns


def adapt_terms(terms: str, previous: Dataset, data: Dataset) -> str:
    """Return `terms`, which were stated for `previous`, for the columns and roles of `data`.

    The text is unchanged unless an effect is added or removed. If no effect remains and `data`
    infers its features, the result is empty.
    """
    if (effects := parse_valid_terms(terms, previous)) is None:
        return terms
    setup = data.setup
    usable_names = {c.name for c in data.table.columns if c.kind != "text"} - {setup.target}
    is_selected = setup.features is not None and setup.features != previous.setup.features
    names = (setup.features or ()) if is_selected else list_effect_columns(effects)
    adapted = restrict_effects(effects, data.table, [n for n in names if n in usable_names])
    if adapted == effects and parse_valid_terms(terms, data) is not None:
        return terms
    return format_effects(adapted) if adapted or setup.features is not None else ""
