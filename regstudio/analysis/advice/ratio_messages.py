"""Sentences that quote a ratio, each in three variants: a percentage, a factor and a bound."""

from regstudio.i18n import gettext, ngettext

_MIN_FACTOR, _MAX_FACTOR = 3, 1e6
"""The range of ratios that are quoted as a factor, such as "12 times"."""


def compute_ratio(value: float, reference: float) -> float:
    """Return `value / reference`, allowing a `reference` of 0."""
    return value / max(reference, 1e-300)


def format_percent(fraction: float) -> str:
    return f"{fraction:,.0%}" if fraction >= 0.095 else f"{100 * fraction:.2g}%"


def format_unstable_rate_message(ratio: float) -> str:
    """Describe a learning rate of `ratio` times the stability limit."""
    if ratio > _MAX_FACTOR:
        return gettext("This rate is over a million times the stability limit.")
    if ratio >= _MIN_FACTOR:
        return gettext("This rate is {ratio:,.0f} times the stability limit.", ratio=ratio)
    return gettext(
        "This rate is {percent} above the stability limit.", percent=format_percent(ratio - 1)
    )


def format_oscillation_message(ratio: float) -> str:
    """Describe full-batch descent whose loss stays at `ratio` times the attainable loss."""
    if ratio > _MAX_FACTOR:
        return gettext(
            "The steps keep jumping across the minimum, so the loss stays over a million times "
            "what it could be."
        )
    if ratio >= _MIN_FACTOR:
        return gettext(
            "The steps keep jumping across the minimum, so the loss stays {ratio:,.0f} times "
            "what it could be.",
            ratio=ratio,
        )
    return gettext(
        "The steps keep jumping across the minimum, so the loss stays {percent} above "
        "what it could be.",
        percent=format_percent(ratio - 1),
    )


def format_noise_floor_message(ratio: float, batch_size: int) -> str:
    """Describe mini-batch descent whose loss stays at `ratio` times the attainable loss."""
    if ratio > _MAX_FACTOR:
        return ngettext(
            "Batches of {count:,} row pull different ways, so the loss stays over a million times "
            "what it could be.",
            "Batches of {count:,} rows pull different ways, so the loss stays over a million times "
            "what it could be.",
            batch_size,
        )
    if ratio >= _MIN_FACTOR:
        return ngettext(
            "Batches of {count:,} row pull different ways, so the loss stays {ratio:,.0f} times "
            "what it could be.",
            "Batches of {count:,} rows pull different ways, so the loss stays {ratio:,.0f} times "
            "what it could be.",
            batch_size,
            ratio=ratio,
        )
    return ngettext(
        "Batches of {count:,} row pull different ways, so the loss stays {percent} above "
        "what it could be.",
        "Batches of {count:,} rows pull different ways, so the loss stays {percent} above "
        "what it could be.",
        batch_size,
        percent=format_percent(ratio - 1),
    )


def format_overtraining_message(ratio: float, best_step: int) -> str:
    """Describe a final validation loss of `ratio` times that at `best_step`."""
    if ratio > _MAX_FACTOR:
        return gettext(
            "It learned the noise after step {step:,}: the validation loss ended "
            "over a million times its lowest.",
            step=best_step,
        )
    if ratio >= _MIN_FACTOR:
        return gettext(
            "It learned the noise after step {step:,}: the validation loss ended "
            "{ratio:,.0f} times its lowest.",
            step=best_step,
            ratio=ratio,
        )
    return gettext(
        "It learned the noise after step {step:,}: the validation loss ended "
        "{percent} above its lowest.",
        step=best_step,
        percent=format_percent(ratio - 1),
    )


def format_high_degree_message(ratio: float, degree: int, best_degree: int) -> str:
    """Describe a leave-one-out error at `degree` of `ratio` times that at `best_degree`."""
    if ratio > _MAX_FACTOR:
        return gettext(
            "Degree {degree} follows the noise: on rows left out, its error is "
            "over a million times that of degree {best_degree}.",
            degree=degree,
            best_degree=best_degree,
        )
    if ratio >= _MIN_FACTOR:
        return gettext(
            "Degree {degree} follows the noise: on rows left out, its error is "
            "{ratio:,.0f} times that of degree {best_degree}.",
            degree=degree,
            ratio=ratio,
            best_degree=best_degree,
        )
    return gettext(
        "Degree {degree} follows the noise: on rows left out, its error is "
        "{percent} above that of degree {best_degree}.",
        degree=degree,
        percent=format_percent(ratio - 1),
        best_degree=best_degree,
    )


def format_excess_terms_message(ratio: float, term_count: int, row_count: int) -> str:
    """Describe a leave-one-out error of `ratio` times that of the best ridge fit."""
    if ratio > _MAX_FACTOR:
        return gettext(
            "{term_count:,} terms are too many for {row_count:,} rows: on rows left out, "
            "the error is over a million times that of a penalised fit.",
            term_count=term_count,
            row_count=row_count,
        )
    if ratio >= _MIN_FACTOR:
        return gettext(
            "{term_count:,} terms are too many for {row_count:,} rows: on rows left out, "
            "the error is {ratio:,.0f} times that of a penalised fit.",
            term_count=term_count,
            row_count=row_count,
            ratio=ratio,
        )
    return gettext(
        "{term_count:,} terms are too many for {row_count:,} rows: on rows left out, "
        "the error is {percent} above that of a penalised fit.",
        term_count=term_count,
        row_count=row_count,
        percent=format_percent(ratio - 1),
    )
